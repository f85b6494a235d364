package agent

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"ranktop/procs/inspect"
	"ranktop/procs/wire"
)

func (a *agent) signal(s wire.Signal) {
	sig := unix.SignalNum(s.Name)
	for _, id := range s.IDs {
		w := a.roster.get(id)
		if w == nil {
			continue
		}
		// A scheduler's warning would only kill a wrapper script; it is meant for the trainer within.
		if sig == syscall.SIGUSR1 || sig == syscall.SIGUSR2 {
			if listeners := catchers(sig, a.roster.roots(w)...); len(listeners) > 0 {
				for _, process := range listeners {
					_ = process.Signal(sig) // it may just have exited
				}
				continue
			}
		}
		a.kin.Signal(sig, w.pid)
	}
}

// catchers returns the topmost processes that have a handler for the signal.
func catchers(sig syscall.Signal, pids ...int) (found []inspect.Process) {
	for _, pid := range pids {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, rest, _ := strings.Cut(string(status), "\nSigCgt:\t")
		hex, _, _ := strings.Cut(rest, "\n")
		caught, _ := strconv.ParseUint(hex, 16, 64)
		if process, alive := inspect.Find(pid); alive && caught>>(sig-1)&1 == 1 {
			found = append(found, process)
		} else {
			found = append(found, catchers(sig, inspect.Children(pid)...)...)
		}
	}
	return found
}
