// Package hangs tests verdicts, the console and GPUs through the real binary.
package hangs

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/need"
)

// ring starts three ranks of ring.py, of which rank 1 meets the fault.
func ring(t *testing.T, fault string, flags ...string) (*harness.Harness, *harness.Process) {
	t.Parallel()
	python, h := need.Python(t, "py312"), harness.New(t)
	require.NoError(t, syscall.Mkfifo(h.Path("go.fifo"), 0o600))
	args := slices.Concat([]string{"run", "-n", "3", "--framework", "none", "--env", "CULPRIT=1"}, flags, []string{python, ringPath(), fault})
	return h, h.Start(args...)
}

func ringPath() string { return need.Testdata("e2e", "hangs", "testdata", "ring.py") }

func lineOf(t *testing.T, mark string) int {
	text, err := os.ReadFile(ringPath())
	require.NoError(t, err)
	before, _, found := strings.Cut(string(text), "# "+mark)
	require.True(t, found)
	return 1 + strings.Count(before, "\n")
}

// awaitVerdict passes over the notes that a slow start can earn.
func awaitVerdict(h *harness.Harness, kind snapshot.Kind) *snapshot.Run {
	return h.Await("", func(run *snapshot.Run) bool {
		v := run.Verdict
		return v != nil && v.Kind == kind && (kind != snapshot.Stall || strings.Contains(v.Summary, "in reads_slowly"))
	})
}

func culpritOf(t *testing.T, run *snapshot.Run) snapshot.Culprit {
	require.Len(t, run.Verdict.Culprits, 1, harness.Describe(run))
	return run.Verdict.Culprits[0]
}

func TestTheAbsentRankIsNamedWithItsLineAndStack(t *testing.T) {
	h, job := ring(t, "sleeps")
	run := awaitVerdict(h, snapshot.Hang)
	culprit := culpritOf(t, run)
	require.Equal(t, []any{1, ringPath(), lineOf(t, "ASLEEP")}, []any{culprit.Rank, culprit.File, culprit.Line})
	require.Contains(t, run.Verdict.Summary, "ranks 0,2 wait for it in all_reduce")
	job.AwaitOutput("ranktop: hang  rank 1 ")

	why := h.OK("why").Stdout
	odd, rest := strings.Index(why, "─ rank 1"), strings.Index(why, "─ ranks 0,2")
	require.True(t, 0 < odd && odd < rest, why)
	require.Contains(t, why, "time.sleep(3600)")
	require.Equal(t, snapshot.RunRunning, h.Status("").State, "by default a hang ends nothing")
	h.OK("stop")
	job.Wait().Exits(130)
}

func TestAVerdictClearsWhenTheJobMoves(t *testing.T) {
	h, job := ring(t, "waits_for_go", "--on-verdict", `touch "told-$RANKTOP_VERDICT_KIND"`)
	require.Equal(t, lineOf(t, "GATE"), culpritOf(t, awaitVerdict(h, snapshot.Hang)).Line)
	h.AwaitFile("told-hang")
	require.NoError(t, os.WriteFile(h.Path("go.fifo"), nil, 0))
	job.Wait().Exits(0)
	require.Nil(t, h.Status("").Verdict)
}

func TestWorkIsOnlyANoteEvenUnderAHangLimit(t *testing.T) {
	for _, fault := range []string{"reads_slowly", "recovers"} {
		t.Run(fault, func(t *testing.T) {
			h, job := ring(t, fault, "--on-hang", "stop", "--hang-timeout", "0")
			require.Equal(t, 1, culpritOf(t, awaitVerdict(h, snapshot.Stall)).Rank)
			h.Touch("enough")
			job.Wait().Exits(0)
		})
	}
}

func TestAStoppedRankIsNamedAndNotKilled(t *testing.T) {
	h, job := ring(t, "stops")
	run := awaitVerdict(h, snapshot.Hang)
	require.Equal(t, 1, culpritOf(t, run).Rank)
	require.Contains(t, run.Worker(1).Note, "stopped")
	h.OK("signal", "CONT", "--rank", "1")
	job.Wait().Exits(0)
}

func TestOnHangStopSavesTheStacksFirst(t *testing.T) {
	h, job := ring(t, "sleeps", "--on-hang", "stop", "--hang-timeout", "1s")
	job.Wait().Exits(124).Says("hang  rank 1", fmt.Sprintf("ring.py:%d", lineOf(t, "ASLEEP")))
	require.Contains(t, h.OK("why").Stdout, "─ ranks 0,2")
	require.Equal(t, snapshot.Failed, h.Status("").Worker(1).State)
}

func TestOnHangRestart(t *testing.T) {
	h, job := ring(t, "sleeps", "--on-hang", "restart", "--hang-timeout", "1s")
	job.Wait().Exits(0).Says("restarting the job")
	require.Equal(t, 2, h.Status("").Attempt)
}

func TestARankThatRaisedAndNeverExits(t *testing.T) {
	h, job := ring(t, "raises")
	run := h.Await("", func(run *snapshot.Run) bool {
		return len(run.Workers) > 1 && strings.Contains(run.Worker(1).Note, "raised, still running")
	})
	require.Contains(t, run.Verdict.Summary, "ValueError: bad shard 17")
	require.Equal(t, lineOf(t, "RAISE"), culpritOf(t, run).Line)
	h.OK("stop")
	job.Wait().Exits(130)
}

func TestSurvivorsStacksAreKeptAfterACrash(t *testing.T) {
	h, job := ring(t, "sleeps")
	awaitVerdict(h, snapshot.Hang)
	h.OK("signal", "KILL", "--rank", "1")
	job.Wait().Exits(137).Says("`ranktop signal` sent that signal")
	require.Contains(t, h.OK("why").Stdout, "all_reduce")
}

func TestADebuggerInOneRank(t *testing.T) {
	for _, mode := range []string{"--plain", "--detach"} { // pipes, and terminals
		t.Run(mode, func(t *testing.T) {
			h, job := ring(t, "debugs", mode, "--step-timeout", "1h", "--on-step-timeout", "kill")
			run := awaitVerdict(h, snapshot.Input)
			require.Equal(t, "waiting for input", run.Worker(1).Note)
			require.Nil(t, run.Worker(0).Deadline, "timeouts pause")

			console := h.Command("console")
			console.Stdin = strings.NewReader("p secret_number + 1\nc\n")
			require.Contains(t, h.Launch(console).Wait().Exits(0).Stdout, "4712")
			job.Wait().Exits(0)
			h.OK("wait")
			require.NotContains(t, h.OK("logs", "--rank", "0").Stdout, "secret_number")
		})
	}
}

func TestStandardInputGoesOnlyToAWorkerThatReads(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Write("lines", strings.Repeat("a\x03\r\n", 100_000))
	printed := h.Launch(h.Program("sh", "-c", `{ ranktop run true && ranktop run -n 2 wc -c; } <lines`)).Wait().Exits(0).Stdout
	require.Regexp(t, `^\[.\] 400000\n\[.\] 0\n$|^\[.\] 0\n\[.\] 400000\n$`, printed)
}

const leavesEarly = `import os, time
import torch, torch.distributed as dist
dist.init_process_group("gloo")
if dist.get_rank() == 1:
    while not os.path.exists("joined"):
        time.sleep(0.01)
    os._exit(0)
open("joined", "w").close()
dist.all_reduce(torch.ones(1))
`

func TestARankThatLeavesEarlyWithCode0IsNamed(t *testing.T) {
	t.Parallel()
	python, h := need.Python(t, "ml"), harness.New(t)
	h.Run("run", "-n", "2", python, h.Write("train.py", leavesEarly)).Exits(1).Says("crash  rank 1", "exited with code 0", "rank 0 lost its peer")
}

func TestAJobOfAnotherLauncher(t *testing.T) {
	t.Parallel()
	torchrun, h := need.InEnvironment(t, "ml", "torchrun"), harness.New(t)
	script := h.Write("train.py", `import time, torch, torch.distributed as dist
dist.init_process_group("gloo")
open(f"joined{dist.get_rank()}", "w").close()
if dist.get_rank() == 1:
    time.sleep(3600)
dist.all_reduce(torch.ones(1))
`)
	job := h.Launch(h.Program(torchrun, "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2", script))
	h.AwaitFile("joined0", "joined1")
	var run snapshot.Run
	h.Eventually(func() error {
		require.NoError(t, json.Unmarshal([]byte(h.OK("why", "--json", "--pid", strconv.Itoa(job.PID)).Stdout), &run))
		if run.Verdict == nil || run.Verdict.Kind != snapshot.Hang {
			return fmt.Errorf("the verdict is %+v", run.Verdict)
		}
		return nil
	})
	culprit := culpritOf(t, &run)
	require.Equal(t, []int{1, 5}, []int{culprit.Rank, culprit.Line})
	job.Signal(syscall.SIGTERM)
	job.Wait()
	h.Run("why", "--pid", strconv.Itoa(job.PID)).Exits(125).Says("there is no process")
}
