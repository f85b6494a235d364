package tui

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
)

// These measure the real binary on a pty: go test ./tui -run - -bench . -benchtime 60x

func reportTimes(b *testing.B, times []time.Duration) {
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
}

func BenchmarkFirstFrame(b *testing.B) {
	for _, gigabytes := range []int{0, 1} {
		b.Run(fmt.Sprintf("log=%dGB", gigabytes), func(b *testing.B) {
			s, chunk := stage(b, 8), strings.Repeat("step 1/1000 loss=0.5 lr=0.001 and so on\n", 1600)
			for i := range gigabytes * 1e9 / len(chunk) {
				s.print(i%8, "%s", chunk)
			}
			s.print(0, "the newest line\n")
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				ui := s.attachBare()
				ui.readUntil("the newest line")
				times = append(times, time.Since(began))
				require.NoError(b, ui.Process.Kill())
			}
			reportTimes(b, times)
		})
	}
}

// flood prints 50,000 lines a second over all ranks, and gives up to 4,096 of them a new step twice a second.
func (s *staged) flood() (stop func()) {
	done, flooding := make(chan struct{}), sync.WaitGroup{}
	flooding.Go(func() {
		for n, ticks := 0, time.Tick(10*time.Millisecond); ; n++ {
			select {
			case <-done:
				return
			case <-ticks:
			}
			for range 50 {
				s.print(rand.IntN(len(s.run.Workers)), "%s", strings.Repeat(fmt.Sprintf("step %d loss=%f\n", n, rand.Float64()), 10))
			}
			if n%50 == 0 {
				s.change(func(run *snapshot.Run) {
					for i := range min(len(run.Workers), 4096) {
						run.Workers[i].Step = new(int64(n / 50))
					}
				})
			}
		}
	})
	return func() {
		close(done)
		flooding.Wait()
	}
}

func BenchmarkKeyUnderFlood(b *testing.B) {
	for _, ranks := range []int{4096, 100_000} {
		for _, view := range []struct{ name, key string }{{"table", "1"}, {"merged", "L"}} {
			b.Run(fmt.Sprintf("ranks=%d/%s", ranks, view.name), func(b *testing.B) {
				s := stage(b, ranks)
				ui := s.attachBare()
				ui.readUntil("lab1")
				defer s.flood()()
				fmt.Fprint(ui.terminal, view.key+"/")
				var times []time.Duration
				for b.Loop() {
					time.Sleep(rand.N(100 * time.Millisecond))
					typed, began := "zz"+number(len(times)), time.Now()
					fmt.Fprint(ui.terminal, "\x15"+typed) // in the table, each key filters all ranks
					ui.readUntil(typed)
					times = append(times, time.Since(began))
				}
				reportTimes(b, times)
				status, err := ui.process().NewStatus()
				require.NoError(b, err)
				b.ReportMetric(float64(status.VmHWM>>20), "peak-MiB")
			})
		}
	}
}

func (ui bareUI) process() procfs.Proc {
	process, err := procfs.NewProc(ui.Process.Pid)
	require.NoError(ui.t, err)
	return process
}

func BenchmarkIdle(b *testing.B) {
	ui := stage(b, 64).withHistory().attachBare()
	ui.readUntil("step 1 ")
	go func() { _, _ = io.Copy(io.Discard, ui.terminal) }()
	used := func() float64 {
		stat, err := ui.process().Stat()
		require.NoError(b, err)
		return stat.CPUTime()
	}
	time.Sleep(time.Second) // the metrics are read first
	before := used()
	for b.Loop() {
		time.Sleep(200 * time.Millisecond)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*(used()-before)/b.Elapsed().Seconds(), "%core")
}
