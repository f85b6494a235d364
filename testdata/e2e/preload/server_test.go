package preload

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/harness"
	"ranktop/testdata/lab"
	"ranktop/testdata/need"
)

func reporting(word string) string {
	return fmt.Sprintf("import os, time, heavy, helper\nprint(os.environ['RANKTOP_ATTEMPT'], %q, helper.WORD, heavy.WORD)\ntime.sleep(600)", word)
}

func TestRestartsReadCodeAnewAndImportOnlyWhenTheyMust(t *testing.T) {
	h, python := start(t)
	h.Write("heavy.py", heavy+"WORD = 'old'")
	h.Write("helper.py", "WORD = 'old'")
	h.Write("train.py", reporting("old"))
	run := h.Start("run", "-n", "2", "--preload", "heavy", python, "train.py")
	expect := func(line string, imports int) {
		t.Helper()
		run.AwaitOutput("[0] " + line)
		run.AwaitOutput("[1] " + line)
		requireImports(t, h, imports)
	}
	expect("1 old old old", 1)

	h.Write("helper.py", "WORD = 'new'")
	h.Write("train.py", reporting("new"))
	h.OK("restart")
	expect("2 new new old", 1)

	h.Write("heavy.py", heavy+"WORD = 'newer'")
	h.OK("restart")
	expect("3 new new newer", 2)

	h.Kill(syscall.SIGKILL, h.PIDs("preload")...)
	h.Eventually(func() error {
		if left := h.PIDs("preload"); len(left) > 0 {
			return fmt.Errorf("%v is alive", left)
		}
		return nil
	})
	h.OK("restart")
	expect("4 new new newer", 3)

	h.OK("stop")
	require.Empty(t, h.PIDs("preload"))
	run.Wait().Exits(130)
}

// startImporting starts a run whose import ignores SIGTERM, and waits for the file "go".
func startImporting(t *testing.T) (*harness.Harness, *harness.Process) {
	t.Helper()
	h, python := start(t)
	h.Write("heavy.py", "import os, signal, time\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\n"+heavy+"while not os.path.exists('go'): time.sleep(0.02)")
	run := h.Start("run", "-n", "2", "--grace", "1h", "--preload", "heavy", python, "-c", "import os; print('attempt', os.environ['RANKTOP_ATTEMPT'])")
	h.AwaitFile("imports")
	return h, run
}

func TestAStopDoesNotWaitForImports(t *testing.T) {
	h, run := startImporting(t)
	h.OK("stop")
	require.Empty(t, run.Wait().Exits(130).Stdout)
}

func TestARestartDuringImportsStartsEachWorkerOnce(t *testing.T) {
	h, run := startImporting(t)
	h.OK("restart")
	h.Touch("go")
	require.Equal(t, []string{"[0] attempt 2", "[1] attempt 2"}, workersLines(run.Wait().Exits(0).Stdout))
	requireImports(t, h, 1)
}

func TestTheServerDiesWithAgentAndKeeper(t *testing.T) {
	h, run := startImporting(t)
	both := append(h.PIDs("__keeper"), h.PIDs("__agent")...)
	h.Kill(syscall.SIGSTOP, both...)
	h.Kill(syscall.SIGKILL, both...)
	run.Wait().Exits(125)
	h.AwaitClean()
}

func TestEachHostImportsOnce(t *testing.T) {
	t.Parallel()
	hosts := lab.Up(t, 2)
	h := harness.New(t)
	h.Wrap = hosts.Command
	h.Write("heavy.py", heavy)
	h.Write("train.py", "import heavy, os, socket, sys\nif os.environ['RANKTOP_ATTEMPT'] == '1': sys.exit(1)\nprint(socket.gethostname())")
	result := h.OK("run", "-H", "lab1:2,lab2:2", "--max-restarts", "1", "--preload", "heavy", need.Python(t, "py312"), "train.py")
	require.Equal(t, []string{"[0] lab1", "[1] lab1", "[2] lab2", "[3] lab2"}, workersLines(result.Stdout))
	requireImports(t, h, 2)
}
