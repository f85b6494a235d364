package local

import (
	"fmt"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/harness"
	"ranktop/testdata/need"
)

// modelOf returns the hash that each of n ranks has printed. Under ranktop, each has the rank of its prefix.
func modelOf(t *testing.T, result harness.Result, n int) string {
	t.Helper()
	found := regexp.MustCompile(`(?m)^(?:\[(\d+)\] )?model (\w+) rank (\d+) of (\d+)$`).FindAllStringSubmatch(result.Stdout, -1)
	require.Len(t, found, n, "%s", result)
	for _, line := range found {
		require.Equal(t, found[0][2], line[2], "the ranks agree")
		require.Equal(t, strconv.Itoa(n), line[4])
		if line[1] != "" {
			require.Equal(t, line[1], line[3], "the rank shown is the rank that the worker has")
		}
	}
	return found[0][2]
}

func reference(t *testing.T, h *harness.Harness, n int, launcher string, args ...string) string {
	t.Helper()
	return modelOf(t, h.Launch(h.Program(launcher, args...)).Wait().Exits(0), n)
}

// assertCalm checks that a healthy job was followed to its last step, and raised no alarm.
func assertCalm(t *testing.T, h *harness.Harness, protocol string) {
	t.Helper()
	run := h.Status("")
	assert.Nil(t, run.Verdict)
	assert.Equal(t, protocol, run.Tracker.Protocol)
	for _, w := range run.Workers {
		assert.True(t, w.Joined, "rank %d", w.Rank)
		require.NotNil(t, w.Step, "rank %d", w.Rank)
		assert.EqualValues(t, 20, *w.Step, "rank %d", w.Rank)
	}
	for _, event := range run.Events {
		assert.Contains(t, []string{"detail", "info"}, string(event.Level), event.Text)
	}
}

func TestXGBoostGivesTheModelOfItsOwnTracker(t *testing.T) {
	t.Parallel()
	for environment, protocol := range map[string]string{"xgb14": "rabit", "xgb17": "rabit", "xgb20": "rabit", "xgb21": "xgboost", "ml": "xgboost"} {
		t.Run(environment, func(t *testing.T) {
			h := parallel(t)
			python := withPython(t, h, environment)
			own := reference(t, h, 3, python, realJob("stock_xgb_launch.py"), "3")
			assert.Equal(t, own, modelOf(t, h.OK("run", "-n", "3", python, realJob("xgb_worker.py")), 3))
			assertCalm(t, h, protocol)
		})
	}
}

func TestTwelveXGBoostWorkersHaveTheRanksShown(t *testing.T) {
	t.Parallel()
	for _, environment := range []string{"xgb14", "xgb21"} {
		t.Run(environment, func(t *testing.T) {
			h := parallel(t)
			modelOf(t, h.OK("run", "-n", "12", "--env", "STEPS=1", withPython(t, h, environment), realJob("xgb_worker.py")), 12)
		})
	}
}

func TestMPICHGivesTheModelOfItsOwnLauncher(t *testing.T) {
	h := parallel(t)
	worker := mpiWorker(t, h)
	own := reference(t, h, 2, need.Program(t, "mpiexec.hydra"), "-n", "2", worker)
	assert.Equal(t, own, modelOf(t, h.OK("run", "-n", "12", "--framework", "mpi", worker), 12))
	assertCalm(t, h, "pmi")
}

func TestPyTorchGivesTheModelOfTorchrun(t *testing.T) {
	h := parallel(t)
	own := reference(t, h, 2, withPython(t, h, "ml"), "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", realJob("torch_ddp_worker.py"))

	t.Run("through the tracker", func(t *testing.T) {
		h := parallel(t)
		assert.Equal(t, own, modelOf(t, h.OK("run", "-n", "2", withPython(t, h, "ml"), realJob("torch_ddp_worker.py")), 2))
		assertCalm(t, h, "torch")
	})
	t.Run("with rank 0 as the store", func(t *testing.T) {
		h := parallel(t)
		assert.Equal(t, own, modelOf(t, h.OK("run", "-n", "2", "--framework", "none", withPython(t, h, "ml"), realJob("torch_ddp_worker.py")), 2))
		assert.Nil(t, h.Status("").Tracker)
	})
	t.Run("after a rank is killed", func(t *testing.T) {
		h := parallel(t)
		process := h.Start("run", "-n", "2", "--max-restarts", "1", "--env", "CHECKPOINT=model.pt", withPython(t, h, "ml"), h.Write("train.py", `
import os, time, torch_ddp_worker as worker
def say(line, say=worker.say):
    say(line)
    if line.startswith("rank 1 step 10/") and os.environ["RANKTOP_ATTEMPT"] == "1":
        time.sleep(600)
worker.say = say
worker.main()
os._exit(0)
`))
		process.AwaitOutput("rank 0 step 10/")
		process.AwaitOutput("rank 1 step 10/")
		running := h.AwaitRunning("")
		h.Run("restart", "--rank", "1").Exits(ownFault).Says("restart the whole job")
		h.Kill(syscall.SIGKILL, running.Workers[1].PID)
		result := process.Wait().Exits(0).Says(fmt.Sprintf("rank 1 (%s) died of SIGKILL", running.Hosts[0].Name))
		assert.Contains(t, result.Stdout, "resumed after step 10")
		assert.Equal(t, own, modelOf(t, result, 2))
	})
}

func TestXGBoostWorkersThatTrainAloneFailTheRun(t *testing.T) {
	h := parallel(t)
	python := withPython(t, h, "xgb21")
	script := h.Write("train.py", "import numpy, xgboost\nxgboost.train({}, xgboost.DMatrix(numpy.eye(4), label=numpy.arange(4)), 2)\n")
	h.Run("run", "-n", "2", python, script).Exits(1).Says("each ran XGBoost alone", "xgboost.collective.init(", "--framework none")
	h.OK("run", "-n", "2", "--framework", "none", python, script)
}

func TestMPIWorkersThatRunAloneFailTheRun(t *testing.T) {
	h := parallel(t)
	h.Run("run", "-n", "2", mpiWorker(t, h)).Exits(1).Says("each ran MPI alone", "--framework mpi")
}

func TestTheDemoTrainsTheSameModelThroughAKilledWorker(t *testing.T) {
	h := parallel(t)
	h.OK("demo", "--iterations", "30", "--pace", "0", "--model", "calm")
	assert.Equal(t, "rabit", h.Status("").Tracker.Protocol)
	process := h.Start("demo", "--name", "shaken", "--iterations", "30", "--model", "shaken")
	process.AwaitOutput("[2] ")
	h.Kill(syscall.SIGKILL, h.AwaitRunning("shaken").Workers[2].PID)
	process.Wait().Exits(0).Says("rank 2", "restarting it")
	require.NotEmpty(t, h.Read("calm"))
	assert.Equal(t, h.Read("calm"), h.Read("shaken"))
}
