package agent

import (
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ranktop/procs/family"
	"ranktop/procs/inspect"
	"ranktop/procs/ledger"
	"ranktop/procs/wire"
)

// sweeper finds out whose the adopted orphans are, and ends those whose worker has exited.
type sweeper struct {
	wake chan struct{}

	mu      sync.Mutex
	orphans map[int]*orphan
	// seen remembers under which worker each process was last found.
	seen map[inspect.Process]*worker
}

type orphan struct {
	owner *worker // nil when nothing tells
	asked bool
}

const (
	// sweepBatch gathers exits while other workers still run, since a sweep lists all children.
	sweepBatch = 5 * time.Millisecond
	// sweepRepeat finds orphans whose parents were not the agent's children; nothing signals those.
	sweepRepeat = 25 * time.Millisecond
)

func (a *agent) wakeSweeper() {
	select {
	case a.sweeper.wake <- struct{}{}:
	default:
	}
}

func (a *agent) sweep() {
	var again <-chan time.Time
	for {
		select {
		case <-a.sweeper.wake:
		case <-again:
		}
		a.gatherExits()
		if again = nil; a.sweepOnce() {
			again = time.After(sweepRepeat)
		}
	}
}

func (a *agent) gatherExits() {
	var enough <-chan time.Time
	for {
		a.roster.mu.Lock()
		running, all := a.roster.running, len(a.roster.workers)
		a.roster.mu.Unlock()
		if running == 0 && !a.starting.Load() {
			return
		}
		if enough == nil {
			enough = time.After(sweepBatch + time.Duration(all)*100*time.Microsecond)
		}
		select {
		case <-a.sweeper.wake:
		case <-enough:
			if !a.starting.Load() {
				return
			}
			enough = nil
		}
	}
}

// sweepOnce reports whether something is still being ended.
func (a *agent) sweepOnce() (unfinished bool) {
	a.sweeper.mu.Lock()
	defer a.sweeper.mu.Unlock()
	var gone []*worker
	var wasClearing bool
	spared := 0
	children := a.kin.Orphans(func(pids []int) {
		a.roster.mu.Lock()
		defer a.roster.mu.Unlock()
		a.attribute(pids)
		unfinished, wasClearing = a.endOrphans(), a.roster.clearing != 0
		for _, isSpared := range a.roster.hooks {
			if isSpared {
				spared++
			}
		}
		for _, w := range a.roster.workers {
			if w.exited && !w.gone && len(w.orphans) == 0 {
				w.gone, gone = true, append(gone, w)
			}
		}
	})
	empty := children == spared
	for _, w := range gone {
		a.drain(w)
		w.stdin.Close()
		if !empty || !wasClearing { // Clear says it for all
			a.link.Send(wire.Gone{Ref: w.Ref})
		}
	}
	if !empty || !wasClearing {
		return unfinished
	}
	a.roster.mu.Lock()
	onClear := a.roster.onClear
	a.roster.clearing = 0
	a.roster.mu.Unlock()
	a.link.Send(wire.Clear{})
	if onClear != nil {
		onClear()
	}
	return false
}

// attribute needs the roster's lock.
func (a *agent) attribute(pids []int) {
	for _, known := range a.sweeper.orphans {
		if known.owner != nil {
			known.owner.orphans = nil
		}
	}
	orphans := make(map[int]*orphan, len(pids))
	var byPID map[int]*worker
	for _, pid := range pids {
		known := a.sweeper.orphans[pid]
		if known == nil {
			if byPID == nil {
				byPID = map[int]*worker{}
				for _, w := range a.roster.workers {
					byPID[w.pid] = w
				}
			}
			known = &orphan{owner: a.ownerOf(pid, byPID)}
		}
		if orphans[pid] = known; known.owner != nil {
			known.owner.orphans = append(known.owner.orphans, pid)
		}
	}
	a.sweeper.orphans = orphans
}

func (a *agent) ownerOf(pid int, byPID map[int]*worker) *worker {
	for _, leader := range leadersOf(pid) {
		if w := byPID[leader]; w != nil {
			return w
		}
	}
	if process, alive := inspect.Find(pid); alive && a.sweeper.seen[process] != nil {
		return a.sweeper.seen[process]
	}
	marked, ours := strings.CutPrefix(inspect.Getenv(pid, ledger.Marker), a.ID+"/")
	if id, err := strconv.Atoi(marked); ours && err == nil {
		return a.roster.workers[id]
	}
	return nil
}

// leadersOf returns the leaders of a process's group and session, one of which is usually its worker.
func leadersOf(pid int) []int {
	group, _ := unix.Getpgid(pid)
	session, _ := unix.Getsid(pid)
	return []int{group, session}
}

// endOrphans needs the roster's lock.
func (a *agent) endOrphans() (unfinished bool) {
	now := time.Now()
	for pid, known := range a.sweeper.orphans {
		owner := known.owner
		switch {
		case a.roster.clearing == syscall.SIGKILL || owner != nil && owner.asked == syscall.SIGKILL:
			family.End(syscall.SIGKILL, pid)
		case owner == nil && (a.roster.clearing == 0 || a.roster.running > 0), owner != nil && !owner.exited:
			continue
		case !known.asked && (owner == nil || now.After(owner.spareUntil)):
			if _, alive := inspect.Find(pid); alive && owner != nil && !owner.spareUntil.IsZero() {
				a.link.Send(wire.Orphaned{Ref: owner.Ref, Command: inspect.Command(pid)})
			}
			known.asked = true
			family.End(syscall.SIGTERM, pid)
		}
		unfinished = true
	}
	return unfinished
}
