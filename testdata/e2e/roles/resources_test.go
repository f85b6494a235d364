package roles

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

func TestEachRoleGetsTheVariablesOfAParameterServerJob(t *testing.T) {
	everywhere(t, func(t *testing.T, s *site) {
		s.Script("task", `echo $DMLC_ROLE $DMLC_TASK_ID $DMLC_NUM_WORKER $DMLC_NUM_SERVER $DMLC_PS_ROOT_URI:$DMLC_PS_ROOT_PORT $DMLC_NODE_HOST:$PORT`)
		out := s.run("-n", "2", "--servers", "2", "--linger", "1m", "./task").Exits(0).Stdout
		workers := s.Status("").Workers
		require.Len(t, workers, 5)
		var want []string
		for id, label := range []string{"[0] worker", "[1] worker", "[server 0] server", "[server 1] server", "[scheduler] scheduler"} {
			want = append(want, fmt.Sprintf("%s %d 2 2 %s:%d %s:%d", label, id, s.address(workers[4]), workers[4].Port, s.address(workers[id]), workers[id].Port))
		}
		assert.ElementsMatch(t, want, lines(out))
	})
}

func TestTheUsersInterfaceIsNotOverruled(t *testing.T) {
	out := local(t).run("--servers", "1", "--linger", "1m", "--env", "DMLC_INTERFACE=ib0", "sh", "-c", "echo ${DMLC_NODE_HOST-unset}").Exits(0).Stdout
	assert.Equal(t, 3, strings.Count(out, "unset"))
}

func TestTheManualsRoleTables(t *testing.T) {
	s := local(t)
	s.copyIn("train.py", "standins/pslite.py")
	out := s.runFile("linger = '1m'\n" + example(t, "roles.md", "Roles", "toml")).Exits(0).Stdout
	assert.Contains(t, out, "[scheduler] 2 workers and 1 servers")
	assert.Contains(t, out, "] sum 2")
}

func TestOwnRolesShareTheRanksAndServicesAreStopped(t *testing.T) {
	s := local(t)
	s.Script("task", `echo $RANKTOP_ROLE $ROLE_RANK/$ROLE_WORLD_SIZE $RANK/$WORLD_SIZE $KIND; await cached`)
	out := s.runFile(`
command = "./task"
[[role]]
name = "actor"
count = 2
[[role]]
name = "learner"
env = { KIND = "big" }
[[role]]
name = "cache"
command = "touch cached; exec sleep 600"
service = true
`).Exits(0).Stdout
	assert.Equal(t, []string{"[actor 0] actor 0/2 0/3", "[actor 1] actor 1/2 1/3", "[learner 0] learner 0/1 2/3 big"}, sorted(out))
	assert.Equal(t, "finished finished finished killed", states(s.Status("")))
}

const printCores = `echo $(awk '/Cpus_allowed_list/ {print $2}' /proc/self/status) $OMP_NUM_THREADS`

func TestCoresAreDisjointAndClamped(t *testing.T) {
	s := local(t)
	if runtime.NumCPU() < 2 {
		need.Missing(t, "needs two cores")
	}
	s.Script("task", printCores)
	out := s.runFile("command = './task'\nlinger = '1m'\n[[role]]\nname = 'worker'\ncores = 1\n[[role]]\nname = 'server'\ncores = 1").Exits(0).Stdout
	workers := s.Status("").Workers
	assert.NotEqual(t, workers[0].Cores, workers[1].Cores)
	assert.Equal(t, []string{fmt.Sprintf("[0] %d 1", workers[0].Cores[0]), fmt.Sprintf("[server 0] %d 1", workers[1].Cores[0])}, sorted(out))

	share := runtime.NumCPU() / 2
	s.run("-n", "2", "--cores", "9999", "--memory", "1000T", "./task").Exits(0).
		Says(fmt.Sprintf("9999 cores a worker are clamped to %d", share), "of memory, clamped to the host's")
	workers = s.Status("").Workers
	assert.Len(t, workers[0].Cores, share)
	for _, core := range workers[0].Cores {
		assert.NotContains(t, workers[1].Cores, core)
	}
}

func TestAWorkerOverItsMemoryEndsTheRunWithoutARetry(t *testing.T) {
	everywhere(t, func(t *testing.T, s *site) {
		// The memory is a child's, and a server with no limit may use as much.
		s.Script("task", `
hog() { python3 -c "import time; x = b'x' * (150 << 20); open('$1', 'w'); time.sleep(600)"; }
case $RANKTOP_ROLE$RANK in
server0) hog full ;;
worker0) ;;
worker1) await full; await go; hog over ;;
esac`)
		run := s.start("-f", s.Write("job.toml", "command = './task'\nmax_restarts = 3\n[[role]]\nname = 'worker'\ncount = 2\nmemory = '100M'\n[[role]]\nname = 'server'"))
		s.awaitStates("finished running running")
		s.Touch("go")
		run.Wait().Exits(137).Says("memory  rank 1", "over its limit of 100 MiB", "1 finished, 1 failed, 1 killed")
		assert.Equal(t, []int{1, 1, 1}, attempts(s.Status("")))
	})
}

func TestAttemptsAreCountedForEachWorker(t *testing.T) {
	s := local(t)
	s.Script("task", `echo $DMLC_NUM_ATTEMPT; [ $RANKTOP_ATTEMPT -gt $RANK ]`)
	out := s.run("-n", "3", "--restart", "worker", "--max-restarts", "2", "./task").Exits(0).Stdout
	assert.Equal(t, []string{"[0] 0", "[1] 0", "[1] 1", "[2] 0", "[2] 1", "[2] 2"}, sorted(out))
	assert.Equal(t, []int{1, 2, 3}, attempts(s.Status("")))

	s.Script("task", `[ $RANK = 1 ] && exit 5; exec sleep 600`)
	s.run("-n", "2", "--restart", "worker", "--max-restarts", "2", "./task").Exits(5).Says("rank 1", "exited with code 5", "0 finished, 1 failed, 1 killed")
	assert.Equal(t, []int{1, 3}, attempts(s.Status("")))
}
