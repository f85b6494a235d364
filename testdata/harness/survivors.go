package harness

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

// Live is a process of the test.
type Live struct {
	PID  int
	Args []string
}

// Processes lists the live processes that have the harness's folder in their
// environment or as their working folder. On a lab's host those are the workers
// and their descendants; lab.Lab.Pids has the rest.
func (h *Harness) Processes() []Live {
	h.t.Helper()
	all, err := procfs.AllProcs()
	require.NoError(h.t, err)
	ours := func(text string) bool { return strings.Contains(text, h.root+"/") }
	var live []Live
	for _, p := range all {
		cwd, _ := p.Cwd() // a zombie has neither
		environ, _ := p.Environ()
		if p.PID != os.Getpid() && (ours(cwd) || slices.ContainsFunc(environ, ours)) {
			args, _ := p.CmdLine()
			live = append(live, Live{p.PID, args})
		}
	}
	return live
}

// PIDs lists those of Processes that have this argument, such as "__keeper".
func (h *Harness) PIDs(argument string) []int {
	h.t.Helper()
	var pids []int
	for _, p := range h.Processes() {
		if slices.Contains(p.Args, argument) {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

// Kill signals processes that the test has started. They must exist.
func (h *Harness) Kill(signal syscall.Signal, pids ...int) {
	h.t.Helper()
	require.NotEmpty(h.t, pids)
	for _, pid := range pids {
		require.Greater(h.t, pid, 1, "that would signal a group")
		require.NoError(h.t, syscall.Kill(pid, signal), "process %d", pid)
	}
}

// AwaitClean waits until no process of the test is left.
func (h *Harness) AwaitClean() {
	h.t.Helper()
	h.Eventually(h.clean)
}

func (h *Harness) clean() error {
	if live := h.Processes(); len(live) > 0 {
		return fmt.Errorf("processes survive: %v", live)
	}
	return nil
}

// exitPatience is how long processes that are on their way out may take.
const exitPatience = time.Minute

func (h *Harness) endSurvivors() {
	if !h.t.Failed() {
		err := poll(exitPatience, h.clean)
		if err == nil {
			return
		}
		h.t.Error(err)
	}
	_ = poll(exitPatience, func() error {
		for _, p := range h.Processes() {
			_ = syscall.Kill(p.PID, syscall.SIGKILL) // it may have ended
		}
		return h.clean()
	})
}
