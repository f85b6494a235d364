package hangs

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/need"
)

const trainer = `import signal, sys, time
signal.signal(signal.SIGUSR1, lambda *_: open("warned", "w").close())
signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.2), print("saved"), sys.exit()))
open("ready", "w").close()
time.sleep(600)
`

func TestATrainerBehindAWrapperGetsItsSignals(t *testing.T) {
	for _, mode := range []string{"--plain", "--detach"} { // pipes, and terminals
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			python, h := need.Python(t, "py312"), harness.New(t)
			job := h.Start("run", mode, "--grace", "1h", need.Program(t, "bash"), "-c", `"$0" "$1"; echo unreached`, python, h.Write("train.py", trainer))
			h.AwaitFile("ready")
			h.OK("signal", "USR1")
			h.AwaitFile("warned")
			h.OK("stop")
			job.Wait()
			require.Equal(t, "saved\n", h.OK("logs", "--rank", "0").Stdout)
		})
	}
}

func TestADoubtfulSuccessIsSaidToBe(t *testing.T) {
	t.Parallel()
	python, h := need.Python(t, "py312"), harness.New(t)
	h.OK("run", "sh", "-c", `"$0" -c 1/0 2>&1 | cat`, python).Says("exited with code 0, but its output ends in ZeroDivisionError")
	h.OK("run", "sh", "-c", "sleep 600 &").Says("exited with code 0, but left ")
}

func TestOtherLaunchersHabitsGetAPointer(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Write("train.py", "")
	h.Run("train.py", "--lr", "1").Exits(125).Says("`ranktop run train.py --lr 1`")
	h.Run("run", "--nproc_per_node=2", "train.py").Exits(125).Says("`ranktop torchrun`")
	h.Run("run", "-np", "2", "train.py").Exits(125).Says("write -n")
	h.Run("run", "LR=1", "python", "train.py").Exits(125).Says("--env LR=")
	h.Run("run", "job.toml").Exits(125).Says("-f job.toml")
}

func TestOutputThatHasArrivedOutlastsItsAgent(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Script("job", `head -c 1000000 /dev/zero | tr '\0' x | fold -w 999; echo; touch printed; exec sleep 600`)
	job := h.Launch(h.Program("sh", "-c", `ranktop run ./job | { until [ -e read ]; do sleep 0.05; done; wc -c; }`))
	h.AwaitFile("printed")
	agent := h.Await("", func(run *snapshot.Run) bool { return len(run.Workers) > 0 && run.Workers[0].LastLine != "" }).Hosts[0].AgentPID
	h.Eventually(func() error { // its writes include a little that is no output
		process, err := procfs.NewProc(agent)
		require.NoError(t, err)
		counters, err := process.IO()
		if err == nil && counters.WChar < 1_000_000 {
			return fmt.Errorf("the agent has passed on %d bytes", counters.WChar)
		}
		return err
	})
	h.Kill(syscall.SIGKILL, agent)
	h.Eventually(func() error {
		if len(h.PIDs("__keeper")) > 0 {
			return errors.New("the keeper lives")
		}
		return nil
	})
	h.Touch("read")
	job.Wait().Says("its agent was killed")
	require.Greater(t, len(h.OK("logs", "--rank", "0").Stdout), 900_000)
}
