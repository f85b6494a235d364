package diagnose_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"ranktop/procs/inspect"
	"ranktop/supervisor/diagnose"
	"ranktop/supervisor/snapshot"
)

// job is an invented job on invented time, for what the corpus cannot show.
type job struct {
	doctor  *diagnose.Doctor
	now     time.Time
	workers []diagnose.Worker
}

// act is what a worker does for one second.
type act func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread)

func newJob(roles snapshot.Roles) *job {
	j := &job{doctor: diagnose.New(roles), now: time.Unix(1e9, 0)}
	for id := range roles.Total() {
		process := inspect.Activity{PID: 100, Python: true, Threads: []inspect.Thread{{ID: 100}}}
		j.workers = append(j.workers, diagnose.Worker{ID: id, Host: "lab1", Observation: &inspect.Observation{Processes: []inspect.Activity{process}}})
	}
	return j
}

// run plays some seconds and returns the last finding. The last act is that of all further workers.
func (j *job) run(seconds int, acts ...act) (f *diagnose.Finding) {
	for range seconds {
		j.now = j.now.Add(time.Second)
		round := slices.Clone(j.workers)
		for i := range round {
			w, o := &round[i], *round[i].Observation
			o.Processes = slices.Clone(o.Processes)
			p := &o.Processes[0]
			p.Threads, w.Observation = slices.Clone(p.Threads), &o
			acts[min(i, len(acts)-1)](w, p, &p.Threads[0])
			o.CPU = p.CPU
			j.workers[i] = *w
			j.workers[i].Observation = &o
		}
		f = j.doctor.Examine(j.now, round)
	}
	return f
}

func frames(function string, line int, library ...inspect.Frame) []inspect.Frame {
	return append(library,
		inspect.Frame{Function: function, File: "/job/train.py", Line: line, User: true},
		inspect.Frame{Function: "<module>", File: "/job/train.py", Line: 99, User: true})
}

func blocked(on inspect.Object, stack []inspect.Frame) act {
	return func(_ *diagnose.Worker, _ *inspect.Activity, main *inspect.Thread) {
		main.State, main.Wait, main.Frames = inspect.Blocked, inspect.Wait{On: on}, stack
	}
}

func running(stack []inspect.Frame) act {
	return func(_ *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
		main.State, main.Wait, main.Frames = inspect.Running, inspect.Wait{}, stack
		main.CPU += time.Second
		p.CPU += time.Second
	}
}

// onGPU is a spinning rank that has launched so many collectives.
func onGPU(collectives int64, stack []inspect.Frame) act {
	return func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
		running(stack)(w, p, main)
		p.CUDA, w.Collectives = true, collectives
	}
}

func c10d(function string) inspect.Frame {
	return inspect.Frame{Function: function, File: "/env/site-packages/torch/distributed/distributed_c10d.py"}
}

var (
	asleep    = blocked(inspect.Sleep, frames("load_batch", 41))
	allReduce = blocked(inspect.Lock, frames("update", 88, c10d("all_reduce")))
	computes  = running(frames("forward", 20))
)

func requireBlame(t *testing.T, f *diagnose.Finding, kind snapshot.Kind, ids ...int) {
	t.Helper()
	require.NotNil(t, f)
	var blamed []int
	for _, c := range f.Culprits {
		blamed = append(blamed, c.ID)
	}
	require.Equal(t, kind, f.Kind, f.Summary)
	require.Equal(t, ids, blamed, f.Summary)
}

func TestHangIsToldAndWithdrawn(t *testing.T) {
	j := newJob(ranks(4))
	require.Nil(t, j.run(3, allReduce, allReduce, asleep, allReduce))
	f := j.run(3, allReduce, allReduce, asleep, allReduce)
	require.Equal(t, &diagnose.Finding{
		Kind: snapshot.Hang, Since: j.now.Add(-5 * time.Second), Waiters: []int{0, 1, 3},
		Culprits: []diagnose.Culprit{{ID: 2, File: "/job/train.py", Line: 41, Function: "load_batch", State: "asleep"}},
		Summary: []string{
			"rank 2 (lab1) has been in load_batch, train.py:41, for 5s, asleep, reading nothing.",
			"ranks 0-1,3 wait for it in all_reduce, train.py:88.",
		},
	}, f)
	require.Nil(t, j.run(1, computes))
}

func TestPauseThatTheJobHasSurvivedIsNoHangAgain(t *testing.T) {
	j := newJob(ranks(2))
	requireBlame(t, j.run(10, asleep, allReduce), snapshot.Hang, 0)
	j.run(5, computes)
	requireBlame(t, j.run(12, asleep, allReduce), snapshot.Stall, 0)
	requireBlame(t, j.run(6, asleep, allReduce), snapshot.Hang, 0)
	j.run(5, computes)
	requireBlame(t, j.run(5, blocked(inspect.Lock, frames("elsewhere", 7)), allReduce), snapshot.Hang, 0)
}

func TestAPollerThatIsCaughtAwakeStillWaits(t *testing.T) {
	polling := func(state inspect.State, on inspect.Object, line int) act {
		return func(_ *diagnose.Worker, _ *inspect.Activity, main *inspect.Thread) {
			main.State, main.Wait, main.Frames = state, inspect.Wait{On: on}, frames("meet", line)
			main.Frames[0].Source, main.Frames[0].Loop, main.Frames[0].LoopBody = "time.sleep(0.02)", "while not all_here():", inspect.Waits
			main.Wakes += 50
		}
	}
	dozes := polling(inspect.Blocked, inspect.Sleep, 14)
	for _, awake := range []act{polling(inspect.Running, "", 13), polling(inspect.Blocked, inspect.Sleep, 13), polling(inspect.Blocked, inspect.Storage, 13)} {
		j := newJob(ranks(4))
		j.run(6, asleep, dozes)
		requireBlame(t, j.run(3, asleep, awake, dozes), snapshot.Hang, 0)
	}
}

func TestARankThatIsLockedInAfterTheOthersHaveLeft(t *testing.T) {
	left := func(w *diagnose.Worker, _ *inspect.Activity, _ *inspect.Thread) { w.Exited = true }
	j, locked := newJob(ranks(3)), blocked(inspect.Lock, frames("main", 38))
	requireBlame(t, j.run(8, locked, left), snapshot.Stall, 0)
	f := j.run(25, locked, left)
	requireBlame(t, f, snapshot.Hang, 0)
	require.Equal(t, []string{"rank 0 (lab1) has been in main, train.py:38, for 32s, waiting for a lock.", "ranks 1-2 have exited."}, f.Summary)

	require.Nil(t, newJob(ranks(3)).run(60, blocked(inspect.Network, frames("upload", 50)), left))
}

func TestSlowStorageIsAStallForLong(t *testing.T) {
	j, syncing := newJob(ranks(2)), blocked(inspect.Storage, frames("save", 7))
	f := j.run(100, syncing, allReduce)
	requireBlame(t, f, snapshot.Stall, 0)
	require.Equal(t, "waiting for storage", f.Culprits[0].State)
	requireBlame(t, j.run(30, syncing, allReduce), snapshot.Hang, 0)
}

func TestSlowReaderAndStoppedRankDiffer(t *testing.T) {
	reads := func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
		asleep(w, p, main)
		w.Observation.FileRead += 100
	}
	halted := func(_ *diagnose.Worker, _ *inspect.Activity, main *inspect.Thread) { main.State = inspect.Stopped }
	j := newJob(ranks(2))
	requireBlame(t, j.run(5, reads, halted), snapshot.Hang, 1)
	require.Equal(t, []string{"reading", "stopped", ""}, []string{j.doctor.State(0), j.doctor.State(1), j.doctor.State(2)})
}

func TestNoRankStandsOutOfATie(t *testing.T) {
	f := newJob(ranks(2)).run(10, blocked(inspect.Lock, frames("save", 7, c10d("barrier"))), allReduce)
	requireBlame(t, f, snapshot.Hang)
	require.Equal(t, []string{
		"no rank stands out: nothing has moved for 9s.",
		"rank 0 waits in barrier, train.py:7; rank 1 waits in all_reduce, train.py:88.",
	}, f.Summary)
}

func TestOnlyRankIsNamed(t *testing.T) {
	j := newJob(ranks(1))
	require.Nil(t, j.run(7, allReduce))
	f := j.run(3, allReduce)
	require.Equal(t, []diagnose.Culprit{{File: "/job/train.py", Line: 88, Function: "update", State: "waiting"}}, f.Culprits)
	require.Equal(t, []string{"rank 0 (lab1) has been in update, train.py:88, for 9s, waiting in all_reduce."}, f.Summary)
	require.Nil(t, j.run(1, computes))
}

func TestSilentHostIsNoHang(t *testing.T) {
	silent := func(w *diagnose.Worker, _ *inspect.Activity, _ *inspect.Thread) { w.Observation = nil }
	require.Nil(t, newJob(ranks(3)).run(60, silent, asleep, allReduce))
}

func TestRankThatReadsFromASilentHostIsNoCulprit(t *testing.T) {
	silent := func(w *diagnose.Worker, _ *inspect.Activity, _ *inspect.Thread) { w.Observation = nil }
	relayed := func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
		allReduce(w, p, main)
		w.Missing = []int{1}
	}
	require.Nil(t, newJob(ranks(3)).run(60, silent, blocked(inspect.Network, frames("gather", 9)), relayed))
}

func TestAllRanksStuckAtTheCulpritsLineAreBlamed(t *testing.T) {
	end := netip.MustParseAddrPort("10.0.0.1:4000")
	reads := func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
		blocked(inspect.Network, frames("gather", 9))(w, p, main)
		main.Wait.Peers = []netip.AddrPort{end}
	}
	awaited := func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
		asleep(w, p, main)
		w.Observation.Ends = []netip.AddrPort{end}
	}
	elsewhere := blocked(inspect.Sleep, frames("monitor", 5))
	requireBlame(t, newJob(ranks(5)).run(5, asleep, awaited, elsewhere, reads), snapshot.Hang, 0, 1)
}

func TestWhileLoopsThatWorkAndThatPoll(t *testing.T) {
	for loop, kind := range map[string]snapshot.Kind{
		"while next(it, None) is not None:": snapshot.Stall,
		"while i < len(items):":             snapshot.Stall,
		"while time.time() < end:":          snapshot.Stall,
		"while attempt < 1000:":             snapshot.Hang,
		"while waited < limit:":             snapshot.Hang,
		"while not os.path.exists(flag):":   snapshot.Hang,
		"while True:":                       snapshot.Hang,
	} {
		t.Run(loop, func(t *testing.T) {
			frame := inLoop(loop, inspect.Waits)
			frame.LoopBreaks = false
			requireBlame(t, newJob(ranks(2)).run(12, dozes(frame), allReduce), kind, 0)
		})
	}
}

// dozes wakes often, in these frames.
func dozes(stack ...inspect.Frame) act {
	return func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
		blocked(inspect.Sleep, slices.Clone(stack))(w, p, main)
		main.Wakes += 10
	}
}

func inLoop(head string, body inspect.Body) inspect.Frame {
	return inspect.Frame{Function: "f", File: "/job/train.py", Line: 7, User: true, Source: "time.sleep(1)", Loop: head, LoopBody: body, LoopBreaks: true}
}

func TestALoopIsJudgedByItsBody(t *testing.T) {
	for _, head := range []string{"while not done:", "while True:", "for t in count():", "for t in range(steps):"} {
		requireBlame(t, newJob(ranks(2)).run(60, dozes(inLoop(head, inspect.Works)), allReduce), snapshot.Stall, 0)
		requireBlame(t, newJob(ranks(2)).run(5, dozes(inLoop(head, inspect.Asks)), allReduce), snapshot.Hang, 0)
	}
	for file, kind := range map[string]snapshot.Kind{"gym/arm.py": snapshot.Stall, "filelock/_api.py": snapshot.Hang} {
		library := inspect.Frame{Function: "step", File: "/env/site-packages/" + file}
		requireBlame(t, newJob(ranks(2)).run(60, dozes(library, inLoop("for x in data:", inspect.Works)), allReduce), kind, 0)
	}
}

func TestAPollThatKeepsEndingIsProgress(t *testing.T) {
	for outer, kind := range map[string]snapshot.Kind{"for prompt in prompts:": snapshot.Stall, "for attempt in range(999):": snapshot.Hang} {
		caller := inLoop(outer, inspect.Works)
		turns := func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
			caller.Variables++
			dozes(inLoop("while not allowed():", inspect.Waits), caller)(w, p, main)
		}
		requireBlame(t, newJob(ranks(2)).run(60, turns, allReduce), kind, 0)
	}
}

func TestAServerGetsTimeOnlyIfItWasAllowedSome(t *testing.T) {
	untimed := blocked(inspect.Network, frames("ask", 7))
	timed := func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
		untimed(w, p, main)
		main.Wait.Timed = true
	}
	requireBlame(t, newJob(ranks(2)).run(7, untimed, allReduce), snapshot.Hang, 0)
	j := newJob(ranks(2))
	requireBlame(t, j.run(100, timed, allReduce), snapshot.Stall, 0)
	requireBlame(t, j.run(30, timed, allReduce), snapshot.Hang, 0)
}

func TestEventLoopsThatWatchEachOther(t *testing.T) {
	end := func(id int) netip.AddrPort {
		return netip.AddrPortFrom(netip.MustParseAddr("10.0.0.1"), uint16(4000+id))
	}
	awaits := func(file string, line int, timer bool) act {
		return func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
			top := inspect.Frame{Function: "wait", File: "/lib/python3/asyncio/" + file, Suspended: true}
			blocked(inspect.Network, frames("main", line, top))(w, p, main)
			w.Observation.Ends, main.Wait.Timed, main.Wait.Peers = []netip.AddrPort{end(w.ID)}, timer, []netip.AddrPort{end(0)}
			if w.ID == 0 {
				main.Wait.Peers = []netip.AddrPort{end(1), end(2), end(3)}
			}
		}
	}
	reads, gathers, stuck := awaits("streams.py", 1, false), awaits("queues.py", 2, false), awaits("locks.py", 3, false)
	requireBlame(t, newJob(ranks(4)).run(8, gathers, stuck, reads), snapshot.Hang, 1)
	requireBlame(t, newJob(ranks(4)).run(8, stuck, reads), snapshot.Hang, 0)
	requireBlame(t, newJob(ranks(4)).run(10, stuck), snapshot.Hang)
	requireBlame(t, newJob(ranks(4)).run(60, awaits("locks.py", 3, true)), snapshot.Stall)
}

func TestVerdictIsSteady(t *testing.T) {
	j := newJob(ranks(2))
	requireBlame(t, j.run(5, asleep, allReduce), snapshot.Hang, 0)
	stirs := func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
		asleep(w, p, main)
		w.Observation.FileRead += 100
	}
	burst := func(kind snapshot.Kind) {
		requireBlame(t, j.run(1, stirs, allReduce), kind, 0)
		for range 5 {
			requireBlame(t, j.run(1, asleep, allReduce), kind, 0)
		}
	}
	burst(snapshot.Hang)
	for range 5 {
		burst(snapshot.Stall)
	}
	requireBlame(t, j.run(15, asleep, allReduce), snapshot.Hang, 0)
	require.Nil(t, j.run(1, computes))
}

func TestSuspensionAndRestartStartAfresh(t *testing.T) {
	j := newJob(ranks(2))
	j.run(2, asleep, allReduce)
	j.now = j.now.Add(time.Hour)
	require.Nil(t, j.run(2, asleep, allReduce))
	require.NotNil(t, j.run(2, asleep, allReduce))
	j.workers[0].Observation.Processes[0].PID++
	require.Nil(t, j.run(2, asleep, allReduce))
}

func TestOtherRolesNeitherHideNorTakeTheBlame(t *testing.T) {
	roles := snapshot.Roles{{Name: snapshot.WorkerRole, Count: 2}, {Name: snapshot.ServerRole, Count: 2}}
	requireBlame(t, newJob(roles).run(5, asleep, allReduce, asleep, computes), snapshot.Hang, 0)
	require.Nil(t, newJob(roles).run(60, computes, computes, allReduce))
}

func TestTrackerPicksAmongIdleRanks(t *testing.T) {
	joins := func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
		blocked(inspect.Network, nil)(w, p, main)
		w.WaitsFor, w.Missing = "the rendezvous", []int{1}
	}
	requireBlame(t, newJob(ranks(4)).run(5, asleep, asleep, joins), snapshot.Hang, 1)
}

func TestRanksThatSpinOnGPUs(t *testing.T) {
	item, barrier := frames("log", 60), frames("save", 7, c10d("barrier"))
	requireBlame(t, newJob(ranks(3)).run(5, asleep, onGPU(21, item)), snapshot.Hang, 0)
	requireBlame(t, newJob(ranks(3)).run(10, onGPU(20, barrier), onGPU(21, item)), snapshot.Hang, 0)
	requireBlame(t, newJob(ranks(3)).run(5, onGPU(20, frames("sample", 5)), onGPU(21, item)), snapshot.Stall, 0)
	require.Nil(t, newJob(ranks(3)).run(60, onGPU(21, item)), "a long kernel")

	launches := func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
		onGPU(w.Collectives+1, barrier)(w, p, main)
	}
	require.Nil(t, newJob(ranks(3)).run(60, launches), "always seen at one line, but counting")
}

func TestStragglerIsToldAndWithdrawn(t *testing.T) {
	paced := func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
		allReduce(w, p, main)
		w.Step++
	}
	j := newJob(ranks(4))
	requireBlame(t, j.run(6, computes, paced), snapshot.Straggler, 0)
	require.Nil(t, j.run(3, computes))

	j = newJob(ranks(4))
	j.run(3, computes, paced)
	require.Nil(t, j.run(2, computes, allReduce), "it was late by chance, and is now stuck")
	requireBlame(t, j.run(1, computes, allReduce), snapshot.Stall, 0)

	j = newJob(ranks(4))
	j.run(10, computes, paced)
	requireBlame(t, j.run(4, computes, allReduce), snapshot.Stall, 0)

	j = newJob(ranks(2))
	for turn := range 100 {
		acts := []act{computes, paced}
		if turn%2 == 0 {
			slices.Reverse(acts)
		}
		require.Nil(t, j.run(1+min(turn/10, 8), acts...), "they take turns")
	}
}

func TestHundredThousandRanks(t *testing.T) {
	roles := ranks(100_000)
	j := newJob(roles)
	f := j.run(4, allReduce, asleep, allReduce)
	requireBlame(t, f, snapshot.Hang, 1)
	require.Equal(t, "ranks 0,2-99999 wait for it in all_reduce, train.py:88.", f.Summary[1])
	require.Len(t, diagnose.Stacks(roles, j.workers), 9)
}

func TestTreeBoundsItsBranches(t *testing.T) {
	j := newJob(ranks(1000))
	j.run(1, func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
		running(frames("forward", w.ID))(w, p, main)
	})
	lines := diagnose.Stacks(ranks(1000), j.workers)
	require.Contains(t, lines, "  ├─ and 967 more")
	require.Less(t, len(lines), 120)
}

func TestAnyHistoryGivesWellFormedFindings(t *testing.T) {
	const hostile = "\x1b]0;title\a\n"
	with := func(base act, change func(*diagnose.Worker, *inspect.Activity, *inspect.Thread)) act {
		return func(w *diagnose.Worker, p *inspect.Activity, main *inspect.Thread) {
			base(w, p, main)
			change(w, p, main)
		}
	}
	type (
		worker  = diagnose.Worker
		process = inspect.Activity
		thread  = inspect.Thread
	)
	acts := []act{
		asleep, allReduce, allReduce, allReduce, computes, onGPU(1, frames("log", 60)), onGPU(2, nil),
		blocked(inspect.Input, frames(hostile, 1)), blocked(inspect.Clients, nil), blocked(inspect.Storage, nil), blocked("", nil),
		with(asleep, func(_ *worker, _ *process, main *thread) { main.State = inspect.Stopped }),
		with(asleep, func(w *worker, _ *process, _ *thread) { w.Observation = nil }),
		with(asleep, func(w *worker, _ *process, _ *thread) { w.Observation = &inspect.Observation{} }),
		with(asleep, func(w *worker, _ *process, _ *thread) { w.Exited = true }),
		with(allReduce, func(w *worker, _ *process, _ *thread) { w.Step++ }),
		with(allReduce, func(w *worker, _ *process, _ *thread) { w.WaitsFor, w.Missing = hostile, []int{0, 77} }),
		with(blocked(inspect.Lock, nil), func(w *worker, _ *process, _ *thread) {
			w.Exception = &diagnose.Exception{Text: hostile, At: time.Unix(1e9, 0)}
		}),
	}
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 5).Draw(t, "size")
		j := newJob(ranks(size))
		for range 12 {
			var chosen []act
			for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(acts)-1), 1, size).Draw(t, "acts") {
				chosen = append(chosen, acts[i])
			}
			for range rapid.IntRange(1, 12).Draw(t, "seconds") {
				text := diagnose.Stacks(ranks(size), j.workers)
				if f := j.run(1, chosen...); f != nil {
					require.False(t, f.Since.After(j.now))
					require.NotEmpty(t, f.Summary)
					for _, c := range f.Culprits {
						require.NotContains(t, f.Waiters, c.ID)
						require.NotEmpty(t, c.State)
					}
					text = slices.Concat(text, f.Summary, f.Evidence)
				}
				require.False(t, strings.ContainsFunc(strings.Join(text, ""), unicode.IsControl), "%q", text)
			}
			for i := range j.workers {
				j.workers[i].Exited = false
			}
		}
	})
}

func BenchmarkExamine(b *testing.B) {
	for _, size := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			j := newJob(ranks(size))
			j.run(4, asleep, allReduce)
			for b.Loop() {
				j.doctor.Examine(j.now, j.workers)
			}
		})
	}
}
