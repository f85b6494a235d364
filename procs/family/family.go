// Package family starts, reaps and ends the descendants of a child subreaper.
//
// Signals go to direct children only, whose pids cannot be reused until they
// are reaped here. A process further down becomes a direct child when its
// parent ends, so a wrapper script's program gets its SIGTERM after the script,
// and the program's data loaders after the program.
package family

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ranktop/procs/inspect"
)

// Family is all descendants of this process, apart from tools that it runs
// through os/exec, which stay in its own process group.
type Family struct {
	group  int
	reaped func()
	born   chan struct{}

	// births is held to read while a child is between fork and being known.
	births sync.RWMutex
	// mu is held while a child is reaped, so no pid is freed under its holder.
	mu      sync.Mutex
	started map[int]func(syscall.WaitStatus)
	// reporting counts a reaped child until its exit has been told.
	reporting int
}

// Adopt makes this process the parent of its orphaned descendants. reaped is
// called after each exit, and must not block.
func Adopt(reaped func()) *Family {
	becomeSubreaper()
	f := &Family{group: unix.Getpgrp(), reaped: reaped, born: make(chan struct{}, 1), started: map[int]func(syscall.WaitStatus){}}
	go f.reap()
	return f
}

// Child is a process to start in a session of its own.
type Child struct {
	Path      string
	Args, Env []string
	Files     []uintptr
	// OnTerminal gives it only a process group. As a session's leader, bash would
	// take the terminal for its own, whose hangup then kills its children when it exits.
	OnTerminal bool
	// Started is called before Exited can be.
	Started func(pid int)
	Exited  func(syscall.WaitStatus)
}

// Start starts a child. Several goroutines may call it at once.
func (f *Family) Start(c Child) error {
	return f.Foster(func() (int, error) {
		return syscall.ForkExec(c.Path, c.Args, &syscall.ProcAttr{
			Env: c.Env, Files: c.Files, Sys: &syscall.SysProcAttr{Setsid: !c.OnTerminal, Setpgid: c.OnTerminal},
		})
	}, c.Started, c.Exited)
}

// Foster is Start for a child that spawn brings about in any way.
func (f *Family) Foster(spawn func() (int, error), started func(pid int), exited func(syscall.WaitStatus)) error {
	f.births.RLock()
	defer f.births.RUnlock()
	pid, err := spawn()
	if err != nil {
		return err
	}
	if started != nil {
		started(pid)
	}
	f.mu.Lock()
	f.started[pid] = exited
	f.mu.Unlock()
	select {
	case f.born <- struct{}{}:
	default:
	}
	return nil
}

// toolPatience is how long a tool's zombie is left for os/exec to collect.
const toolPatience = 200

func (f *Family) reap() {
	for waited := 0; ; {
		pid, err := nextZombie()
		if err == syscall.ECHILD { //nolint:errorlint // a bare errno
			<-f.born
		}
		if err != nil {
			continue
		}
		if !f.isStarted(pid) {
			f.AwaitBirths() // it may have died before Start has noted it
			if !f.isStarted(pid) && f.isTool(pid) && waited < toolPatience {
				waited++
				time.Sleep(time.Millisecond)
				continue
			}
		}
		waited = 0
		f.mu.Lock()
		status := collect(pid)
		exited := f.started[pid]
		delete(f.started, pid)
		f.reporting = 1
		f.mu.Unlock()
		if exited != nil {
			exited(status)
		}
		f.mu.Lock()
		f.reporting = 0
		f.mu.Unlock()
		f.reaped()
	}
}

func (f *Family) isStarted(pid int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, known := f.started[pid]
	return known
}

func (f *Family) isTool(pid int) bool {
	group, err := unix.Getpgid(pid)
	return err == nil && group == f.group
}

// AwaitBirths returns once every child that has been forked has had its Started call.
func (f *Family) AwaitBirths() {
	f.births.Lock()
	defer f.births.Unlock()
}

// Signal signals those children of Start that have not been reaped.
// A negative pid means its process group.
func (f *Family) Signal(sig syscall.Signal, pids ...int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, pid := range pids {
		if _, known := f.started[max(pid, -pid)]; known {
			_ = syscall.Kill(pid, sig) // it may have become another user's
		}
	}
}

// End is the package's End for those children of Start that have not been reaped.
func (f *Family) End(sig syscall.Signal, pids ...int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, pid := range pids {
		if _, known := f.started[pid]; known {
			End(sig, pid)
		}
	}
}

// Orphans calls visit with the adopted children, none of which is reaped until
// it returns. It returns how many children there are in all.
func (f *Family) Orphans(visit func(pids []int)) (children int) {
	f.births.Lock()
	defer f.births.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	var orphans []int
	if !childless() { // which spares a clean end the listing
		orphans = slices.DeleteFunc(inspect.Children(os.Getpid()), func(pid int) bool {
			_, known := f.started[pid]
			return known || f.isTool(pid)
		})
	}
	visit(orphans)
	return len(orphans) + len(f.started) + f.reporting
}

// End signals a child whose pid the caller knows to be unreaped. SIGKILL takes
// the child's descendants along, and SIGTERM wakes a child that is stopped.
func End(sig syscall.Signal, pid int) {
	var tree []inspect.Process
	if sig == syscall.SIGKILL {
		tree = inspect.Tree(pid) // a child stuck in the kernel would shield them
	}
	_ = syscall.Kill(pid, sig) // it may be a zombie, or have become another user's
	if sig == syscall.SIGTERM {
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
	for _, process := range tree {
		_ = process.Signal(sig)
	}
}

// ExitCode is the status as a shell reports it.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
