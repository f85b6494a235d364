package local

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/need"
)

// Two users who need no account.
const (
	owner     = 61001
	colleague = 61002
)

// become makes the harness's further commands run as the user.
func become(h *harness.Harness, user uint32) {
	h.Wrap = func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(name, args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
		return cmd
	}
}

// unprivileged returns a harness whose commands have no privileges, and whose working folder is their home.
func unprivileged(t *testing.T) *harness.Harness {
	t.Helper()
	h := parallel(t)
	h.Home = h.Path(".local", "state", "ranktop")
	h.Env = []string{"HOME=" + h.Dir, "USER=owner", "RANKTOP_HOME=", "XDG_STATE_HOME="}
	if os.Geteuid() == 0 {
		require.NoError(t, os.Chown(h.Dir, owner, owner))
		become(h, owner)
	}
	return h
}

// copyJob puts a real job where another user can read it.
func copyJob(t *testing.T, h *harness.Harness, name string) {
	t.Helper()
	text, err := os.ReadFile(realJob(name))
	require.NoError(t, err)
	h.Write(name, string(text))
}

func TestAnOrdinaryUserTrainsInspectsAndStops(t *testing.T) {
	h := unprivileged(t)
	copyJob(t, h, "torch_ddp_worker.py")
	h.OK("run", "--detach", "-n", "2", withPython(t, h, "ml"), h.Write("train.py", `import os, time, torch_ddp_worker
torch_ddp_worker.main()
os.system("env -i setsid sleep 602 &")
time.sleep(600)
`))
	h.Await("", func(run *snapshot.Run) bool { return run.State.Over() || len(h.PIDs("602")) == 2 })
	h.Eventually(func() error {
		if why := h.Run("why"); !strings.Contains(why.Stdout, "train.py:4") {
			return fmt.Errorf("no stack from %s", why)
		}
		return nil
	})
	h.OK("stop")
	modelOf(t, h.OK("logs"), 2)
	assert.Equal(t, h.Home, filepath.Dir(filepath.Dir(h.Status("").Folder)))
	h.OK("demo", "--iterations", "5", "--model", "model")
}

func TestAReadOnlyHomeIsNamedAndStillRead(t *testing.T) {
	h := unprivileged(t)
	h.OK("run", "--name", "old", "echo", "kept")
	h.Launch(h.Program("chmod", "-R", "a-w", h.Dir)).Wait().Exits(0)
	defer func() { h.Launch(h.Program("chmod", "-R", "u+w", h.Dir)).Wait() }()

	for _, mode := range modes {
		assert.Empty(t, h.Run("run", mode, "echo", "trained").Exits(ownFault).Says("permission denied", "RANKTOP_HOME").Stdout)
	}
	h.Run("restart", "old").Exits(ownFault).Says("permission denied")
	assert.Equal(t, "[0] kept\n", h.OK("logs", "old").Stdout)
	assert.Equal(t, snapshot.RunSucceeded, h.Status("old").State)
	h.OK("run", "--dry-run", "true")

	elsewhere := filepath.Join(filepath.Dir(h.Dir), "scratch")
	require.NoError(t, os.Mkdir(elsewhere, 0o700))
	require.NoError(t, os.Chmod(elsewhere, 0o777))
	h.Env = append(h.Env, "RANKTOP_HOME="+elsewhere)
	assert.Equal(t, "[0] trained\n", h.OK("run", "echo", "trained").Stdout)
}

// listen connects to a Unix socket, where @ marks an abstract one, and prints what becomes of that.
const listen = `
import socket, sys
s = socket.socket(socket.AF_UNIX)
try:
    s.connect(sys.argv[1].replace("@", "\0"))
    s.sendall(b"a")
    print("answered" if s.recv(1) else "refused")
except (PermissionError, ConnectionError):
    print("refused")
`

func TestAnotherUserCanReadAndControlNothing(t *testing.T) {
	need.Root(t)
	h := unprivileged(t)
	python := withPython(t, h, "ml")
	copyJob(t, h, "mpi_allreduce.c")
	h.Launch(h.Program(need.Program(t, "mpicc.mpich"), "-o", "solver", "mpi_allreduce.c", "-lm")).Wait().Exits(0)
	// The colleague gets as far as the run's own folder.
	h.Launch(h.Program("mkdir", "-p", filepath.Join(h.Home, "runs"))).Wait().Exits(0)
	process := h.Start("run", "--name", "job", "-n", "2", "--framework", "mpi", h.Script("worker", `
echo "private words"
[ $RANK = 0 ] || await arrive
exec ./solver`))
	run := h.Await("job", func(run *snapshot.Run) bool { return run.Tracker != nil && run.Tracker.Joined == 1 })
	agent, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", run.Hosts[0].AgentPID))
	require.NoError(t, err)

	become(h, colleague)
	for _, command := range []string{"status job", "logs job", "why job", "stop job", "restart job", "signal job KILL", "describe job --rank 0", "run --name job true"} {
		result := h.Run(strings.Fields(command)...).Exits(ownFault)
		assert.NotContains(t, result.Stdout+result.Stderr, "private words")
	}
	h.Run("clean", "--older-than", "0s")
	assert.Empty(t, h.Launch(h.Program("grep", "-rl", "", h.Home)).Wait().Stdout, "no file is readable")
	for _, socket := range []string{filepath.Join(run.Folder, "control.sock"), "@ranktop-" + strings.Split(string(agent), "\x00")[2]} {
		assert.Equal(t, "refused\n", h.Launch(h.Program(python, "-c", listen, socket)).Wait().Exits(0).Stdout, socket)
	}
	// As if the colleague's own job had been given this tracker's port by mistake.
	assert.NotZero(t, h.Launch(h.Program("env", "PMI_PORT="+run.Tracker.Address, "PMI_ID=1", "./solver")).Wait().Code)

	become(h, owner)
	run = h.Await("job", func(run *snapshot.Run) bool { return strings.Contains(harness.Story(run), "tracker: ") })
	assert.Equal(t, 1, run.Tracker.Joined)
	h.Touch("arrive")
	modelOf(t, process.Wait().Exits(0), 2)
}

func TestAnotherUserCannotReadPyTorchsStore(t *testing.T) {
	need.Root(t)
	h := unprivileged(t)
	python := withPython(t, h, "ml")
	const connect = `
import datetime, sys, time, torch.distributed as dist
store = dist.TCPStore("127.0.0.1", int(sys.argv[1]), timeout=datetime.timedelta(seconds=int(sys.argv[2])))
`
	process := h.Start("run", h.Script("worker", `exec "$@" $MASTER_PORT 600`), python, "-c",
		connect+`store.set("key", "private words"); print("stored"); time.sleep(600)`)
	process.AwaitOutput("stored")
	_, port, _ := strings.Cut(h.AwaitRunning("").Tracker.Address, ":")

	become(h, colleague)
	result := h.Launch(h.Program(python, "-c", connect+`print(store.get("key"))`, port, "1")).Wait()
	assert.NotZero(t, result.Code)
	assert.Empty(t, result.Stdout)

	become(h, owner)
	process.AwaitOutput("tracker: ")
	h.OK("stop")
	process.Wait().Exits(interrupted)
}
