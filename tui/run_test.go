package tui

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/control"
	"ranktop/supervisor/logs"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/need"
)

// realRun is a run named "job", in a home of its own.
type realRun struct {
	*user
	h      *harness.Harness
	folder runs.Folder
}

// prepare saves a worker's script as "worker" in the terminal's folder.
func prepare(t *testing.T, width int, script string, env ...string) *realRun {
	t.Helper()
	h := harness.New(t)
	h.Write("worker", script)
	j := &realRun{sitDown(t, h, width, 24, env...), h, runs.Folder(filepath.Join(h.Home, "runs", "job"))}
	t.Cleanup(func() {
		_, _ = control.Do(j.folder, control.Request{Op: control.Kill, Worker: control.AllWorkers}) // most have ended
		eventually(t, "the run ends", func() bool { return !j.folder.Live() })
	})
	j.enter("cd " + h.Dir)
	return j
}

func (j *realRun) now() *snapshot.Run {
	j.Helper()
	return j.h.Status("job")
}

// output is what rank 0 has printed.
func (j *realRun) output() string {
	text, _ := os.ReadFile(logs.Store{Folder: j.folder, Roles: j.now().Roles}.Path(logs.Source{Attempt: 1})) // none at first
	return string(text)
}

func (j *realRun) confirm(key, question string) {
	j.Helper()
	j.press(key)
	j.sees(question)
	j.press("y")
}

// shellsTurn matches a screen that ends in an empty prompt.
const shellsTurn = `^\$\s*\z`

const stepping = `echo "hello from $RANK, attempt $RANKTOP_ATTEMPT, TERM $TERM"; echo "step 3/10 loss=0.5"; exec sleep 600`

func TestTableOfARealRun(t *testing.T) {
	t.Parallel()
	j := prepare(t, 170, stepping, "TERM=xterm-256color")
	j.enter("ranktop run --name job -n 2 sh worker")
	j.sees(`^ job +running .*attempt 1 · tracker 127\.0\.0\.1:\d+`, `RANK +HOST +PID +STATE +PORT +STEP .*CPU +MEM +TRY .*LAST LINE`,
		`^▸ 0 .* running +\d+ +3/10 .*0\.5000 .*% +[\d.]+[KM] +1 .*step 3/10 loss=0.5`, "^hello from 0, attempt 1, TERM xterm-256color")
	j.press("j")
	j.sees(fmt.Sprintf(`^▸ 1 .* %d +running`, j.now().Workers[1].PID), "^hello from 1")
	j.press("Enter")
	j.sees("command +sh worker", `processes +\d+ +sleep`, "environment")
	j.press("Escape")
	j.sees("RANK +HOST")
	j.confirm("r", `Restart 2 ranks on 1 host\?`)
	j.sees("running .*attempt 2", "^hello from 1, attempt 2")
	j.press("d")
	j.sees("not RANK +HOST", "ranktop attach job")
	require.Contains(t, []snapshot.RunState{snapshot.RunStarting, snapshot.RunRunning}, j.now().State)
	j.enter("ranktop attach job")
	j.sees("RANK +HOST", "^hello from 0, attempt 1")
	j.confirm("x", `Stop 2 ranks on 1 host\?`)
	j.sees(`^ job +stopped`, "RANK +HOST")
	j.h.OK("restart", "job")
	j.sees(`^ job +running .*attempt 3`, "^hello from 0, attempt 3")
	j.confirm("R", `Restart rank 0 on \S+\?`)
	j.sees("^hello from 0, attempt 4")
	j.confirm("X", "Kill 2 ranks")
	j.sees(`^ job +stopped`, "not Killing")
	j.press("q")
	j.sees("not RANK +HOST")
}

func TestFailedRunStaysAndStartsAgain(t *testing.T) {
	t.Parallel()
	j := prepare(t, 100, `if [ $RANK = 1 ] && [ $RANKTOP_ATTEMPT = 1 ]; then echo "ValueError: bad batch" >&2; exit 3; fi; `+stepping)
	j.enter("ranktop run --name job -n 2 sh worker")
	j.sees(`^ job +failed exit 3`, "crash +rank 1", `^▸ 1 .*failed 3`, "^ValueError: bad batch")
	j.confirm("r", `Run job again\?`)
	j.sees(`^ job +running .*attempt 2`, "not crash", "^hello from 1, attempt 2")
	j.press("k")
	j.sees("^hello from 0, attempt 2")
	j.press("q")
	j.sees("s stop the job")
	j.press("s")
	j.sees("not RANK +HOST", shellsTurn)
	require.Equal(t, snapshot.RunStopped, j.now().State)

	j.enter("clear; ranktop")
	j.sees("1 run · 0 live", `^▸ job +stopped`)
	j.press("Enter")
	j.sees("RANK +HOST", "^hello from 0, attempt 2")
	j.confirm("r", `Run job again\?`)
	j.sees(`^ job +running .*attempt 3`)
	j.press("Escape")
	j.sees("1 run · 1 live")
}

func TestCtrlCAsksThenStopsThenKills(t *testing.T) {
	t.Parallel()
	j := prepare(t, 100, `trap 'echo saving' TERM; echo ready; while :; do sleep 0.1; done`)
	j.enter("ranktop run --name job --grace 59m sh worker")
	j.sees("^ready")
	j.press("C-c")
	j.sees(`Stop 1 rank on 1 host\?`)
	require.Contains(t, []snapshot.RunState{snapshot.RunStarting, snapshot.RunRunning}, j.now().State, "asking stops nothing")
	j.press("C-c")
	j.sees(`^ job +stopping`, "^saving", `grace \d+m`)
	j.press("C-c")
	j.sees("not RANK", shellsTurn)
	require.Equal(t, snapshot.RunStopped, j.now().State)
}

func TestDumbTerminalAndPipeGetPlainLines(t *testing.T) {
	t.Parallel()
	j := prepare(t, 100, `echo "hello $1"`)
	j.enter("TERM=dumb ranktop run sh worker dumb; ranktop run sh worker pipe | cat; echo done")
	j.sees(`^\[0\] hello dumb`, `^\[0\] hello pipe`, "^done", "not RANK")
}

// flooding prints numbered lines, at about 50,000 a second, until the file "enough" exists.
const flooding = `i=0; until [ -e enough ]; do seq $((i + 1)) $((i + 2500)); i=$((i + 2500)); sleep 0.05; done; echo "the end"; exec sleep 600`

func (j *realRun) awaitMoreOutput(bytes int) {
	before := len(j.output())
	eventually(j, "the worker prints on", func() bool { return len(j.output()) > before+bytes })
}

func TestFloodSurvivesSuspendAndAClosedTerminal(t *testing.T) {
	t.Parallel()
	const moreThanAnyBuffer = 400_000
	j := prepare(t, 80, flooding)
	ui := j.start("ranktop run --name job sh worker")
	j.sees("RANK", `^\d+$`)
	j.press("l")
	j.sees("not RANK")
	j.press("Up")
	j.sees(`held, \d{4,} new lines`)
	j.press("G", "C-z")
	j.sees("Stopped")
	j.awaitMoreOutput(moreThanAnyBuffer)
	j.enter("fg")
	j.sees("log of rank 0", "following", `^\d+$`)
	j.terminal.Close()
	awaitGone(t, ui)
	j.awaitMoreOutput(moreThanAnyBuffer)

	j.h.Touch("enough")
	back := sitDown(t, j.h, 80, 24)
	back.enter("ranktop attach job")
	back.sees("running", `^\d+\nthe end`)
	for i, line := range strings.Fields(strings.TrimSuffix(j.output(), "the end\n")) {
		if line != strconv.Itoa(i+1) {
			t.Fatalf("line %d of the log is %q", i+1, line)
		}
	}
}

const debugged = `import os, time
x = 6 * 7
if os.environ["RANK"] == "1":
    breakpoint()
    print("went on")
time.sleep(600)
`

func TestTypingIntoPdb(t *testing.T) {
	t.Parallel()
	python := need.Python(t, "ml")
	j := prepare(t, 100, debugged)
	j.enter("ranktop run --name job -n 2 " + python + " worker")
	j.sees("input +rank 1", "^▸ 1 .*waiting for input", `^\(Pdb\)`, "a type")
	j.press("a")
	j.sees("Keys go to rank 1", `^\(Pdb\)`, "not RANK")
	j.press("x + 2", "BSpace", "1", "C-a", "p ", "Enter")
	j.sees(`^\(Pdb\) p x \+ 1\n43$`)
	j.press("half a line")
	j.sees(`^\(Pdb\) half a line`)
	pid := j.now().Workers[1].PID
	eventually(t, "readline waits, which is when it heeds a signal", func() bool { return strings.HasPrefix(processState(pid), "S") })
	j.press("C-c")
	j.sees(`KeyboardInterrupt.*\n+\(Pdb\)`)
	j.press("C-]")
	j.sees("RANK", "log of rank 1")

	console := j.h.Command("console", "job", "--rank", "1")
	input, err := console.StdinPipe()
	require.NoError(t, err)
	piped := j.h.Launch(console)
	fmt.Fprint(input, "p x * 2\nc\n")
	piped.AwaitOutput("84\n") // from the end of its input, it would wait only a second
	require.NoError(t, input.Close())
	require.NotContains(t, piped.Wait().Exits(0).Stdout, "\x1b")
	j.sees("^84$", "went on")
	require.Empty(t, j.output())
}

const notesResizes = `import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGWINCH})
print("ready")
for line in sys.stdin:
    print(line.strip(), "resized" if signal.sigtimedwait({signal.SIGWINCH}, 0) else "same")
`

func TestAWorkerIsToldOfItsSizeOnlyWhenThatChanges(t *testing.T) {
	t.Parallel()
	python := need.Python(t, "ml")
	j := prepare(t, 100, notesResizes)
	j.enter("ranktop run --detach --name job " + python + " worker && ranktop console job --rank 0")
	j.sees("Keys go to rank 0", "^ready")
	j.press("one", "Enter", "two", "Enter")
	j.sees("^two same")
	j.resize(91, 23)
	eventually(t, "the new size reaches the worker", func() bool {
		j.press("three", "Enter")
		return strings.Contains(j.h.OK("logs", "job").Stdout, "three resized")
	})
}

func TestTypingIntoAWorkerOnPipesIsEchoed(t *testing.T) {
	t.Parallel()
	j := prepare(t, 100, `echo ready; read line; echo "got <$line>"; read line`)
	plain := j.h.Start("run", "--plain", "--name", "job", "sh", "worker")
	plain.AwaitOutput("ready")
	j.enter("ranktop console job --rank 0; echo left")
	j.sees("Keys go to rank 0", "^ready")
	j.press("gone", "C-u", "hé", "BSpace", "i")
	j.sees("^hi$")
	j.press("Enter")
	j.sees("^hi\ngot <hi>$", "not ^left")
	j.press("Enter")
	j.sees("^left")
	plain.Wait().Exits(0)
}

func TestHangOfTheDemoIsShownAndExplained(t *testing.T) {
	t.Parallel()
	j := prepare(t, 100, "")
	j.enter("ranktop demo --name job -n 2 --hang")
	j.sees(`^  hang +rank \d`, `^▸ \d .* hang `)
	j.press("e")
	j.sees(`to blame +rank \d`, "─ stacks")
}
