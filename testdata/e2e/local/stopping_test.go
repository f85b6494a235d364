package local

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
)

// checkpointer takes until the file "saved" exists to leave. It and its loader record each SIGTERM.
const checkpointer = `
sh -c 'trap "echo loader >>signals$RANK; exit" TERM; touch loading$RANK; while :; do sleep 0.05; done' &
trap 'echo worker >>signals$RANK; stopping=yes' TERM
await loading$RANK
touch ready$RANK
until [ "$stopping" ]; do sleep 0.05; done
touch stopping$RANK
await saved
echo saved >>signals$RANK`

func startCheckpointers(h *harness.Harness, grace string) *harness.Process {
	run := h.Start("run", "-n", "2", "--grace", grace, h.Script("worker", checkpointer))
	h.AwaitFile("ready0", "ready1")
	return run
}

func TestAWorkerGetsOneSigtermAndItsLoadersTheirsAfterIt(t *testing.T) {
	h := parallel(t)
	run := startCheckpointers(h, "1h")
	run.Signal(syscall.SIGINT)
	h.AwaitFile("stopping0", "stopping1")
	stopping := h.Await("", func(run *snapshot.Run) bool { return run.State == snapshot.RunStopping })
	for _, w := range stopping.Workers {
		assert.Equal(t, snapshot.Stopping, w.State)
		require.NotNil(t, w.Deadline, "a countdown shows")
		assert.Equal(t, "grace", w.Deadline.Name)
	}
	h.Touch("saved")
	run.Wait().Exits(interrupted)
	assert.Equal(t, "worker\nsaved\nloader\n", h.Read("signals0"))
	assert.Equal(t, "worker\nsaved\nloader\n", h.Read("signals1"))
}

func TestCtrlCToTheWholeProcessGroupDoesNotReachWorkers(t *testing.T) {
	h := parallel(t)
	run := startCheckpointers(h, "1h")
	h.Touch("saved")
	require.NoError(t, syscall.Kill(-run.PID, syscall.SIGINT))
	run.Wait().Exits(interrupted)
	assert.Equal(t, "worker\nsaved\nloader\n", h.Read("signals0"))
}

func TestASecondStopKillsAtOnce(t *testing.T) {
	h := parallel(t)
	run := startCheckpointers(h, "1h")
	first := h.Start("stop")
	h.AwaitFile("stopping0", "stopping1")
	require.False(t, first.Ended(), "stop waits for the workers")
	h.OK("stop")
	first.Wait().Exits(0)
	run.Wait().Exits(interrupted)
	assert.Equal(t, "SIGKILL", *h.Status("").Workers[0].Signal)
}

func TestSigkillFollowsTheGrace(t *testing.T) {
	h := parallel(t)
	run := startCheckpointers(h, "200ms")
	run.Signal(syscall.SIGTERM)
	run.Wait().Exits(terminated).Says("the grace of 200ms is over; killing ranks 0-1")
	assert.Equal(t, []snapshot.WorkerState{snapshot.Killed, snapshot.Killed}, states(h.Status("")))
}

func TestWorkersGetTheirGraceWhenTheSupervisorIsKilled(t *testing.T) {
	h := parallel(t)
	run := startCheckpointers(h, "1h")
	run.Signal(syscall.SIGKILL)
	h.AwaitFile("stopping0", "stopping1")
	h.Touch("saved")
	h.AwaitClean()
	assert.Equal(t, "worker\nsaved\nloader\n", h.Read("signals0"))
}

func TestSignalsReachEachRankOnceAndTheJobGoesOn(t *testing.T) {
	h := parallel(t)
	run := h.Start("run", "-n", "2", h.Script("worker", `
for signal in USR1 USR2 HUP; do trap "echo $signal >>got$RANK" $signal; done
touch ready$RANK
await leave`))
	h.AwaitFile("ready0", "ready1")
	h.AwaitRunning("")
	awaitSignals := func(rank0, rank1 string) {
		h.Eventually(func() error {
			if h.Read("got0") != rank0 || h.Read("got1") != rank1 {
				return fmt.Errorf("the ranks got %q and %q", h.Read("got0"), h.Read("got1"))
			}
			return nil
		})
	}
	run.Signal(syscall.SIGUSR1)
	awaitSignals("USR1\n", "USR1\n")
	run.Signal(syscall.SIGUSR2)
	awaitSignals("USR1\nUSR2\n", "USR1\nUSR2\n")
	h.OK("signal", "hup", "--rank", "1")
	awaitSignals("USR1\nUSR2\n", "USR1\nUSR2\nHUP\n")
	h.Touch("leave")
	run.Wait().Exits(0)
}

// A scheduler sends its early warning to every process of the job, ranktop's own among them.
func TestKeeperAndAgentSurviveAnEarlyWarning(t *testing.T) {
	h := parallel(t)
	run := h.Start("run", h.Script("worker", `trap "" USR1 USR2; touch ready; await leave`))
	h.AwaitFile("ready")
	own := append(h.PIDs("__keeper"), h.AwaitRunning("").Hosts[0].AgentPID)
	h.Kill(syscall.SIGUSR1, own...)
	h.Kill(syscall.SIGUSR2, own...)
	h.OK("status")
	h.Touch("leave")
	run.Wait().Exits(0)
}

func TestWorkersInheritNoSignalMaskOrDescriptorOfRanktops(t *testing.T) {
	t.Parallel()
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			h := parallel(t)
			for _, command := range [][]string{{"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"}, {"ls", "/proc/self/fd"}} {
				byHand := h.Launch(h.Program(command[0], command[1:]...)).Wait().Exits(0).Stdout
				h.OK(append([]string{"run", mode}, command...)...)
				launched := h.OK("logs", "-f", "--rank", "0").Stdout
				require.NotEmpty(t, launched)
				assert.Subset(t, append(strings.Fields(byHand), "0000000000000000"), strings.Fields(launched))
			}
		})
	}
}
