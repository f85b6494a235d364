package local

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/need"
)

func TestRestartsEndWithTheirBudget(t *testing.T) {
	h := parallel(t)
	result := h.Run("run", "-n", "2", "--max-restarts", "2", h.Script("worker",
		`[ $RANK = 0 ] && await never; echo "attempt $RANKTOP_ATTEMPT, count $TORCHELASTIC_RESTART_COUNT"; exit 5`))
	result.Exits(5).Says("restart 1 of 2", "restart 2 of 2", "in attempt 3")
	assert.Equal(t, "[1] attempt 1, count 0\n[1] attempt 2, count 1\n[1] attempt 3, count 2\n", result.Stdout)
}

func TestOneWorkerIsRestartedAlone(t *testing.T) {
	h := parallel(t)
	process := h.Start("run", "-n", "2", "--restart", "worker", "--max-restarts", "1", h.Script("worker", "await leave"))
	before := h.AwaitRunning("")
	rank1In := func(attempt int) *snapshot.Run {
		return h.Await("", func(run *snapshot.Run) bool { return harness.AllRunning(run) && run.Workers[1].Attempt == attempt })
	}
	h.OK("restart", "--rank", "1")
	h.Kill(syscall.SIGKILL, rank1In(2).Workers[1].PID)
	after := rank1In(3)
	assert.Equal(t, before.Workers[0].PID, after.Workers[0].PID)
	assert.Equal(t, 1, after.Restarts, "the restart that was asked for is free")
	h.Kill(syscall.SIGKILL, after.Workers[1].PID)
	process.Wait().Exits(137)
}

func TestARestartThatIsAskedForCostsNothing(t *testing.T) {
	h := parallel(t)
	process := h.Start("run", "-n", "2", h.Script("worker", "await leave"))
	h.AwaitRunning("")
	h.OK("restart")
	assert.Zero(t, h.Await("", runningAttempt(2)).Restarts)
	h.Touch("leave")
	process.Wait().Exits(0)
}

func TestTwentyRestartsMeetNoPortInUse(t *testing.T) {
	h := parallel(t)
	// Neither end sets SO_REUSEADDR, and the server closes first, so its port lingers.
	result := h.OK("run", "--max-restarts", "20", need.Program(t, "python3"), "-S", h.Write("server.py", `
import os, socket
server = socket.socket()
server.bind(("127.0.0.1", int(os.environ["RANKTOP_PORT"])))
server.listen()
client = socket.create_connection(server.getsockname())
server.accept()[0].close()
socket.create_connection((os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))).close()
print("bound")
os._exit(0 if os.environ["RANKTOP_ATTEMPT"] == "21" else 3)
`))
	assert.Equal(t, 21, strings.Count(result.Stdout, "bound"), "%s", result)
}

func TestAnEndedRunStartsAgainAsItWas(t *testing.T) {
	h := parallel(t)
	script := h.Script("sub/worker", `echo "$RANKTOP_ATTEMPT $1 $(basename "$PWD") $RATE"; [ -e fixed ]`)
	h.Env = []string{"RATE=0.1"}
	h.Run("run", "--name", "job", "--workdir", "sub", "--env", "RATE", script, "a b").Exits(1)
	h.Touch("sub/fixed")
	h.OK("restart", "job").Says("started again")
	h.OK("wait", "job")
	run := h.Status("job")
	assert.Equal(t, 2, run.Attempt)
	assert.Nil(t, run.Verdict)
	assert.Equal(t, "1 a b sub 0.1\n2 a b sub 0.1\n", h.OK("logs", "--rank", "0").Stdout)
}

func TestALostRunStartsAgainOnlyOnceItsWorkersAreGone(t *testing.T) {
	h := parallel(t)
	// flock fails if the first attempt's worker still lives.
	script := h.Script("worker", `trap "" TERM; exec 9>lock; flock -n 9 || exit 9; touch locked$RANKTOP_ATTEMPT; await leave`)
	process := h.Start("run", "--grace", "1s", script)
	h.AwaitFile("locked1")
	h.AwaitRunning("")
	process.Signal(syscall.SIGKILL)
	h.Await("", func(run *snapshot.Run) bool { return run.State == snapshot.RunLost })
	h.OK("restart")
	run := h.Await("", func(run *snapshot.Run) bool { return run.Attempt == 2 && (run.State.Over() || harness.AllRunning(run)) })
	require.False(t, run.State.Over(), harness.Describe(run))
	h.Touch("leave")
	h.OK("wait")
}
