package tui

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/control"
	"ranktop/supervisor/logs"
	"ranktop/supervisor/snapshot"
)

func TestSelectionAndQuestionKeepTheirRank(t *testing.T) {
	t.Parallel()
	s := stage(t, 6)
	u := s.attach(100, 24)
	u.press("j", "j", "j", ">", ">", ">", "I")
	u.sees(`^▸ 3 `, "STEP▼", `^  5 .*\n  4 `)
	u.press("R")
	u.sees(`Restart rank 3 on lab1\?`)
	s.change(crashed(1))
	u.sees("exited with code 1", `Restart rank 3 on lab1\?`)
	u.press("y")
	s.received(control.Request{Op: control.Restart, Worker: 3})
	u.sees(`^▸ 3 `, `^! 1 .*failed 1`)
}

func TestSlipsAndPastesStopNothing(t *testing.T) {
	t.Parallel()
	s := stage(t, 4)
	u := s.attach(80, 24)
	u.press("/", "x", "r", "q", "BSpace")
	u.sees("last line: xr *$")
	u.press("Escape")
	u.sees("not last line:")
	u.provokes(func() { u.tmux("set-buffer", "xy", ";", "paste-buffer", "-p") }, "Pasted text was ignored")
	u.tmux("paste-buffer") // as a terminal without bracketed paste would
	u.sees(`Stop 4 ranks on 1 host\?`)
	u.press("Enter")
	for _, key := range []string{"x", "X", "r", "R", "q", "C-c"} {
		u.sees("not Esc cancel")
		u.press(key)
		u.sees("Esc cancel")
		u.press("Enter")
	}
	u.press("!", "usr1", "Enter")
	u.sees(`Send SIGUSR1 to rank 0 on lab1\?`)
	u.press("y")
	s.received(control.Request{Op: control.Signal, Signal: "SIGUSR1"})
}

func TestCopyAndPager(t *testing.T) {
	t.Parallel()
	s := stage(t, 2)
	s.print(0, "first\n\x1b[31msecond\x1b[m\n")
	paged := filepath.Join(t.TempDir(), "paged")
	u := s.attach(200, 24, "PAGER=cat >"+paged)
	u.press("z")
	u.sees("not RANK", "^first\nsecond$")
	require.Equal(t, "0", u.format("#{mouse_any_flag}"))
	u.provokes(func() { u.press("y") }, regexp.QuoteMeta(s.store.Path(logs.Source{Attempt: 1})))
	eventually(t, "the terminal's clipboard is set", func() bool {
		text, _ := u.terminal.Do("show-buffer")
		return text == "first\nsecond\n"
	})
	u.press("o")
	eventually(t, "the pager gets the log", func() bool {
		text, _ := os.ReadFile(paged)
		return string(text) == "first\nsecond\n"
	})
	s.print(0, "third\n")
	u.sees("log of rank 0", "^third")
}

func TestScrollbackHoldsAndResumes(t *testing.T) {
	t.Parallel()
	s := stage(t, 2)
	printLines := func(from, to int) {
		for i := from; i < to; i++ {
			s.print(0, "line %d.\n", i)
		}
	}
	printLines(0, 100)
	u := s.attach(80, 24)
	u.sees("line 99", "following")
	u.press("l")
	u.sees("not RANK", "line 99")
	u.press("Up", "Up")
	u.sees("held", `line 97\.\n.*help`)
	printLines(100, 5100)
	u.sees("held, 5000 new lines", `line 97\.\n.*help`)
	u.press("/", "LINE", "C-u", "line 4.", "Enter")
	u.sees(`^line 1\.\nline 2\.\nline 3\.\nline 4\.`)
	u.press("n")
	u.sees("no more matches")
	u.press("G")
	u.sees("following", "line 5099")
}

func TestWrapTimesAndEarlierAttempts(t *testing.T) {
	t.Parallel()
	s := stage(t, 1)
	s.print(0, "old\n")
	s.change(func(run *snapshot.Run) { run.Attempt = 2 })
	s.print(0, "%s end\n", strings.Repeat("x", 100))
	u := s.attach(80, 24)
	u.sees("^old\n── attempt 2 ──\nx+…$")
	u.press("w", "t")
	u.sees(`^\d\d:\d\d:\d\d\.\d{3} x+\n +x+ end$`)
	u.press("[")
	u.sees("attempt 1 of 2", " old$", "not xxx")
	u.press("]")
	u.sees("attempt 2 of 2", "not old$", "xxx")
}

func TestSmallScreensKeepTheDiagnosis(t *testing.T) {
	t.Parallel()
	s := stage(t, 16)
	s.change(hung(9))
	u := s.attach(80, 24)
	u.sees(`hang +rank 9 \(lab3\)`, `^▸ 9 .*hang`, "CPU")
	u.resize(40, 10)
	u.sees(`hang +rank 9 \(lab3\)`, "data.py:41", `^▸ 9 .*hang`, "not MEM", "q quit")
	u.resize(1, 1)
	u.sees(`\A.?\n\z`)
	u.resize(80, 24)
	u.sees(`^▸ 9 .*hang`, "CPU")
}

func TestColoursAndCharacters(t *testing.T) {
	t.Parallel()
	s := stage(t, 8).withHistory()
	s.change(func(run *snapshot.Run) {
		for i, state := range []snapshot.WorkerState{snapshot.Pending, snapshot.Starting, snapshot.Stopping, snapshot.Finished, snapshot.Failed, snapshot.Killed, snapshot.Lost} {
			run.Workers[i+1].State = state
		}
	})
	// everyTab returns the styled screens of all tabs.
	everyTab := func(env ...string) (screens string) {
		u := s.attach(130, 30, env...)
		for i, sign := range []string{"(?s)running.*pending.*starting.*stopping.*finished.*failed.*killed.*lost.*UserWarning", "8 ranks", "not RANK", "step 1 ", "load_batch", "MEMORY", "4 events"} {
			u.press(number(i + 1))
			u.sees(sign)
			screens += u.styled()
		}
		return screens
	}
	usual := everyTab()
	require.NotRegexp(t, `\x1b\[([0-9]+;)*[34]8[;:]`, usual, "only the basic colours")
	require.Contains(t, usual, "\x1b[32m")
	require.Regexp(t, `\x1b\[(\d+;)*7m(\x1b\[\d+m)*▸ 0`, usual, "the selection is reverse video and a marker")
	require.NotRegexp(t, `\x1b\[([0-9]+;)*([349][0-8]|10[0-7])[;m]`, everyTab("NO_COLOR=1"))
	ascii := everyTab("LC_ALL=C", "TERM=no-such-terminal")
	require.NotRegexp(t, `[^\x00-\x7f]|\?\?|\?[^ \x1b]`, ascii)
	require.Contains(t, ascii, "> 0")
}

func TestWideCharactersLeaveNoDebris(t *testing.T) {
	t.Parallel()
	s := stage(t, 2)
	s.change(func(run *snapshot.Run) { run.Workers[0].Note = "学習中 🚀" })
	s.print(0, "%s\ne\u0301\tcombining\n\x1b]0;stolen\a\x1b[2J\x1b[H\x1b[31mred\n", strings.Repeat("学習🚀", 40))
	s.print(0, "%s\n", strings.Repeat("👩‍🔬👍🏽❤️", 40))
	s.print(1, "short\n")
	u := s.attach(80, 24)
	screen := u.sees("RANK", "学習🚀学", "e\u0301 {7}combining", "^red$", "👍", `\A resnet`)
	require.Contains(t, u.styled(), "\x1b[31mred")
	require.NotContains(t, u.format("#{pane_title}"), "stolen")
	rows := regexp.MustCompile(`(?m)^. [01] .*620/`).FindAllString(screen, -1)
	require.Equal(t, widthOf(rows[0]), widthOf(rows[1]), screen)
	u.press("j")
	u.sees(`following ─\nshort\n+ Enter details`)
}

func TestEqualLinesFoldAndAFilterHidesNoFailure(t *testing.T) {
	t.Parallel()
	s := stage(t, 6)
	for id := range 6 {
		s.print(id, "UserWarning: TF32 is off\n")
	}
	u := s.attach(80, 24)
	u.press("L")
	u.sees(`^\[0-5\] UserWarning`, "not (?s)UserWarning.*UserWarning")
	u.press("F")
	u.sees(`^\[0\] UserWarning`, `^\[5\] UserWarning`)
	u.press("1", "/", "0", "Enter")
	u.sees("/0 1 of 6", "not ^  1 +lab1")
	s.change(crashed(1))
	u.sees("crash +rank 1 on lab1 exited", `^! 1 .*failed 1`, `^▸ 0 `)
}

func TestBellRingsOncePerAlarm(t *testing.T) {
	t.Parallel()
	s := stage(t, 4)
	u := s.attach(80, 24)
	raw := filepath.Join(t.TempDir(), "raw")
	u.tmux("pipe-pane", "cat >"+raw)
	for _, step := range []struct {
		kind  snapshot.Kind
		bells int
	}{{snapshot.Stall, 0}, {snapshot.Hang, 1}, {snapshot.Hang, 1}, {snapshot.Input, 2}, {snapshot.Crash, 3}} {
		summary := "since " + number(time.Now().UnixNano())
		s.change(func(run *snapshot.Run) { run.Verdict = &snapshot.Verdict{Kind: step.kind, Summary: summary} })
		eventually(t, "the bell has rung "+plural(step.bells, "time"), func() bool {
			written, _ := os.ReadFile(raw)
			return strings.Contains(string(written), summary) && strings.Count(string(written), "\a") == step.bells
		})
	}
}

func TestWaitingExtendingAndRefusals(t *testing.T) {
	t.Parallel()
	s := stage(t, 4)
	s.change(func(run *snapshot.Run) {
		run.Waiting, run.WholeJobOnly = "3 of 4 joined, waiting for rank 2", "PyTorch cannot take one rank back"
		run.Deadline = &snapshot.Deadline{Name: "start", At: time.Now().Add(9*time.Hour + 59*time.Minute)}
		run.Workers[1].Deadline = &snapshot.Deadline{Name: "step", At: time.Now().Add(59 * time.Minute)}
	})
	u := s.attach(100, 24)
	u.sees(`3 of 4 joined, waiting for rank 2 · start 9h\d\dm left`, `^  1 .*step \d+m\d\ds`, "not restart rank")
	u.provokes(func() { u.press("R") }, "PyTorch cannot take one rank back")
	u.press("+")
	u.sees("2 by 10 min")
	u.press("2")
	s.received(control.Request{Op: control.Extend, Worker: control.AllWorkers, By: 10 * time.Minute})
}

func TestHostKeysAndSSHQuestion(t *testing.T) {
	t.Parallel()
	s := stage(t, 8)
	u := s.attach(80, 24)
	u.press("6", "j", "b")
	u.sees(`Blacklist lab2\?`, "the whole job restarts", "y blacklist and restart")
	u.press("y")
	want := []control.Request{{Op: control.Blacklist, Host: "lab2"}}
	s.received(want...)
	s.change(func(run *snapshot.Run) { run.Hosts[1].State = snapshot.HostBlacklisted })
	u.sees("lab2 +blacklisted")
	u.press("u")
	u.sees(`Take lab2 back\?`)
	u.press("y")
	want = append(want, control.Request{Op: control.Readmit, Host: "lab2"})
	s.received(want...)
	s.change(func(run *snapshot.Run) {
		run.Prompt = &snapshot.Prompt{ID: 7, Host: "lab2", Text: "Verification code: "}
	})
	u.sees("ssh lab2 +Verification code:", "Answer to lab2")
	u.press("Escape")
	u.sees("A answer", "Verification code:")
	u.press("A", "xq42")
	u.sees(`lab2: \*{4}`, "not xq42")
	u.press("Enter")
	s.received(append(want, control.Request{Op: control.Answer, Prompt: 7, Data: []byte("xq42")})...)
}

func TestPauseStopsOnlyTheDisplay(t *testing.T) {
	t.Parallel()
	s := stage(t, 2)
	s.print(0, "before\n")
	u := s.attach(80, 24)
	u.sees("^before")
	u.press("p")
	u.sees("display paused")
	u.press("f") // by its answer, the log's reader has heard of the pause
	u.sees("held")
	u.press("f")
	u.sees("not held")
	s.print(0, "after\n")
	s.change(crashed(1))
	eventually(t, "the bell still rings", func() bool { return u.format("#{window_bell_flag}") == "1" })
	u.press("w")
	u.sees("display paused", "not crash", "not ^after")
	u.press("j", "k", "p")
	u.sees("not paused", "crash", "^after")
}
