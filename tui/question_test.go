package tui

import (
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
)

// changed shows the model a training run with these edits.
func changed(m *model, edits ...func(*snapshot.Run)) tea.Cmd {
	run := trainingRun("resnet", 2)
	for _, edit := range edits {
		edit(run)
	}
	return m.runChanged(digestOf(run))
}

func failed(run *snapshot.Run) { run.State = snapshot.RunFailed }

func TestEndOfTheRunAnswersHowToQuit(t *testing.T) {
	for _, key := range []string{"q", "ctrl+c"} {
		m := offline(trainingRun("resnet", 2), 80, 24)
		screenAfter(m, key)
		require.Nil(t, changed(m))
		require.Contains(t, screenAfter(m), "Esc cancel")
		require.Equal(t, tea.QuitMsg{}, changed(m, failed)())
	}
}

func TestQuestionGoesWithItsSubject(t *testing.T) {
	timed := func(run *snapshot.Run) { run.Deadline = &snapshot.Deadline{Name: "run"} }
	goes := func(edit func(*snapshot.Run), why string, keys ...string) {
		t.Helper()
		m := offline(trainingRun("resnet", 2), 80, 24)
		changed(m, timed)
		screenAfter(m, keys...)
		changed(m, timed)
		require.True(t, m.dialog != nil || m.entry != nil, keys)
		require.Nil(t, changed(m, edit), keys)
		require.True(t, m.dialog == nil && m.entry == nil, keys)
		require.Contains(t, screenAfter(m), why, keys)
	}
	for _, keys := range [][]string{{"x"}, {"X"}, {"r"}, {"R"}, {"+"}, {"!"}, {"6", "b"}, {"p", "X"}} {
		goes(failed, "The run has ended.", keys...)
	}
	goes(func(run *snapshot.Run) { run.State = snapshot.RunStopping }, "stopping already", "x")
	goes(crashed(0), "There is no process", "!", "usr1", "enter")
	goes(func(*snapshot.Run) {}, "No timeout is running.", "+")
	goes(func(run *snapshot.Run) { run.Hosts[0].State = snapshot.HostBlacklisted }, "blacklisted already", "6", "b")
}

func TestRunAgainIsNotAskedOfARunThatRuns(t *testing.T) {
	m := offline(trainingRun("resnet", 2), 80, 24)
	m.options.Again = func(runs.Folder) error { return nil }
	changed(m, failed)
	require.Contains(t, screenAfter(m, "r"), "Run resnet again?")
	changed(m)
	require.NotContains(t, screenAfter(m), "Run resnet again?")
}

func TestFilterOutlivesTheRun(t *testing.T) {
	m := offline(trainingRun("resnet", 2), 80, 24)
	screenAfter(m, "x", "esc", "/")
	changed(m, failed)
	require.Contains(t, screenAfter(m), "Filter by")
}

func TestRestOfAPasswordThatNobodyWantsIsNoKeys(t *testing.T) {
	m := offline(trainingRun("resnet", 2), 80, 24)
	changed(m, func(run *snapshot.Run) { run.Prompt = &snapshot.Prompt{ID: 1, Host: "lab1"} })
	m.Update(redraw{})
	screenAfter(m, "s", "e")
	changed(m)
	require.Contains(t, screenAfter(m, "x", "y"), "lab1 asks no longer. Press Enter. ****")
	require.Nil(t, m.press(keyNamed("enter")), "nothing is sent")
	require.Nil(t, m.entry)
}
