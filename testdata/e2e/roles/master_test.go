package roles

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
)

const (
	fit   = "./catboost fit --node-type Master --file-with-hosts {hosts_file}"
	serve = "exec ./catboost run-worker --node-port $RANKTOP_PORT"
)

// startListeners runs the script as workers that are ready when they listen.
func (s *site) startListeners(script string, flags ...string) *harness.Process {
	s.copyIn("catboost", "standins/catboost")
	return s.start(append(flags, "--framework", "catboost", s.Script("worker", script))...)
}

// registered is what the master's stand-in prints of the workers that it finds in the hosts file.
func (s *site) registered(workers ...snapshot.Worker) string {
	var text strings.Builder
	for i, w := range workers {
		fmt.Fprintf(&text, "worker %d at %s:%d is rank %d attempt %d\n", i, s.address(w), w.Port, w.Rank, w.Attempt)
	}
	return text.String()
}

func TestTheMasterWaitsUntilAllListen(t *testing.T) {
	everywhere(t, func(t *testing.T, s *site) {
		run := s.startListeners("[ $RANK != 1 ] || await go\n"+serve, "-n", "3", "--master", fit+" >found")
		run.AwaitOutput("2 of 3 ready, waiting for rank 1")
		assert.Equal(t, "running starting running pending", states(s.Status("")))
		s.Touch("go")
		run.Wait().Exits(0)
		status := s.Status("")
		assert.Equal(t, s.registered(status.Workers[:3]...), s.Read("found"))
		assert.Equal(t, "finished finished finished finished", states(status))
	})
}

func TestAMasterFromRoleTablesSkipsEmptyPartitions(t *testing.T) {
	s := local(t)
	s.copyIn("catboost", "standins/catboost")
	s.Script("worker", "case $RANK in\n1) echo @ranktop rows=0 ;;\n*) echo @ranktop rows=5$RANK; "+serve+" ;;\nesac")
	s.runFile(`
linger = "1m"
[[role]]
name = "master"
command = "` + fit + ` >found"
[[role]]
name = "worker"
count = 3
command = ["./worker"]
ready = "listening"
`).Exits(0)
	status := s.Status("")
	assert.Equal(t, s.registered(status.Workers[0], status.Workers[2]), s.Read("found"))
	for rank, rows := range []int64{50, 0, 52} {
		assert.Equal(t, &rows, status.Workers[rank].Rows)
	}
}

func TestTheHostsFileHasIPv6InBrackets(t *testing.T) {
	s := local(t)
	s.Write("hosts", "localhost address=::1\n")
	out := s.run("--hostfile", "hosts", "--framework", "none", "--master", "cat {hosts_file}", "sleep", "600").Exits(0).Stdout
	assert.Equal(t, fmt.Sprintf("[master] [::1]:%d\n", s.Status("").Workers[0].Port), out)
}

func TestAWorkerThatLosesItsPortGetsAnother(t *testing.T) {
	s := local(t)
	run := s.startListeners("[ $RANK$RANKTOP_ATTEMPT != 11 ] || await taken\n"+serve, "-n", "2", "--master", fit+" >found")
	lost := s.takePort(1)
	run.Wait().Exits(0).Says(fmt.Sprintf("lost the race for port %d", lost))
	status := s.Status("")
	assert.Equal(t, []int{1, 2, 1}, attempts(status))
	assert.NotEqual(t, lost, status.Workers[1].Port)
	assert.Equal(t, s.registered(status.Workers[:2]...), s.Read("found"))
}

// takePort listens on the port that is reserved for a worker, as a stranger might, and then makes the file "taken".
func (s *site) takePort(id int) int {
	port := s.Await("", func(run *snapshot.Run) bool { return len(run.Workers) > id && run.Workers[id].PID != 0 }).Workers[id].Port
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = listener.Close() })
	s.Touch("taken")
	return port
}

func TestARestartedWorkerReplacesItsEntry(t *testing.T) {
	s := local(t)
	run := s.startListeners("[ $RANK != 1 ] || await go\n"+serve, "-n", "2", "--restart", "worker", "--max-restarts", "1", "--master", fit+" >found")
	ready := func(attempt int) func(*snapshot.Run) bool {
		return func(run *snapshot.Run) bool {
			return len(run.Workers) > 0 && run.Workers[0].State == snapshot.Running && run.Workers[0].Attempt == attempt
		}
	}
	s.Await("", ready(1))
	s.OK("signal", "KILL", "--rank", "0")
	s.Await("", ready(2))
	s.Touch("go")
	run.Wait().Exits(0)
	status := s.Status("")
	assert.Equal(t, []int{2, 1, 1}, attempts(status))
	assert.Equal(t, s.registered(status.Workers[:2]...), s.Read("found"))
}

func TestAMissedStartTimeoutNamesTheMissing(t *testing.T) {
	s := local(t)
	s.run("-n", "2", "--ready", "listening", "--start-timeout", "300ms", "--master", "touch began", "sleep", "600").
		Exits(124).Says("0 of 2 ready, waiting for ranks 0-1", "does not listen on port")
	assert.NoFileExists(t, s.Path("began"))
}

func TestTheMastersCodeIsTheRuns(t *testing.T) {
	s := local(t)
	s.run("-n", "2", "--max-restarts", "2", "--master", "sh -c 'exit 7'", "sleep", "600").Exits(7).Says("master", "0 finished, 1 failed, 2 killed")
	assert.Equal(t, 1, s.Status("").Attempt, "the master's own failure is not retried")
}

func TestAMasterThatLosesAWorkerIsRestartedWithThem(t *testing.T) {
	s := local(t)
	s.Script("worker", "[ $RANK$RANKTOP_ATTEMPT = 11 ] || exec sleep 600\nawait lost; exit 3")
	s.Script("master", "[ $RANKTOP_ATTEMPT = 1 ] || exit 0\necho 'Connection reset by peer' >&2; touch lost; exit 1")
	s.run("-n", "2", "--max-restarts", "1", "--master", "./master", "./worker").Exits(0).Says("restarting the job")
	assert.Equal(t, []int{2, 2, 2}, attempts(s.Status("")))
}

func TestWorkersGetTheLingerThenTheStopCommandThenSignals(t *testing.T) {
	everywhere(t, func(t *testing.T, s *site) {
		s.Script("worker", `
trap 'echo term $RANK >>log; exit 0' TERM
touch up$RANK
await quit$RANK`)
		s.Script("master", "await up0; await up1; await up2; touch quit0")
		run := s.start("-n", "3", "--linger", "10m", "--master", "./master", "--stop-command", "echo ask >>log", "./worker")
		s.awaitStates("finished running running finished")
		assert.Equal(t, "linger", s.Status("").Workers[1].Deadline.Name)
		assert.Empty(t, s.Read("log"))
		s.OK("stop")
		run.Wait().Exits(0)
		assert.Equal(t, []string{"term 1", "term 2"}, sorted(s.Read("log")))

		s.shell("rm log up? quit0")
		s.run("-n", "3", "--linger", "100ms", "--master", "./master", "--stop-command", "[ {rank} = 0 ] || echo ask {rank} >>log; [ $RANK = 2 ] || touch quit$RANK", "./worker").Exits(0)
		assert.Equal(t, []string{"ask 1", "ask 2", "term 2"}, sorted(s.Read("log")))
		assert.Equal(t, "term 2", lines(s.Read("log"))[2])
	})
}
