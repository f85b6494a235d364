package local

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/need"
	"ranktop/testdata/tmux"
)

// twoActs prints before and after whatever the test does to its terminal.
const twoActs = `echo "first act"; await second; echo "second act"; await leave`

type terminal struct {
	*tmux.Terminal
	t *testing.T
}

func openTerminal(t *testing.T, h *harness.Harness) terminal {
	t.Helper()
	need.Program(t, "tmux")
	opened, err := tmux.Start(140, 30, h.Environ()...)
	require.NoError(t, err)
	t.Cleanup(opened.Close)
	term := terminal{opened, t}
	term.enter("cd " + h.Dir)
	return term
}

func (term terminal) enter(line string)    { require.NoError(term.t, term.Enter(line)) }
func (term terminal) press(keys ...string) { require.NoError(term.t, term.Press(keys...)) }

func (term terminal) await(text string) {
	term.t.Helper()
	_, err := term.Await(func(screen string) bool { return strings.Contains(screen, text) })
	require.NoError(term.t, err, "waiting for %q", text)
}

func TestAClosedTerminalLosesNoRun(t *testing.T) {
	h := parallel(t)
	h.Script("worker", twoActs)
	first := openTerminal(t, h)
	first.enter("ranktop run --name kept -n 2 ./worker")
	first.await("first act")
	before := h.AwaitRunning("kept")
	first.Close()
	h.Eventually(func() error {
		if clients := h.PIDs("run"); len(clients) > 0 {
			return fmt.Errorf("the table outlives its terminal as %v", clients)
		}
		return nil
	})
	h.Touch("second")
	awaitLog(h, "second act")

	second := openTerminal(t, h)
	second.enter("ranktop attach")
	for _, text := range []string{"kept", fmt.Sprint(before.Workers[1].PID), "first act", "second act"} {
		second.await(text)
	}
	h.Touch("leave")
	h.OK("wait")
	second.await("succeeded")
}

func TestCtrlZInTheTableHoldsNoRunUp(t *testing.T) {
	h := parallel(t)
	h.Script("worker", twoActs)
	term := openTerminal(t, h)
	term.enter("ranktop run -n 2 ./worker")
	term.await("first act")
	term.press("C-z")
	term.await("Stopped")
	h.Touch("second")
	awaitLog(h, "second act")
	term.enter("fg")
	term.await("second act")
	h.Touch("leave")
	h.OK("wait")
}

func TestCtrlZInPlainOutputHoldsNoTrainingUp(t *testing.T) {
	h := parallel(t)
	worker := mpiWorker(t, h)
	// More output than any pipe holds, and a rendezvous, all while the supervisor sleeps.
	h.Script("worker", `echo "first act"; await second; seq 200000; `+worker+`; touch trained$RANK`)
	term := openTerminal(t, h)
	term.enter("ranktop run --plain --framework mpi -n 2 ./worker | grep --line-buffered -E 'act|model'")
	term.await("[1] first act")
	term.press("C-z")
	term.await("Stopped")
	h.Touch("second")
	h.AwaitFile("trained0", "trained1")
	term.enter("fg")
	term.await("succeeded")
	assert.Contains(t, h.OK("logs", "--rank", "1").Stdout, "\n199999\n200000\n")
}

func TestPlainOutputOutlivesItsTerminal(t *testing.T) {
	h := parallel(t)
	screen, tty, err := pty.Open()
	require.NoError(t, err)
	cmd := h.Command("run", "--plain", h.Script("worker", twoActs))
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = tty, tty, tty, true
	run := h.Launch(cmd)
	require.NoError(t, tty.Close())
	awaitLog(h, "first act")
	require.NoError(t, screen.Close())
	h.Touch("second")
	awaitLog(h, "second act")
	h.Touch("leave")
	run.Wait().Exits(0)
}

func TestSighupUnderNohupLosesNoRun(t *testing.T) {
	h := parallel(t)
	run := h.Launch(h.Program("nohup", h.Binary, "run", "-n", "2", h.Script("worker", twoActs)))
	run.AwaitOutput("[1] first act")
	require.NoError(t, syscall.Kill(-run.PID, syscall.SIGHUP))
	h.Touch("second")
	run.AwaitOutput("[1] second act")
	h.Touch("leave")
	run.Wait().Exits(0)
}

func TestAReaderThatLeavesEndsNoRun(t *testing.T) {
	h := parallel(t)
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	cmd := h.Command("run", h.Script("worker", twoActs))
	cmd.Stdout = writer
	run := h.Launch(cmd)
	require.NoError(t, writer.Close())
	_, err = io.ReadFull(reader, make([]byte, 5))
	require.NoError(t, err)
	require.NoError(t, reader.Close())
	h.Touch("second")
	h.Touch("leave")
	run.Wait().Exits(0)
	assert.Equal(t, "first act\nsecond act\n", h.OK("logs", "--rank", "0").Stdout)
}

func TestAReaderThatStallsMakesNoRunUnstoppable(t *testing.T) {
	h := parallel(t)
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	defer writer.Close()
	cmd := h.Command("run", "yes", strings.Repeat("flood ", 20))
	cmd.Stdout = writer
	run := h.Launch(cmd)
	h.Await("", func(run *snapshot.Run) bool { return harness.AllRunning(run) && run.Workers[0].LastLine != "" })
	h.OK("stop")
	run.Wait().Exits(interrupted)
}

func TestAFailedRunStaysInTheTableAndStartsAgain(t *testing.T) {
	h := parallel(t)
	h.Script("worker", `[ "$RANKTOP_ATTEMPT$RANK" != 11 ] || { echo "no such shard" >&2; await fail; exit 3; }; await leave`)
	term := openTerminal(t, h)
	term.enter(`ranktop run -n 2 ./worker; echo "code $?"`)
	term.await("no such shard")
	h.Touch("fail")
	h.Run("wait").Exits(3)
	term.await("rank 1")
	term.await("exited with code 3")
	term.press("r")
	term.await("again?")
	term.press("y")
	h.Await("", runningAttempt(2))
	h.Touch("leave")
	h.OK("wait")
	term.await("succeeded")
	term.press("q")
	term.await("code 0")
}
