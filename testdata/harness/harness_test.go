package harness

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAProcessWithoutEnvironmentOrParentIsFound(t *testing.T) {
	h := New(t)
	h.Launch(h.Program("sh", "-c", "env -i setsid sleep 600 >/dev/null 2>&1 &")).Wait().Exits(0)
	h.Eventually(func() error {
		if live := h.Processes(); len(live) != 1 || len(live[0].Args) != 2 {
			return fmt.Errorf("found %v", live)
		}
		return nil
	})
	require.Empty(t, New(t).Processes(), "it is not another test's")
	h.Kill(syscall.SIGKILL, h.PIDs("sleep")...)
	h.AwaitClean()
}

func TestARunIsWatchedAndStopped(t *testing.T) {
	h := New(t)
	run := h.Start("run", "-n", "2", "sleep", "600")
	require.Len(t, h.AwaitRunning("").Workers, 2)
	h.OK("stop")
	run.Wait().Exits(130)
}
