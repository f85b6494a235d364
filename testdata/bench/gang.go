package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"ranktop/procs/inspect"
)

// gang is a running job whose processes write their pids to a FIFO, and keep
// it open. So their starts and ends are seen at once, under any launcher.
type gang struct {
	*launcher
	processes []inspect.Process
	folder    string
	fifo      *os.File
	lines     *bufio.Reader
	// keepOpen holds off the end of the FIFO while more workers are expected.
	keepOpen *os.File
	// gate is a locked file. Closing it releases the workers that wait for its lock.
	gate *os.File
}

// assemble starts a job, with the folder of "fifo" and "gate" as the workers'
// last argument, and waits until n processes have reported.
func (b *bench) assemble(n int, words func(folder string) []string, stdout *os.File) (*gang, error) {
	folder, err := os.MkdirTemp(b.tmp(), "gang")
	if err != nil {
		return nil, err
	}
	g, path := &gang{folder: folder}, filepath.Join(folder, "fifo")
	b.later(func() {
		for _, file := range []*os.File{g.fifo, g.keepOpen, g.gate} {
			file.Close()
		}
	})
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	if g.fifo, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
		return nil, err
	}
	g.lines = bufio.NewReader(g.fifo)
	if g.keepOpen, err = os.OpenFile(path, os.O_WRONLY, 0); err != nil {
		return nil, err
	}
	if g.gate, err = os.Create(filepath.Join(folder, "gate")); err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(g.gate.Fd()), syscall.LOCK_EX); err != nil {
		return nil, err
	}
	if g.launcher, err = b.start(words(folder), stdout); err != nil {
		return nil, err
	}
	return g, g.await(n)
}

// in gives assemble the command line with which a tool starts a job.
func (b *bench) in(t tool, j job) func(folder string) []string {
	return func(folder string) []string {
		j.command = append(slices.Clone(j.command), folder)
		return b.words(t, j)
	}
}

// sleepers starts workers that do nothing.
func (b *bench) sleepers(t tool, j job) (*gang, error) {
	j.command = []string{jobFile("sleep.sh")}
	return b.assemble(j.workers(), b.in(t, j), nil)
}

// await reads the next n reports, which replace the gang's processes.
func (g *gang) await(n int) error {
	g.processes = nil
	for giveUp := time.Now().Add(patience); len(g.processes) < n; {
		_ = g.fifo.SetReadDeadline(time.Now().Add(time.Second)) // a FIFO is pollable
		_, err := g.lines.Peek(1)
		if err == nil {
			var pid int
			if _, err := fmt.Fscanln(g.lines, &pid); err != nil {
				return err
			}
			p, _ := inspect.Find(pid)
			g.processes = append(g.processes, p)
			continue
		}
		select {
		case <-g.exited:
			if g.code != 0 { // else it may have detached
				return g.explain(fmt.Errorf("exit code %d after %d of %d reports", g.code, len(g.processes), n))
			}
		default:
		}
		if time.Now().After(giveUp) {
			return g.explain(fmt.Errorf("%w after %d of %d reports", errHung, len(g.processes), n))
		}
	}
	return nil
}

// killOne kills a worker once the launcher has settled, at a random point of its polling cycle.
func (g *gang) killOne() (time.Time, error) {
	time.Sleep(500*time.Millisecond + rand.N(time.Second))
	return time.Now(), g.processes[len(g.processes)-1].Signal(syscall.SIGKILL)
}

// untilAllDead returns the seconds from one worker's death to that of all.
func (g *gang) untilAllDead(limit time.Duration) (float64, error) {
	g.keepOpen.Close()
	killed, err := g.killOne()
	if err != nil {
		return 0, err
	}
	_ = g.fifo.SetReadDeadline(killed.Add(limit)) // a FIFO is pollable
	if _, err := g.lines.ReadByte(); !errors.Is(err, io.EOF) {
		return 0, fmt.Errorf("%w: workers live on %s after one's death", errHung, limit)
	}
	return time.Since(killed).Seconds(), nil
}

// untilAllRunAgain returns the seconds from one worker's death until all have reported anew.
func (g *gang) untilAllRunAgain() (float64, error) {
	killed, err := g.killOne()
	if err == nil {
		err = g.await(len(g.processes))
	}
	return time.Since(killed).Seconds(), err
}
