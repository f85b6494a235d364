package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"ranktop/procs/family"
	"ranktop/procs/inspect"
	"ranktop/procs/ledger"
	"ranktop/procs/machine"
	"ranktop/procs/rendezvous"
	"ranktop/procs/wire"
)

const (
	// forkers start workers at once, since each waits until its child has exec'd.
	forkers = 4
	// Above manyWorkers, they are forked in batches that leave the others' descriptors behind.
	manyWorkers = 128
	batchSize   = 32
	// launchGCPercent keeps collections from taking a sixth of the agent's time in such a launch.
	launchGCPercent = 400
	// libraryWatchers is how many ranks stand for all in what they load.
	libraryWatchers = 4
)

// program is what is found out once for all workers that run it.
type program struct {
	path      string
	err       error
	libraries func() inspect.Libraries
}

func (a *agent) start(s wire.Start) {
	if a.abandoned {
		return
	}
	a.catching.Wait()
	defaults := slices.Clone(s.Defaults)
	if len(s.InterfaceVariables) > 0 {
		if device := rendezvous.Interface(s.Address); device != "" {
			for _, name := range s.InterfaceVariables {
				defaults = append(defaults, name+"="+device)
			}
		}
	}
	env := overlay(overlay(defaults, os.Environ()), s.Env)
	for _, variable := range env {
		if address, found := strings.CutPrefix(variable, "NCCL_RAS_ADDR="); found {
			a.nccl.Store(&address)
		}
	}
	var unwritten error
	for path, content := range s.Files {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			unwritten = wire.Failure{Text: fmt.Sprintf("%v; free some space in /tmp", err)}
		}
	}
	programs := map[string]program{}
	for _, launch := range s.Workers {
		if _, known := programs[launch.Args[0]]; !known {
			path, err := findProgram(launch.Args[0])
			programs[launch.Args[0]] = program{path, cmp.Or(err, unwritten), sync.OnceValue(func() inspect.Libraries { return inspect.Linked(path) })}
		}
	}
	a.oom.note(time.Now())

	workers := make([]*worker, len(s.Workers))
	for i, launch := range s.Workers {
		w := &worker{Launch: launch, env: env, program: programs[launch.Args[0]], wantsTerminal: s.Terminals}
		w.watchLibraries = s.WatchLibraries && w.TrackerRank >= 0 && w.TrackerRank < libraryWatchers && w.program.err == nil
		workers[i] = w
	}
	a.launchAll(a.holdPreloaded(workers, s.Env))
}

func (a *agent) launchAll(workers []*worker) {
	a.starting.Store(true)
	a.link.Gather(func() { a.launchInBatches(workers) })
	a.starting.Store(false)
	a.wakeSweeper()
	select {
	case a.launched <- struct{}{}:
	default:
	}
}

func (a *agent) launchInBatches(workers []*worker) {
	size := 1
	if len(workers) > manyWorkers {
		size = batchSize
		defer debug.SetGCPercent(debug.SetGCPercent(launchGCPercent))
	}
	batches := slices.Collect(slices.Chunk(workers, size))
	var next atomic.Int64
	var forking sync.WaitGroup
	for range min(forkers, len(workers)) {
		forking.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(batches); i = int(next.Add(1)) - 1 {
				a.launch(batches[i])
			}
		})
	}
	forking.Wait()
}

func (a *agent) launch(batch []*worker) {
	failures, theirs := make([]error, len(batch)), make([][]uintptr, len(batch))
	for i, w := range batch {
		if w.watchLibraries {
			w.libraries = w.program.libraries()
		}
		if failures[i] = w.program.err; failures[i] == nil {
			theirs[i], failures[i] = w.open(w.wantsTerminal)
		}
	}
	forkAll := func() {
		for i, w := range batch {
			if failures[i] == nil {
				failures[i] = a.fork(w, theirs[i])
			}
		}
	}
	if len(batch) > 1 {
		a.kin.WithOnly(slices.Concat(theirs...), forkAll)
	} else {
		forkAll()
	}
	for i, w := range batch {
		closeAll(theirs[i])
		if failures[i] == nil {
			go a.follow(w, wire.Stdout)
			go a.follow(w, wire.Stderr)
			continue
		}
		w.close()
		failure := wire.Failure{}
		if !errors.As(failures[i], &failure) {
			failure = cannotRun(w.Args[0], failures[i])
		}
		a.link.Send(wire.Started{Ref: w.Ref, Failure: &failure})
	}
}

func (a *agent) fork(w *worker, theirs []uintptr) error {
	child := family.Child{
		Path: w.program.path, Args: w.Args, Files: theirs, OnTerminal: w.terminal,
		Env: append(w.environment(), fmt.Sprintf("%s=%s/%d", ledger.Marker, a.ID, w.ID)),
		Started: func(pid int) {
			w.pid, w.started = pid, time.Now()
			a.roster.mu.Lock()
			defer a.roster.mu.Unlock()
			a.roster.workers[w.ID] = w
			a.roster.running++
			a.link.Send(wire.Started{Ref: w.Ref, PID: pid})
		},
		Exited: func(status syscall.WaitStatus) { a.exited(w, status) },
	}
	return machine.Pinned(w.Cores, func() error { return a.spawn(w, child) })
}

func (w *worker) environment() []string {
	env := overlay(w.env, w.Env)
	for _, variable := range w.Defaults {
		if !slices.ContainsFunc(env, func(set string) bool { return nameOf(set) == nameOf(variable) }) {
			env = append(env, variable)
		}
	}
	return env
}

// overlay returns base with the variables of top set, and without the marker of an outer run.
func overlay(base, top []string) []string {
	set := make(map[string]int, len(top))
	for i, variable := range top {
		set[nameOf(variable)] = i
	}
	merged := make([]string, 0, len(base)+len(top)+1)
	for _, variable := range base {
		if _, replaced := set[nameOf(variable)]; !replaced {
			merged = append(merged, variable)
		}
	}
	for i, variable := range top {
		if name := nameOf(variable); set[name] == i && name != ledger.Marker {
			merged = append(merged, variable)
		}
	}
	return merged
}

func nameOf(variable string) string {
	name, _, _ := strings.Cut(variable, "=")
	return name
}

func isShortage(err error) bool {
	return slices.ContainsFunc([]error{syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN, syscall.ENOMEM, syscall.ENOSPC, syscall.E2BIG},
		func(shortage error) bool { return errors.Is(err, shortage) })
}
