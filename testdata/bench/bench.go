package main

import (
	"os"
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

	mu        sync.Mutex
	launchers []*launcher
	closers   []func()
}

func (b *bench) enter() (leave func(), err error) {
	b.kin, b.ancestor = family.Adopt(func() {}), os.Getpid()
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
	return append(os.Environ(), "RANKTOP_HOME="+filepath.Join(b.tmp(), "runs"), "TMPDIR="+b.tmp(), "OMP_NUM_THREADS=1")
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

// farewell is how long a launcher has to tidy up after SIGTERM.
const farewell = 2 * time.Second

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
	for left := b.spawned(); len(left) > 0; left = b.spawned() {
		signalAll(left, syscall.SIGKILL)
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
