package local

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
)

// brood is a worker with a child, and a grandchild that has left its parent,
// its session and its environment, ignores SIGTERM and keeps stdout open.
const brood = `
sleep 601 &
(env -i setsid sh -c 'trap "" TERM HUP; exec sleep 602' &)
await leave
exit "${CODE:-0}"`

const broods = 4

func startBroods(h *harness.Harness, flags ...string) (*harness.Process, *snapshot.Run) {
	run := h.Start(slices.Concat([]string{"run", "-n", fmt.Sprint(broods), "--grace", "300ms"}, flags, []string{h.Script("brood", brood)})...)
	h.Eventually(func() error {
		if children, strays := h.PIDs("601"), h.PIDs("602"); len(children) != broods || len(strays) != broods {
			return fmt.Errorf("children %v, strays %v", children, strays)
		}
		return nil
	})
	return run, h.AwaitRunning("")
}

func TestNothingIsLeftWhenRanktopReturns(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		env   []string
		event func(*harness.Harness, *harness.Process, *snapshot.Run)
		code  int
		says  string
	}{
		"workers exit 0": {code: 0, says: "succeeded", event: func(h *harness.Harness, _ *harness.Process, _ *snapshot.Run) { h.Touch("leave") }},
		"workers exit 1": {env: []string{"CODE=1"}, code: 1, says: "exited with code 1", event: func(h *harness.Harness, _ *harness.Process, _ *snapshot.Run) { h.Touch("leave") }},
		"Ctrl-C":         {code: interrupted, says: "stopped", event: func(_ *harness.Harness, p *harness.Process, _ *snapshot.Run) { p.Signal(syscall.SIGINT) }},
		"SIGTERM":        {code: terminated, says: "stopped", event: func(_ *harness.Harness, p *harness.Process, _ *snapshot.Run) { p.Signal(syscall.SIGTERM) }},
		"stop":           {code: interrupted, says: "stopped", event: func(h *harness.Harness, _ *harness.Process, _ *snapshot.Run) { h.OK("stop") }},
		"the keeper is killed": {code: ownFault, says: "keeper", event: func(h *harness.Harness, _ *harness.Process, _ *snapshot.Run) {
			h.Kill(syscall.SIGKILL, h.PIDs("__keeper")...)
		}},
		"the agent is killed": {code: ownFault, says: "agent", event: func(h *harness.Harness, _ *harness.Process, run *snapshot.Run) {
			h.Kill(syscall.SIGKILL, run.Hosts[0].AgentPID)
		}},
		"a frozen worker is stopped": {code: interrupted, says: "stopped", event: func(h *harness.Harness, p *harness.Process, run *snapshot.Run) {
			h.Kill(syscall.SIGSTOP, run.Workers[1].PID)
			p.Signal(syscall.SIGINT)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			h := parallel(t)
			h.Env = c.env
			process, run := startBroods(h)
			c.event(h, process, run)
			process.Wait().Exits(c.code).Says(c.says)
			assert.Empty(t, h.Processes())
			assert.Equal(t, c.code, *h.Status("").ExitCode)
		})
	}
}

// killTogether lets none of the processes see another die.
func killTogether(h *harness.Harness, pids ...int) {
	h.Kill(syscall.SIGSTOP, pids...)
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL) // the kernel ends some with their parent
	}
}

// awaitSurvey waits until the agent has looked at its workers' descendants, which is how
// it comes to know those that have shed every mark.
func awaitSurvey(h *harness.Harness) {
	h.Await("", func(run *snapshot.Run) bool {
		return harness.AllRunning(run) && !slices.ContainsFunc(run.Workers, func(w snapshot.Worker) bool { return w.Memory == 0 })
	})
}

func TestKeeperAndAgentAreKilledTogether(t *testing.T) {
	h := parallel(t)
	mountTmpfs(t, h, "/tmp", "8m") // or another test's run would clean up
	process, run := startBroods(h)
	awaitSurvey(h)
	killTogether(h, append(h.PIDs("__keeper"), run.Hosts[0].AgentPID)...)
	process.Wait().Exits(ownFault)
	assert.Empty(t, h.Processes())
}

func TestStopReturnsWhenADetachedRunsWorkersAreGone(t *testing.T) {
	h := parallel(t)
	_, run := startBroods(h, "--detach")
	h.OK("stop")
	for _, p := range h.Processes() {
		assert.Equal(t, run.PID, p.PID, "%v is left", p.Args) // only the supervisor's own exit may be outstanding
	}
}

func TestTheSupervisorIsKilled(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--plain", "--detach"} {
		t.Run(mode, func(t *testing.T) {
			h := parallel(t)
			_, run := startBroods(h, mode)
			h.Kill(syscall.SIGKILL, run.PID)
			h.AwaitClean()
			assert.Equal(t, snapshot.RunLost, h.Status("").State)
			h.Run("wait").Exits(ownFault).Says("lost")
		})
	}
}

func TestAllThreeAreKilled(t *testing.T) {
	t.Parallel()
	for _, remedy := range []string{"clean", "stop", "run true"} {
		t.Run(remedy, func(t *testing.T) {
			h := parallel(t)
			mountTmpfs(t, h, "/tmp", "8m") // or another test's run would clean up
			process, run := startBroods(h)
			awaitSurvey(h)
			killTogether(h, append(h.PIDs("__keeper"), run.Hosts[0].AgentPID, run.PID)...)
			process.Wait()
			require.Len(t, h.PIDs("602"), broods, "nobody is left to end the strays")
			h.OK(strings.Fields(remedy)...)
			assert.Empty(t, h.Processes())
		})
	}
}

func TestStoppingOneOfTwoEqualRunsSparesTheOther(t *testing.T) {
	h := parallel(t)
	script := h.Script("worker", "await leave")
	first, second := h.Start("run", "--name", "first", "-n", "2", script), h.Start("run", "--name", "second", "-n", "2", script)
	h.AwaitRunning("first")
	h.AwaitRunning("second")
	h.Run("stop").Exits(ownFault).Says("2 runs are live", "first", "second")
	h.OK("stop", "first")
	h.OK("clean")
	first.Wait().Exits(interrupted)
	h.Touch("leave")
	second.Wait().Exits(0)
}

func TestARestartLeavesNothingOfTheEarlierAttempt(t *testing.T) {
	h := parallel(t)
	process, _ := startBroods(h)
	earlier := append(h.PIDs("601"), h.PIDs("602")...)
	h.OK("restart")
	h.Await("", runningAttempt(2))
	for _, p := range h.Processes() {
		assert.NotContains(t, earlier, p.PID)
	}
	h.Touch("leave")
	process.Wait().Exits(0)
}
