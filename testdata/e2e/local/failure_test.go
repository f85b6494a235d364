package local

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/need"
)

// assertBadShard checks that the end of the output tells all about rank 1's exception.
func assertBadShard(t *testing.T, h *harness.Harness, result harness.Result, line int) {
	t.Helper()
	run := h.Status("")
	require.Equal(t, []int{1}, culprits(run), "%s", result)
	for _, text := range []string{"rank 1", run.Hosts[0].Name, "ValueError: bad shard 17", run.Verdict.Log} {
		assert.Contains(t, lastLines(result.Stderr, 15), text)
	}
	log, err := os.ReadFile(run.Verdict.Log)
	require.NoError(t, err)
	assert.Contains(t, string(log), "bad shard 17")
	assert.Equal(t, h.Path("train.py"), run.Verdict.Culprits[0].File)
	assert.Equal(t, line, run.Verdict.Culprits[0].Line)
	assert.Equal(t, []snapshot.WorkerState{snapshot.Killed, snapshot.Failed}, states(run))
}

func TestTheLastLinesNameTheExceptionThatCameFirst(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		wayOut string
		code   int
	}{
		"the culprit exits":           {"pass", 1},
		"the victim exits first":      {"open('raised', 'w'); time.sleep(600)", 1},
		"the culprit aborts":          {"os.abort()", 128 + int(syscall.SIGABRT)},
		"the culprit prints far more": {"print('cleaning up\\n' * 50, file=sys.stderr)", 1},
	} {
		t.Run(name, func(t *testing.T) {
			h := parallel(t)
			need.Program(t, "python3")
			result := h.Run("run", "-n", "2", h.Write("train.py", `import atexit, os, resource, sys, time
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def way_out():
    `+c.wayOut+`
if os.environ["RANK"] == "1":
    atexit.register(way_out)
    raise ValueError("bad shard 17")
while not os.path.exists("raised"):
    time.sleep(0.02)
raise RuntimeError("Connection closed by peer [127.0.0.1]:40001")
`)).Exits(c.code)
			assertBadShard(t, h, result, 7)
		})
	}
}

func TestARealPyTorchExceptionIsNotBuriedByItsPeer(t *testing.T) {
	h := parallel(t)
	result := h.Run("run", "-n", "2", withPython(t, h, "ml"), h.Write("train.py", `import torch, torch.distributed as dist
dist.init_process_group("gloo")
dist.barrier()
if dist.get_rank() == 1:
    raise ValueError("bad shard 17")
dist.all_reduce(torch.ones(1))
`))
	assert.Contains(t, []int{1, 128 + int(syscall.SIGABRT)}, result.Code, "gloo may abort on the way out")
	assertBadShard(t, h, result, 5)
}

func TestAKilledRankIsReportedWithoutGuessing(t *testing.T) {
	h := parallel(t)
	run := h.Start("run", "-n", "2", "sleep", "600")
	awaitSurvey(h)
	h.Kill(syscall.SIGKILL, h.AwaitRunning("").Workers[1].PID)
	result := run.Wait().Exits(137).Says("rank 1", "SIGKILL", "ranktop did not send that signal", "its last memory reading was")
	assert.NotContains(t, result.Stderr, "want of memory")
	assert.Equal(t, snapshot.Crash, h.Status("").Verdict.Kind)
}

func TestTheOthersAreKilledAndNotFailed(t *testing.T) {
	h := parallel(t)
	h.Run("run", "-n", "3", h.Script("worker", `
trap 'exit 9' TERM
touch ready$RANK
[ $RANK != 1 ] || { await ready0; await ready2; exit 7; }
await never`)).Exits(7).Says("rank 1", "exited with code 7", "1 failed, 2 killed")
	run := h.Status("")
	assert.Equal(t, []snapshot.WorkerState{snapshot.Killed, snapshot.Failed, snapshot.Killed}, states(run))
	assert.Equal(t, 7, *run.Workers[1].ExitCode)
	assert.FileExists(t, run.Verdict.Log)
	h.Run("wait").Exits(7).Says("rank 1")
}

func TestRankZeroMayWorkOnAfterTheOthersHaveFinished(t *testing.T) {
	h := parallel(t)
	run := h.Start("run", "-n", "3", "--framework", "mpi", h.Script("worker", mpiWorker(t, h)+"\n[ $RANK != 0 ] || await saved"))
	assert.Nil(t, h.Await("", func(run *snapshot.Run) bool { return run.Count(snapshot.Finished) == 2 }).Verdict)
	h.Touch("saved")
	run.Wait().Exits(0)
}
