package agent

import (
	"os"
	"sync"
	"syscall"

	"ranktop/procs/family"
	"ranktop/procs/ledger"
	"ranktop/procs/wire"
)

// hookOutputBytes is how much of the end of a hook's output is reported.
const hookOutputBytes = 8 << 10

func (a *agent) runHook(hook wire.Hook, reply func(wire.Message)) {
	a.catching.Wait()
	if hook.Workdir != "" {
		if err := enter(wire.Prepare{Workdir: hook.Workdir}); err != nil {
			reply(wire.Failure{Text: err.Error()})
			return
		}
	}
	var ends stdio
	theirs, err := ends.open(false)
	if err != nil {
		reply(wire.Failure{Text: err.Error()})
		return
	}
	defer closeAll(theirs)
	ends.stdin.Close()
	ends.streams[wire.Stderr].close()
	var mu sync.Mutex
	var output []byte
	keep := func(data []byte) {
		mu.Lock()
		defer mu.Unlock()
		output = keepTail(output, data, hookOutputBytes)
	}
	var pid int
	both := &ends.streams[wire.Stdout]
	err = a.kin.Start(family.Child{
		Path: "/bin/sh", Args: []string{"sh", "-c", string(hook.Command)},
		Env:   append(overlay(overlay(nil, os.Environ()), hook.Env), ledger.Marker+"="+a.ID+"/hook"),
		Files: []uintptr{theirs[0], theirs[1], theirs[1]},
		Started: func(started int) {
			a.roster.mu.Lock()
			defer a.roster.mu.Unlock()
			pid, a.roster.hooks[started] = started, hook.Spared
		},
		Exited: func(status syscall.WaitStatus) {
			both.drain(keep)
			a.roster.mu.Lock()
			delete(a.roster.hooks, pid)
			a.roster.mu.Unlock()
			mu.Lock()
			defer mu.Unlock()
			reply(wire.HookResult{Code: family.ExitCode(status), Output: string(output)})
		},
	})
	if err != nil {
		reply(cannotRun("/bin/sh", err))
	}
	go both.follow(func() {}, keep)
}
