package agent

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ranktop/procs/family"
	"ranktop/procs/inspect"
	"ranktop/procs/wire"
	"ranktop/tracker"
)

// worker is one attempt of one worker.
type worker struct {
	wire.Launch
	env     []string // shared with its siblings; Launch.Env comes on top
	pid     int
	started time.Time
	stdio

	program       program
	wantsTerminal bool
	nursery       *nursery // that it is forked from, if any

	// Guarded by roster.mu.
	exited  bool
	gone    bool
	asked   syscall.Signal // the strongest way in which it was told to end
	orphans []int
	// spareUntil lets a finished worker's `tee` write its last lines.
	spareUntil time.Time
	libraries  inspect.Libraries

	watchLibraries bool
	output         output
	observation    atomic.Pointer[inspect.Observation]
}

// roster holds the latest attempt of each worker. Its lock is taken after the family's.
type roster struct {
	mu      sync.Mutex
	workers map[int]*worker
	running int
	hooks   map[int]bool // by pid: whether a Stop of all spares it
	// clearing is the signal for what belongs to no worker, and 0 outside a Stop of all.
	clearing syscall.Signal
	onClear  func()
}

func (r *roster) get(id int) *worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.workers[id]
}

// present returns the workers that still have processes.
func (r *roster) present() []*worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(r.workers)), func(w *worker) bool { return w.gone })
}

// roots returns the processes under which all of a worker's others are found.
func (r *roster) roots(w *worker) []int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w.exited {
		return w.orphans
	}
	return append([]int{w.pid}, w.orphans...)
}

func (r *roster) withTrackerRank(rank int) *worker {
	if rank == tracker.NoRank {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := r.workers[rank]; w != nil && w.TrackerRank == rank {
		return w
	}
	for _, w := range r.workers {
		if w.TrackerRank == rank {
			return w
		}
	}
	return nil
}

// holder finds the worker that has a socket, trying the likely ones first.
func (a *agent) holder(socket inspect.Socket, hint tracker.Hint) int {
	holds := func(w *worker) bool {
		roots := a.roster.roots(w)
		return len(roots) > 0 && inspect.Holds(roots[0], socket) ||
			slices.ContainsFunc(inspect.Tree(roots...), func(p inspect.Process) bool { return inspect.Holds(p.PID, socket) })
	}
	if w := a.roster.withTrackerRank(hint.Rank); w != nil && holds(w) {
		return w.TrackerRank
	}
	a.kin.AwaitBirths() // a quick worker may be calling before its start is noted
	workers := a.roster.present()
	if leaders := leadersOf(hint.PID); hint.PID > 0 {
		if i := slices.IndexFunc(workers, func(w *worker) bool { return slices.Contains(leaders, w.pid) }); i > 0 {
			workers[0], workers[i] = workers[i], workers[0]
		}
	}
	if i := slices.IndexFunc(workers, holds); i >= 0 {
		return workers[i].TrackerRank
	}
	return tracker.NoRank
}

// leftoverDelay is how long a successful worker's descendants have to end by themselves.
const leftoverDelay = 100 * time.Millisecond

func (a *agent) exited(w *worker, status syscall.WaitStatus) {
	a.drain(w)
	report := wire.Exited{Ref: w.Ref}
	if status.Signaled() {
		report.Signal = unix.SignalName(status.Signal())
		if report.Signal == "" {
			report.Signal = fmt.Sprintf("signal %d", status.Signal())
		}
	}
	report.Code = family.ExitCode(status)
	// A wrapper's pipe into tee hides the code of the program within, and not its traceback.
	if words := w.output.lastWords(time.Now()); report.Code != 0 || strings.Contains(words.Stdout+words.Stderr, tracebackHeading) {
		report.LastWords = words
	}
	a.flushProgressOf(w)

	a.roster.mu.Lock()
	defer a.roster.mu.Unlock()
	report.Stopped, report.Libraries = w.asked != 0, w.libraries
	report.OutOfMemory = report.Code == 128+int(syscall.SIGKILL) && w.asked != syscall.SIGKILL && a.oom.killedLately()
	a.link.Send(report)
	w.exited = true
	a.roster.running--
	if report.Code == 0 {
		w.spareUntil = time.Now().Add(leftoverDelay)
	}
}

// schedulerDelay is how much later than the supervisor a host may get the scheduler's SIGTERM.
const schedulerDelay = 2 * time.Second

func (a *agent) stop(stop wire.Stop) {
	a.dropWaiting(stop)
	a.stops++
	if latest := a.stops; stop.Held && !a.signalled {
		stop.Held = false
		time.AfterFunc(schedulerDelay, func() {
			a.tasks.Put(func() {
				if a.stops == latest {
					a.stop(stop)
				}
			})
		})
		return
	}
	sig := syscall.SIGTERM
	if stop.Kill {
		sig = syscall.SIGKILL
	}
	stronger := func(asked syscall.Signal) bool { return asked != sig && asked != syscall.SIGKILL }
	var targets []int
	a.roster.mu.Lock()
	ids := stop.IDs
	if stop.All {
		ids = slices.Collect(maps.Keys(a.roster.workers))
		if stronger(a.roster.clearing) {
			a.roster.clearing = sig
		}
		for pid, spared := range a.roster.hooks {
			if !spared || stop.Hooks {
				a.roster.hooks[pid], targets = false, append(targets, pid)
			}
		}
	}
	for _, id := range ids {
		if w := a.roster.workers[id]; w != nil && stronger(w.asked) {
			if w.asked = sig; !w.exited {
				targets = append(targets, w.pid)
			}
		}
	}
	a.roster.mu.Unlock()
	if stop.Kill || !a.signalled {
		a.kin.End(sig, targets...)
	}
	a.wakeSweeper()
}

func (a *agent) describe(id int) (wire.Description, error) {
	w := a.roster.get(id)
	if w == nil {
		return wire.Description{}, errors.New("it has not been started")
	}
	d := wire.Description{Args: w.Args, Env: w.environment(), Terminal: w.terminal}
	d.Workdir, _ = os.Getwd()
	var list func(pids []int, depth int)
	list = func(pids []int, depth int) {
		for _, pid := range pids {
			if _, alive := inspect.Find(pid); alive {
				d.Processes = append(d.Processes, wire.Process{PID: pid, Depth: depth, Command: inspect.Command(pid)})
				list(inspect.Children(pid), depth+1)
			}
		}
	}
	list(a.roster.roots(w), 0)
	return d, nil
}

// oomWitness knows whether the kernel has killed for want of memory in the last half minute.
type oomWitness struct {
	mu           sync.Mutex
	older, newer int
	noted        time.Time
}

func (o *oomWitness) note(now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if now.Sub(o.noted) < 15*time.Second {
		return
	}
	o.older, o.newer = o.newer, inspect.OOMKills()
	if now.Sub(o.noted) > time.Minute {
		o.older = o.newer
	}
	o.noted = now
}

func (o *oomWitness) killedLately() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.noted.IsZero() && inspect.OOMKills() > o.older
}
