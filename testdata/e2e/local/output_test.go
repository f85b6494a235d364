package local

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/need"
)

// modes are the flags under which workers have pipes and terminals.
var modes = map[string]string{"pipes": "--plain", "terminals": "--detach"}

func TestLogsHoldEveryByteOfEachStreamRankAndAttempt(t *testing.T) {
	t.Parallel()
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			h := parallel(t)
			random := rand.NewChaCha8([32]byte{})
			for _, stream := range []string{"stdout", "stderr"} {
				for _, worker := range []string{"1-0", "1-1", "2-0", "2-1"} {
					noise := make([]byte, 100_000)
					_, _ = random.Read(noise) // it cannot fail
					h.Write(worker+"."+stream, "a\nb\r\nc\rd\t\x00\x04\x1b[31m\xff"+string(noise)+"no newline")
				}
			}
			h.OK("run", mode, "-n", "2", "--max-restarts", "1", h.Script("worker", `
me=$RANKTOP_ATTEMPT-$RANK
cat $me.stdout; cat $me.stderr >&2; touch $me.done
await $RANKTOP_ATTEMPT-0.done; await $RANKTOP_ATTEMPT-1.done
[ $me != 1-1 ]`))
			h.OK("wait")
			folder := h.Status("").Folder
			for _, attempt := range []string{"1", "2"} {
				for _, rank := range []string{"0", "1"} {
					printed := h.OK("logs", "--rank", rank, "--attempt", attempt)
					for stream, text := range map[string]string{"stdout": printed.Stdout, "stderr": printed.Stderr} {
						written := h.Read(attempt + "-" + rank + "." + stream)
						stored, err := os.ReadFile(filepath.Join(folder, "logs", "attempt-"+attempt, "worker-"+rank+"."+stream))
						require.NoError(t, err)
						assert.True(t, written == string(stored), "attempt %s, rank %s: %d bytes of %s are stored as %d", attempt, rank, len(written), stream, len(stored))
						assert.True(t, written == text, "attempt %s, rank %s: %d bytes of %s are printed as %d", attempt, rank, len(written), stream, len(text))
					}
				}
			}
		})
	}
}

func TestWorkersHaveTerminalsOnlyWhenDetachedOrShown(t *testing.T) {
	h := parallel(t)
	script := h.Script("worker", `for fd in 1 2; do if [ -t $fd ]; then echo terminal; else echo pipe; fi; done`)
	assert.Equal(t, "[0] pipe\n[0] pipe\n", h.OK("run", script).Stdout)
	h.OK("run", "--detach", script)
	assert.Equal(t, "[0] terminal\n[0] terminal\n", h.OK("logs", "-f").Stdout)
}

func TestLinesWrittenInFragmentsAreWholeAndLabelled(t *testing.T) {
	const count = 10_000
	h := parallel(t)
	result := h.OK("run", "-n", "2", h.Script("worker", fmt.Sprintf(`
i=0
while [ $i -lt %d ]; do printf 'rank '; printf '%%s line' $RANK; printf ' %%s\n' $i; i=$((i + 1)); done
printf 'the end'; printf complaint >&2`, count)))
	for _, text := range []string{result.Stdout, h.OK("logs").Stdout} {
		printed := lines(text)
		require.Len(t, printed, 2*count+2)
		for rank := range 2 {
			prefix := fmt.Sprintf("[%d] ", rank)
			own := slices.DeleteFunc(slices.Clone(printed), func(line string) bool { return !strings.HasPrefix(line, prefix) })
			require.Len(t, own, count+1)
			for i, line := range own[:count] {
				require.Equal(t, fmt.Sprintf("%srank %d line %d", prefix, rank, i), line)
			}
			assert.Equal(t, prefix+"the end", own[count])
		}
	}
	for _, line := range lines(result.Stderr) {
		assert.Regexp(t, `^(\[[01]\] complaint$|ranktop: )`, line)
	}
	result.Says("[0] complaint\n", "[1] complaint\n")
}

func TestAnUnflushedPrintShowsWhileTheWorkerRuns(t *testing.T) {
	t.Parallel()
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			h := parallel(t)
			need.Program(t, "python3")
			run := h.Start("run", mode, h.Write("train.py", "import time\nprint('unflushed')\ntime.sleep(600)\n"))
			awaitLog(h, "unflushed\n")
			h.OK("stop")
			run.Wait()
		})
	}
}

func TestAProgressBarIsOneLiveLine(t *testing.T) {
	h := parallel(t)
	run := h.Start("run", withPython(t, h, "ml"), h.Write("train.py", `
import os, time, tqdm
bar = tqdm.tqdm(total=10001, mininterval=0, miniters=1)
for _ in range(10000):
    bar.update()
while not os.path.exists("leave"):
    time.sleep(0.05)
bar.update()
bar.close()
`))
	worker := h.Await("", func(run *snapshot.Run) bool {
		return len(run.Workers) > 0 && run.Workers[0].Step != nil && *run.Workers[0].Step == 10000
	}).Workers[0]
	assert.EqualValues(t, 10001, *worker.Total)
	assert.Contains(t, worker.LastLine, "10000/10001")
	assert.NotContains(t, worker.LastLine, "\r")
	h.Touch("leave")
	result := run.Wait().Exits(0).Says("10001/10001")
	assert.Less(t, len(lines(result.Stderr)), 40)
	assert.NotContains(t, result.Stderr, "\r")
	assert.Greater(t, strings.Count(h.OK("logs", "--rank", "0").Stderr, "\r"), 10000, "the log has every update")
}

func TestStepsMetricsPortsAndLoadAreReadFromAWorker(t *testing.T) {
	h := parallel(t)
	run := h.Start("run", "-n", "2", need.Program(t, "python3"), h.Write("train.py", `
import os, socket, sys, time
server = socket.create_server(("127.0.0.1", int(os.environ["RANKTOP_PORT"])))
if os.environ["RANK"] == "0":
    print("step 12/100 loss=0.31")
    time.sleep(600)
print("@ranktop step=7 total=9 accuracy=0.5")
ballast = b"x" * (64 << 20)
while True:
    pass
`))
	workers := h.Await("", func(run *snapshot.Run) bool {
		return len(run.Workers) == 2 && run.Workers[1].Memory > 64<<20 && run.Workers[1].CPU > 0 &&
			!slices.ContainsFunc(run.Workers, func(w snapshot.Worker) bool { return w.Step == nil || len(w.Ports) == 0 })
	}).Workers
	h.OK("stop")
	run.Wait().Exits(interrupted)
	assert.Equal(t, []int64{12, 100, 7, 9}, []int64{*workers[0].Step, *workers[0].Total, *workers[1].Step, *workers[1].Total})
	assert.Equal(t, map[string]float64{"loss": 0.31}, workers[0].Metrics)
	assert.Equal(t, map[string]float64{"accuracy": 0.5}, workers[1].Metrics)
	assert.Less(t, workers[0].Memory, int64(64<<20))
	assert.NotEqual(t, workers[0].Port, workers[1].Port)
	for _, w := range workers {
		assert.Equal(t, []int{w.Port}, w.Ports)
	}
}

func TestFollowingLogsGoesThroughARestartToTheEnd(t *testing.T) {
	h := parallel(t)
	h.OK("run", "--detach", h.Script("worker", `echo "attempt $RANKTOP_ATTEMPT"; await leave; echo goodbye`))
	follower := h.Start("logs", "-f", "--rank", "0")
	follower.AwaitOutput("attempt 1")
	h.AwaitRunning("")
	h.OK("restart")
	follower.AwaitOutput("attempt 2")
	h.Touch("leave")
	assert.Equal(t, "attempt 1\nattempt 2\ngoodbye\n", follower.Wait().Exits(0).Stdout)
}
