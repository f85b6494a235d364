package local

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
)

// startWithLatecomer starts four MPI ranks, of which rank 2 first runs the shell command.
func startWithLatecomer(t *testing.T, h *harness.Harness, command string, flags ...string) *harness.Process {
	t.Helper()
	script := h.Script("worker", "[ $RANK != 2 ] || { "+command+"; }\nexec "+mpiWorker(t, h))
	return h.Start(append(append([]string{"run", "-n", "4", "--framework", "mpi"}, flags...), script)...)
}

const waitingForRank2 = "3 of 4 joined, waiting for rank 2"

func awaitThreeJoined(h *harness.Harness) *snapshot.Run {
	return h.Await("", func(run *snapshot.Run) bool { return run.Waiting == waitingForRank2 })
}

func TestEveryoneSeesWhoHasNotJoined(t *testing.T) {
	h := parallel(t)
	process := startWithLatecomer(t, h, "await arrive")
	run := awaitThreeJoined(h)
	assert.Equal(t, "start", run.Deadline.Name)
	assert.Equal(t, 3, run.Tracker.Joined)
	assert.False(t, run.Workers[2].Joined)
	assert.Contains(t, h.OK("status").Stdout, waitingForRank2)
	process.AwaitOutput(waitingForRank2 + " (")
	h.Touch("arrive")
	assert.Regexp(t, waitingForRank2+` \(\d+m\d*s? left\)`, process.Wait().Exits(0).Stderr)
}

func TestTheStartTimeoutNamesWhoNeverCame(t *testing.T) {
	h := parallel(t)
	h.Run("run", "--framework", "mpi", "--start-timeout", "300ms", "sleep", "600").Exits(timedOut).Says("timed out", "0 of 1 joined, waiting for rank 0")
	assert.Equal(t, snapshot.Timeout, h.Status("").Verdict.Kind)
	assert.Equal(t, []int{0}, culprits(h.Status("")))
}

func TestAWorkerThatLeavesWithoutJoiningFailsTheRunByName(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ command, says string }{
		"it fails":   {`echo "ModuleNotFoundError: No module named 'apex'" >&2; exit 1`, "No module named 'apex'"},
		"it exits 0": {"exit 0", "exited with code 0 without joining"},
	} {
		t.Run(name, func(t *testing.T) {
			h := parallel(t)
			result := startWithLatecomer(t, h, c.command).Wait().Exits(1)
			assert.Contains(t, lastLines(result.Stderr, 15), c.says)
			assert.Equal(t, []int{2}, culprits(h.Status("")))
		})
	}
}

func TestStrayConnectionsDisturbNobody(t *testing.T) {
	h := parallel(t)
	process := startWithLatecomer(t, h, "await arrive")
	address := awaitThreeJoined(h).Tracker.Address
	assert.Contains(t, address, "127.0.0.1:", "a run on one machine listens on loopback")
	var strays []string
	for _, text := range []string{"", "GET / HTTP/1.1\r\n\r\n", "\x99\xff\x00\x00" + strings.Repeat("\x7f", 64)} {
		conn, err := net.Dial("tcp", address)
		require.NoError(t, err)
		defer conn.Close()
		_, err = conn.Write([]byte(text))
		require.NoError(t, err)
		strays = append(strays, conn.LocalAddr().String())
	}
	h.Await("", func(run *snapshot.Run) bool {
		return !slices.ContainsFunc(strays, func(stray string) bool { return !strings.Contains(harness.Story(run), stray) })
	})
	h.Touch("arrive")
	process.Wait().Exits(0)
}

func TestWorkersNeedNotSayGoodbyeToTheTracker(t *testing.T) {
	h := parallel(t)
	h.OK("run", "-n", "2", withPython(t, h, "xgb14"), "-c", "import os, xgboost; xgboost.rabit.init(); os._exit(0)")
	assert.Equal(t, 2, h.Status("").Tracker.Joined)
}

func TestAWorkerWithARankOrSizeOfItsOwnIsRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ arguments, says string }{
		"rank": {"rank=0, world_size=2", `rank 1 .*rank 0`},
		"size": {"rank={rank}, world_size=2 + {rank}", "rank 1 .*world size is above 2, but the job has 2"},
	} {
		t.Run(name, func(t *testing.T) {
			h := parallel(t)
			process := h.Start("run", "-n", "2", withPython(t, h, "ml"), "-c",
				`import time, torch.distributed as dist; dist.init_process_group("gloo", `+c.arguments+`); time.sleep(600)`)
			refusal := regexp.MustCompile(`tracker: .*(` + c.says + `)`)
			h.Await("", func(run *snapshot.Run) bool { return refusal.MatchString(harness.Story(run)) })
			h.OK("stop")
			assert.Regexp(t, refusal, process.Wait().Stderr)
		})
	}
}

func TestFiveJobsAtOnceNeedNoPortOption(t *testing.T) {
	h := parallel(t)
	worker := mpiWorker(t, h)
	var jobs []*harness.Process
	for range 5 {
		jobs = append(jobs, h.Start("run", "-n", "2", "--framework", "mpi", worker))
	}
	for _, job := range jobs {
		modelOf(t, job.Wait().Exits(0), 2)
	}
}

func TestABusyTrackerPortIsNamedWithItsOwner(t *testing.T) {
	h := parallel(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	port := fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	h.Run("run", "--tracker-port", port, "touch", "started").Exits(ownFault).Says(port, fmt.Sprint(os.Getpid()))
	assert.NoFileExists(t, h.Path("started"))
}

func TestRanksDoNotDependOnWhoArrivesFirst(t *testing.T) {
	h := parallel(t)
	result := h.OK("run", "-n", "3", "--framework", "mpi", "--max-restarts", "5", h.Script("worker", `
sleep 0.0$(( (RANK + 1) * RANKTOP_ATTEMPT * 3 % 10 ))
`+mpiWorker(t, h)+` | grep model
touch done$RANKTOP_ATTEMPT-$RANK
for rank in 0 1 2; do await done$RANKTOP_ATTEMPT-$rank; done
[ $RANKTOP_ATTEMPT = 6 ]`))
	require.Len(t, lines(result.Stdout), 3*6)
	for _, line := range lines(result.Stdout) {
		assert.Regexp(t, fmt.Sprintf(`^\[%c\] model \w+ rank %[1]c of 3$`, line[1]), line)
	}
}
