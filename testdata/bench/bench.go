package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"ranktop/procs/family"
	"ranktop/procs/inspect"
)

// bench is the place where experiments run. It adopts whatever a tool leaves
// behind, so it knows by ancestry which processes are its own to measure and end.
type bench struct {
	options
	// scratch is a folder that lab hosts see too.
	scratch  string
	kin      *family.Family
	measured map[string]samples
	// ancestor is the process under which all others are found.
	ancestor int
	// fixtures were there before any experiment.
	fixtures []inspect.Process
	// onHead is set in the copy of this program that runs inside the lab.
	onHead bool
	// uploaded is how many of its hosts have ranktop.
	uploaded int

	mu        sync.Mutex
	launchers []*launcher
	closers   []func()
}

func (b *bench) enter() (leave func(), err error) {
	b.kin, b.ancestor = family.Adopt(func() {}), os.Getpid()
	if b.scratch = os.Getenv(scratchVariable); b.scratch != "" {
		b.onHead, b.ancestor = true, os.Getppid() // which has adopted the hosts' sshd
		b.fixtures = inspect.Tree(b.ancestor)
		return b.sweep, nil
	}
	if b.scratch, err = os.MkdirTemp("/var/tmp", "ranktop-bench-"); err != nil {
		return nil, err
	}
	b.fixtures = inspect.Tree(b.ancestor)
	leave = func() {
		b.sweep()
		os.RemoveAll(b.scratch)
	}
	if err := b.install(); err != nil {
		leave()
		return nil, err
	}
	b.sweep()
	return leave, nil
}

func (b *bench) path(name string) string { return filepath.Join(b.scratch, name) }

// tmp holds what the tools store, such as logs. Each sweep empties it.
func (b *bench) tmp() string { return b.path("tmp") }

func (b *bench) environment() []string {
	// torchrun sets OMP_NUM_THREADS for its workers, so all get it.
	set := []string{"RANKTOP_HOME=" + filepath.Join(b.tmp(), "runs"), "TMPDIR=" + b.tmp(), "OMP_NUM_THREADS=1", "TERM=xterm-256color"}
	return (&exec.Cmd{Env: append(os.Environ(), set...)}).Environ() // which keeps the last of each name
}

// spawned returns the living processes of the current experiment, parents first.
func (b *bench) spawned() []inspect.Process {
	return slices.DeleteFunc(inspect.Tree(b.ancestor), func(p inspect.Process) bool { return slices.Contains(b.fixtures, p) })
}

// later has the next sweep call closer, once all processes have ended.
func (b *bench) later(closer func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closers = append(b.closers, closer)
}

const (
	// farewell is how long a launcher has to tidy up after SIGTERM.
	farewell = 2 * time.Second
	// afterglow is how long its helpers have after that.
	afterglow = 200 * time.Millisecond
)

// sweep removes all that an experiment has started or stored.
func (b *bench) sweep() {
	b.mu.Lock()
	defer b.mu.Unlock()
	giveUp := time.Now().Add(farewell)
	for _, l := range b.launchers {
		b.kin.End(syscall.SIGTERM, l.pid)
	}
	for _, l := range b.launchers {
		_ = l.wait(time.Until(giveUp)) // how it ends is no result
	}
	killAt := time.Now().Add(afterglow)
	for left := b.spawned(); len(left) > 0; left = b.spawned() {
		if time.Now().After(killAt) {
			signalAll(left, syscall.SIGKILL)
		}
		time.Sleep(5 * time.Millisecond)
	}
	for _, closer := range b.closers {
		closer()
	}
	b.launchers, b.closers = nil, nil
	os.RemoveAll(b.tmp())
	_ = os.Mkdir(b.tmp(), 0o700) // the next launch says if it is missing
}

func signalAll(processes []inspect.Process, sig syscall.Signal) {
	for _, p := range processes {
		_ = p.Signal(sig) // it may have ended
	}
}
