package policy

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"ranktop/procs/progress"
	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
	"ranktop/tracker"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "600")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

func randomJob(t *rapid.T) []string {
	args := rapid.SampledFrom([][]string{
		{"-n", "3"}, {"-n", "4", "-H", "a:2,b:2"}, {"-n", "3", "-H", "a:2,b:1,c:2"}, {"-n", "2:5", "-H", "a:2,b:2,c:1"},
	}).Draw(t, "hosts")
	for _, option := range [][]string{
		{"--max-restarts", "2"}, {"--restart", "worker"}, {"--master", "lead", "--linger", "3s"}, {"--servers", "1"},
		{"--ready", "listening"}, {"--stop-command", "bye"}, {"--step-timeout", "4s", "--on-step-timeout", "kill"},
		{"--straggler", "2sx1"}, {"--on-hang", "stop", "--hang-timeout", "3s"}, {"--start-timeout", "9s"}, {"--host-timeout", "8s"},
		{"--chaos", "kill=0.05,stop=0.05,seed=1"}, {"--before-worker", "a", "--after-worker", "b"}, {"--memory", "1G"},
		{"--before-run", "a", "--after-run", "b", "--before-attempt", "c", "--after-attempt", "d", "--on-verdict", "e"},
	} {
		if rapid.IntRange(0, 3).Draw(t, option[0]) == 3 {
			args = slices.Concat(args, option)
		}
	}
	return args
}

// TestAnyOrderOfEvents checks what must hold whatever happens, and in whatever order hosts are heard.
func TestAnyOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, randomJob(t)...)
		owed := 0 // after-hooks
		w.heard = func(command Command) {
			t.Logf("%T %+[1]v", command)
			if hooks, ok := command.(RunHooks); ok {
				owed += map[job.HookPoint]int{job.BeforeRun: 1, job.AfterRun: -1}[hooks.Point]
			}
		}
		w.step(Tick{})
		for range rapid.IntRange(0, 120).Draw(t, "moves") {
			if pending := w.pending(); len(pending) > 0 && rapid.IntRange(0, 9).Draw(t, "deliver") < 8 {
				w.deliver(rapid.SampledFrom(pending).Draw(t, "host"))
			} else if w.finished == 0 {
				mishap(t, w)
			}
			checkCounts(t, w)
		}

		// Left to finish its work, with every host back, any run ends by itself.
		clear(w.failingHooks)
		for round := 0; w.finished == 0; round++ {
			require.Less(t, round, 200, "the run never ends; it is in phase %d", w.run.phase)
			for host := range w.run.hosts {
				w.heal(host)
			}
			w.settle()
			for _, id := range slices.Sorted(maps.Keys(w.processes)) {
				if p := w.processes[id]; p.terminated == 0 {
					w.post(p.host, wire.Listening{Ref: p.Ref})
					w.exit(id, wire.Exited{})
				}
			}
			w.wait(time.Second * time.Duration(1+round))
		}
		last := w.run.Snapshot(w.now)
		require.Equal(t, 1, w.finished)
		require.Zero(t, owed)
		require.Empty(t, w.processes, "processes outlive the run")
		require.True(t, last.State.Over())
		require.Equal(t, last.State == snapshot.RunSucceeded, *last.ExitCode == 0)
		require.Equal(t, last.State == snapshot.RunFailed, last.Verdict != nil)
		for _, row := range last.Workers {
			require.False(t, row.State.Alive(), "%s is %s after the end", last.Roles.Label(row.ID), row.State)
		}
		if w.run.plan.Restart == job.Gang {
			require.LessOrEqual(t, last.Restarts, last.MaxRestarts)
		}
	})
}

func checkCounts(t *rapid.T, w *world) {
	r := w.run
	require.Len(t, r.Snapshot(w.now).Workers, len(r.seats))
	if r.phase != active {
		return
	}
	require.Len(t, r.those(func(w *worker) bool { return !w.role.Late() && (!w.ready || w.again) }), r.current.unready, "unready")
	require.Len(t, r.those(func(w *worker) bool { return r.decides(w) && !w.done }), r.current.unfinished, "unfinished")
	if r.current.tracker != nil {
		require.Len(t, r.those(func(w *worker) bool { return w.Joined }), r.current.tracker.Joined, "joined")
	}
}

func mishap(t *rapid.T, w *world) {
	host := rapid.IntRange(0, len(w.run.hosts)-1).Draw(t, "host")
	id := rapid.IntRange(0, len(w.run.workers)-1).Draw(t, "worker")
	onHost := map[string]func(){
		"wait": func() {
			w.now = w.now.Add(time.Duration(rapid.IntRange(1, 5000).Draw(t, "ms")) * time.Millisecond)
			w.step(Tick{})
		},
		"stop":        func() { w.step(StopAsked{}) },
		"restart":     func() { w.step(RestartAsked{Worker: AllWorkers}) },
		"restart one": func() { w.step(RestartAsked{Worker: id}) },
		"extend":      func() { w.step(ExtendAsked{Worker: id, By: time.Second}) },
		"blacklist":   func() { w.step(BlacklistAsked{Host: w.run.hosts[host].Name}) },
		"readmit":     func() { w.step(ReadmitAsked{Host: w.run.hosts[host].Name}) },
		"heal":        func() { w.heal(host) },
		"unreachable": func() { w.unreachable[host] = true },
		"stubborn":    func() { w.stubborn[id] = true },
		"moves":       func() { w.step(Diagnosed{Attempt: w.run.attempt}) },
		"hook fails": func() {
			w.failingHooks[rapid.SampledFrom([]job.HookPoint{job.BeforeAttempt, job.BeforeWorker, job.AfterWorker, job.AfterAttempt}).Draw(t, "point")] = 9
		},
	}
	if h := w.run.hosts[host]; h.link == up {
		onHost["cut"] = func() { w.cutOff(host) }
		onHost["resign"] = func() { w.resign(host, false, false) }
		onHost["shut down"] = func() { w.resign(host, true, true) }
		onHost["kill agent"] = func() { w.killAgent(host) }
	}
	choices := onHost
	if p := w.processes[id]; p != nil && rapid.IntRange(0, 3).Draw(t, "on a worker") > 0 {
		choices = mishapsOf(w, p)
	}
	choices[rapid.SampledFrom(slices.Sorted(maps.Keys(choices))).Draw(t, "mishap")]()
}

func mishapsOf(w *world, p *process) map[string]func() {
	fails := func(stderr string) func() {
		return func() {
			w.lastWords[p.ID] = wire.LastWords{Stderr: stderr}
			w.exit(p.ID, wire.Exited{Code: 1})
		}
	}
	tracked := func(kind tracker.EventKind) func() {
		return func() {
			w.post(w.run.seated[0].host.index, wire.Tracked{Attempt: w.run.attempt, Event: tracker.Event{Kind: kind, Protocol: tracker.Rabit, Rank: w.seats[p.ID].TrackerRank}})
		}
	}
	step := w.now.Unix() - epoch.Unix() + 1
	return map[string]func(){
		"finishes": func() { w.exit(p.ID, wire.Exited{}) },
		"fails":    fails("boom"), "loses its peer": fails("connection reset"), "loses its port": fails("address already in use"),
		"is stopped unasked": func() { w.stop(p, true) },
		"joins":              tracked(tracker.Joined), "aborts": tracked(tracker.Failed),
		"listens": func() { w.post(p.host, wire.Listening{Ref: p.Ref}) },
		"steps": func() {
			report := progress.Report{Step: &step, Points: []progress.Point{{At: w.now, Step: step}}}
			w.post(p.host, wire.Progress{Workers: []wire.WorkerProgress{{Ref: p.Ref, Report: report}}})
		},
		"swells": func() {
			w.post(p.host, HostRead{Host: p.host, Readings: wire.Readings{Workers: []wire.Reading{{Ref: p.Ref, Memory: 2 << 30}}}})
		},
		"hangs": func() {
			w.step(Diagnosed{Attempt: w.run.attempt, Verdict: &snapshot.Verdict{Kind: snapshot.Hang, Culprits: []snapshot.Culprit{{ID: p.ID}}}})
		},
	}
}

// playLife plays a run of n ranks on many hosts: all join and step, one fails, and the restarted job finishes.
func playLife(t require.TestingT, n int) *snapshot.Run {
	w := newWorld(t, "-n", fmt.Sprint(n), "-H", "node[1-10]", "--max-restarts", "1", "--step-timeout", "1m")
	w.step(Tick{})
	for attempt := 1; attempt <= 2; attempt++ {
		w.settle()
		step := int64(1)
		for id := range n {
			w.step(wire.Tracked{Attempt: attempt, Event: tracker.Event{Kind: tracker.Joined, Protocol: tracker.Torch, Rank: id}})
			report := progress.Report{Step: &step, Points: []progress.Point{{At: w.now, Step: step}}}
			w.step(wire.Progress{Workers: []wire.WorkerProgress{{Ref: wire.Ref{ID: id, Attempt: attempt}, Report: report}}})
		}
		w.wait(3 * time.Second)
		if attempt == 1 {
			w.exit(n/2, wire.Exited{Code: 1})
		}
	}
	for id := range n {
		w.exit(id, wire.Exited{})
	}
	w.settle()
	return w.run.Snapshot(w.now)
}

func TestAHundredThousandRanks(t *testing.T) {
	last := playLife(t, 100_000)
	require.Equal(t, snapshot.RunSucceeded, last.State)
	require.Equal(t, 2, last.Attempt)
	require.Equal(t, 100_000, last.Count(snapshot.Finished))
}

func BenchmarkLife(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				playLife(b, n)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/rank")
		})
	}
}

func TestLoginsCostNoMoreThanTheWorkers(t *testing.T) {
	allocated := func(hosts int) uint64 {
		w := newWorld(t, "-H", fmt.Sprintf("node[1-%d]:8", hosts))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		w.run.Step(w.now, Tick{})
		var last []Command
		for host := range hosts {
			last = w.run.Step(w.now, HostUp{Host: host})
		}
		runtime.ReadMemStats(&after)
		require.IsType(t, Arrange{}, last[0])
		return after.TotalAlloc - before.TotalAlloc
	}
	require.Less(t, allocated(1000), 20*allocated(100))
}
