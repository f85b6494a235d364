package tui

import (
	"context"
	"errors"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"ranktop/supervisor/control"
	"ranktop/supervisor/logs"
	"ranktop/supervisor/snapshot"
	"ranktop/tui/scrollback"
)

// offline returns a model that shows a snapshot. Its commands are never run.
func offline(run *snapshot.Run, width, height int) *model {
	m := newModel(Options{})
	m.ctx, m.display, m.width, m.height = context.Background(), display{}, width, height
	m.open("/nowhere/resnet")
	m.runChanged(digestOf(run))
	return m
}

func keyNamed(name string) tea.KeyMsg {
	for kind := tea.KeyF20; kind <= tea.KeyBackspace; kind++ {
		if kind != tea.KeyRunes && kind.String() == name {
			return tea.KeyMsg{Type: kind}
		}
	}
	return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)}
}

const hostile = "日本\x1b]0;title\a\x1b[2J\x1b]52;c;eA==\a\u009b6n\r\n\t👩‍🔬é\xff\x1b[38;5;196mred"

func hostileRun(ranks int) *snapshot.Run {
	run := trainingRun(hostile, ranks)
	run.Attempt, run.Waiting, run.WholeJobOnly, run.Workdir = 3, hostile, hostile, hostile
	run.Deadline, run.Tracker.Protocol = &snapshot.Deadline{Name: hostile}, hostile
	if ranks == 2 {
		run.Prompt = &snapshot.Prompt{Host: hostile, Text: hostile}
	}
	run.Events = []snapshot.Event{{Seq: 1, Text: hostile}, {Seq: 2, Text: strings.Repeat(hostile, 40)}}
	for i := range run.Workers {
		w, h := &run.Workers[i], &run.Hosts[i/ranksPerHost]
		w.Host, w.Note, w.LastLine, w.Deadline, w.Metrics = hostile, hostile, hostile, run.Deadline, map[string]float64{hostile: 1e300}
		w.Earlier, w.GPUs, w.Step = []snapshot.Attempt{{Host: hostile, Reason: hostile, Number: 1, State: snapshot.Failed, Ended: time.Now()}}, []snapshot.GPU{{Name: hostile}}, new(int64(i*i*i))
		if i >= ranksPerHost {
			h.State, h.Deadline = snapshot.HostSilent, run.Deadline
		}
		h.Name, h.Detail, h.Address, h.AddressReason, h.GPUs = hostile, hostile, hostile, hostile, w.GPUs
	}
	if ranks%2 == 1 {
		run.Verdict = &snapshot.Verdict{Kind: snapshot.Hang, Summary: hostile, Evidence: []string{hostile}, LastLines: []string{hostile}, Log: hostile,
			Culprits: []snapshot.Culprit{{ID: ranks - 1, Host: hostile, File: hostile}}}
	}
	return run
}

func TestAnyKeysAtAnySizeGiveASafeFrame(t *testing.T) {
	keys := []string{"backspace", "0"}
	for _, group := range keyTable() {
		for _, b := range group.bindings {
			keys = append(keys, strings.Fields(b.keys)...)
		}
	}
	sgr := regexp.MustCompile(`\x1b\[[0-9;:]*m`)
	runs := rapid.Custom(func(t *rapid.T) *snapshot.Run {
		return hostileRun(rapid.SampledFrom([]int{0, 1, 2, 9, 70}).Draw(t, "ranks"))
	})
	rapid.Check(t, func(t *rapid.T) {
		m := offline(runs.Draw(t, "run"), 80, 24)
		m.display = display{rapid.Bool().Draw(t, "colourless"), rapid.Bool().Draw(t, "ascii")}
		m.log.page.Lines = []scrollback.Line{{Text: hostile}, {Source: logs.Source{Attempt: 2}, Text: strings.Repeat("語", 200), Workers: []int{0, 1}}}
		m.described.reply.Details = &control.Details{Command: []string{hostile}, Environment: []string{hostile}, Links: []string{hostile}, Processes: []control.Process{{Command: hostile}}}
		m.stacked.reply.Stacks = []string{hostile}
		for i, value := range rapid.SliceOfN(rapid.SampledFrom([]float64{0, 1, -1, math.MaxFloat64, -math.MaxFloat64, 1e-320}), 0, 4).Draw(t, "values") {
			m.plots.history.Add(logs.Point{Attempt: i / 2, Step: int64(i % 3 * 1e9), Metrics: map[string]float64{hostile: value}})
		}
		for range 20 {
			switch rapid.IntRange(0, 9).Draw(t, "what") {
			case 8:
				m.width, m.height = rapid.IntRange(1, 200).Draw(t, "width"), rapid.IntRange(1, 50).Draw(t, "height")
			case 9:
				m.runChanged(digestOf(runs.Draw(t, "run")))
			default:
				m.Update(keyNamed(keys[rapid.IntRange(0, 1<<20).Draw(t, "key")*7919%len(keys)]))
			}
			lines := strings.Split(m.View(), "\n")
			require.Len(t, lines, m.height)
			for _, line := range lines {
				text := sgr.ReplaceAllString(line, "")
				require.LessOrEqual(t, widthOf(line), m.width, "%q", line)
				require.False(t, strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r >= 0x7f && (r < 0xa0 || m.display.ascii) }), "%q", line)
			}
		}
	})
}

func TestOddRankOfAHundredThousandIsInView(t *testing.T) {
	run := trainingRun("resnet", 100_000)
	run.Workers[77_777].Step = new(int64(500))
	m := offline(run, 80, 24)
	require.Regexp(t, `(?m)^! 77777 .* 500/1000`, ansi.Strip(m.View()))
	m.Update(keyNamed("2"))
	screen := ansi.Strip(m.View())
	require.Regexp(t, `■ ?▼ ?■`, screen)
	require.Contains(t, screen, "a cell shows the worst of")
	m.Update(keyNamed("e"))
	require.Contains(t, ansi.Strip(m.View()), "rank 77777: 120 steps behind")
	require.Equal(t, 77_777, m.selected)
}

func TestFilter(t *testing.T) {
	run := trainingRun("resnet", 12)
	crashed(5)(run)
	for filter, want := range map[string][]int{
		"1": {1}, "0-1,10": {0, 1, 10}, "10-": {10, 11}, "3,": {3}, "LAB3": {8, 9, 10, 11}, "lab2 running": {4, 6, 7}, "failed": {5}, "nothing": {},
	} {
		rows, _ := arrangement{filter: filter}.rows(digestOf(run), nobody, nil)
		require.Equal(t, want, each(rows, func(r row) int { return r.worker.ID }), filter)
	}
}

func TestWithoutColoursKeepsEmphasis(t *testing.T) {
	require.Equal(t, "\x1b[1m\x1b[7ma\x1b[mb\x1b[1mc\x1b[0m", withoutColours("\x1b[1;7;31ma\x1b[mb\x1b[1;38;5;7mc\x1b[38:5:1m\x1b[0m"))
}

func TestReadings(t *testing.T) {
	require.Equal(t, []string{"29%", "99%", "100%"}, each([]float64{0.29, 0.999, 1.2}, percent))
	require.Equal(t, []string{"0", "0.3100", "3", "12.50", "1235", "3.00e-04", "-1.20e+09"}, each([]float64{0, 0.31, 3, 12.5, 1234.6, 3e-4, -1.2e9}, reading))
	require.Equal(t, []string{"0s", "59s", "1m01s", "1h00m", "2d01h"}, each([]time.Duration{-time.Second, 59 * time.Second, 61 * time.Second, time.Hour, 49 * time.Hour}, span))
}

func TestTableShowsTheTrainingLoss(t *testing.T) {
	for _, names := range [][]string{
		{"loss", "train_loss", "val_loss"}, {"Train_Loss", "Test_Loss", "Avg_loss", "Acc"}, {"total_loss", "eval_loss", "best_loss"},
		{"train-logloss", "eval-logloss"}, {"learn", "best", "test"}, {"Train_Acc", "Test_Acc", "learning_rate"},
		{"train_loss", "best_train_loss", "avg_train_loss"},
	} {
		run := trainingRun("resnet", 1)
		run.Workers[0].Metrics = map[string]float64{}
		for _, name := range names {
			run.Workers[0].Metrics[name] = 1
		}
		require.Equal(t, names[0], digestOf(run).metric)
	}
}

func TestWideProgressBarKeepsItsNumbers(t *testing.T) {
	bar := "train:  50%|" + strings.Repeat("█", 30) + spaces(30) + "| 20/40 [00:01<00:01]"
	require.Equal(t, "train:  50%|█████     | 20/40 [00:01<00:01]", squeezeBar(bar, 43))
	require.Equal(t, bar, squeezeBar(bar, 100))
}

func screenAfter(m *model, keys ...string) string {
	for _, key := range keys {
		m.Update(keyNamed(key))
	}
	return ansi.Strip(m.View())
}

func TestRanksOfASilentHostAreNeitherRunningNorBehind(t *testing.T) {
	run := trainingRun("resnet", 12)
	h := &run.Hosts[2]
	h.State, h.Deadline = snapshot.HostSilent, &snapshot.Deadline{Name: "host", At: time.Now().Add(time.Hour - time.Minute)}
	for id := 8; id < 12; id++ {
		run.Workers[id].Step, run.Workers[id].Deadline = new(int64(500)), h.Deadline
	}
	m := offline(run, 70, 40)
	require.Regexp(t, `(?ms)no word from lab3; giving up in 5\dm.*^  8 +lab3 +host silent`, screenAfter(m))
	require.Equal(t, nobody, m.run.odd)
	require.Regexp(t, `(?s)4 silent · 8 running.*\? \? \? \?`, screenAfter(m, "2"))
	require.Regexp(t, `(?m)^  lab3 +silent +4 +host 5\dm`, screenAfter(m, "6"))
	require.Regexp(t, `cannot be extended, as its agent cannot\s+be told\.$`, screenAfter(m, "+"))
}

func TestRestartSaysWhy(t *testing.T) {
	run := trainingRun("resnet", 2)
	run.Workers[1].Attempt = 2
	run.Workers[1].Earlier = []snapshot.Attempt{{Number: 1, State: snapshot.Failed, Ended: time.Now(), Reason: "raised ValueError"}}
	m := offline(run, 80, 24)
	const why = "ago in attempt 1: raised ValueError"
	require.Contains(t, screenAfter(m), why)
	m.now = m.now.Add(2 * setbackTime)
	require.NotContains(t, screenAfter(m), why)
	screenAfter(m, "[")
	require.Equal(t, 1, m.log.attempt, "a rank that restarted alone has an earlier attempt")
	require.Regexp(t, "last failure .*"+why, screenAfter(m, "e"))
}

func TestVerdictAndItsEventKeepTheirLines(t *testing.T) {
	run := trainingRun("resnet", 4)
	hung(2)(run)
	run.Verdict.Summary += "."
	run.Events = []snapshot.Event{{Seq: 1, At: run.Started, Text: strings.Join(run.Verdict.Lines(), "\n")}}
	screen := screenAfter(offline(run, 110, 24), "7")
	require.Regexp(t, `(?m)^  hang  rank 2 .*asleep\.\n {8}The others`, screen)
	require.Regexp(t, `· hang  rank 2 .*asleep\.\n +The others.*\n +No rank`, screen)
}

func TestExtendingMeansOneRankOnlyInItsDetails(t *testing.T) {
	run := trainingRun("resnet", 2)
	run.Workers[0].Deadline = &snapshot.Deadline{Name: "step"}
	m := offline(run, 80, 24)
	require.Contains(t, screenAfter(m, "+"), "timeouts of the job?")
	require.Contains(t, screenAfter(m, "esc", "enter", "+"), "timeouts of rank 0 on lab1?")
}

func TestRunThatStartsAgainAsksItsFirstQuestionAgain(t *testing.T) {
	asking, ended := trainingRun("resnet", 1), trainingRun("resnet", 1)
	asking.Prompt, ended.State = &snapshot.Prompt{ID: 1, Host: "lab1"}, snapshot.RunFailed
	m := offline(asking, 80, 24)
	for range 2 {
		m.Update(redraw{})
		require.Contains(t, screenAfter(m), "Answer to lab1")
		screenAfter(m, "esc")
		m.runChanged(digestOf(ended))
		m.runChanged(digestOf(asking))
	}
}

func TestLongVerdictLosesNoWord(t *testing.T) {
	summary := "before-run hook failed. OK. " + strings.Repeat("It said more. ", 8) + "End."
	for _, kind := range []snapshot.Kind{snapshot.Crash, snapshot.HostFault, snapshot.Hang} {
		shown := ansi.Strip(strings.Join(verdictLines(&snapshot.Verdict{Kind: kind, Summary: summary}, 80), " "))
		require.Equal(t, strings.Fields(string(kind)+" "+summary), strings.Fields(shown))
	}
}

func TestRunThatCannotBeReadTakesItsQuestionsAlong(t *testing.T) {
	for _, asking := range []string{"/", "q"} {
		m := offline(trainingRun("resnet", 2), 80, 24)
		m.runs = &runList{}
		screenAfter(m, asking)
		m.watchFailed(errors.New("it is gone"))
		require.Regexp(t, `(?s)\A ranktop +0 runs · 0 live\s+it is gone\z`, screenAfter(m))
	}
}

func TestNativeStacksAreReadEvenIfOthersWereOnTheirWay(t *testing.T) {
	m := offline(trainingRun("resnet", 2), 80, 24)
	m.send = func(msg tea.Msg) { m.Update(msg) }
	m.visit(stacksView)
	answer := m.readStacks()
	screenAfter(m, "N")
	answer()
	require.Contains(t, screenAfter(m), "native programs too · reading")
}

func TestEndlessTimeLeftIsNotZero(t *testing.T) {
	run := trainingRun("resnet", 1)
	run.Workers[0].SecondsLeft = 1e18
	require.Contains(t, screenAfter(offline(run, 80, 24)), ">99d left")
}

func FuzzFilter(f *testing.F) {
	f.Add("0-3,7 LAB2", "4-")
	run := digestOf(trainingRun("resnet", 12))
	f.Fuzz(func(t *testing.T, first, second string) {
		a, b, both := run.matcher(first), run.matcher(second), run.matcher(first+" "+second)
		for i := range run.Workers {
			w := &run.Workers[i]
			require.Equal(t, a(w) && b(w), both(w))
		}
	})
}
