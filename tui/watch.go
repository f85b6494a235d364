package tui

import (
	"os"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"ranktop/supervisor/control"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
)

func (m *model) watch() tea.Cmd {
	ctx, folder, deliver := m.life, m.folder, m.deliver()
	return m.background(func() change {
		err := control.Watch(ctx, folder, func(run *snapshot.Run) bool {
			digest := digestOf(run)
			deliver(func(m *model) tea.Cmd { return m.runChanged(digest) })
			return ctx.Err() == nil
		})
		return func(m *model) tea.Cmd { return m.watchEnded(err) }
	})
}

func (m *model) watchEnded(err error) tea.Cmd {
	if err == nil {
		return nil
	}
	if m.runs != nil {
		m.closeRun()
		m.complain(err.Error())
		return nil
	}
	m.failure = err
	return tea.Quit
}

func (m *model) runChanged(run *digest) tea.Cmd {
	before := m.latest
	m.latest = run.Run
	if m.leaving && run.State.Over() {
		return tea.Quit
	}
	if m.paused() {
		m.pending = run
	} else {
		m.show(run)
	}
	if alarmRaised(before, run.Run) {
		m.screen.write("\a")
	}
	if len(run.Roles) > 0 && (before == nil || len(before.Roles) == 0) { // the roles name the log files
		return tea.Batch(m.readLog(), m.readMetrics())
	}
	return nil
}

// alarmRaised reports whether a verdict that needs a person has just appeared.
func alarmRaised(before, now *snapshot.Run) bool {
	if now.Verdict == nil || !alarming(now.Verdict.Kind) {
		return false
	}
	if before == nil {
		return !now.State.Over()
	}
	return before.Verdict == nil || before.Verdict.Kind != now.Verdict.Kind
}

func journalTime(folder runs.Folder) time.Time {
	if info, err := os.Stat(folder.Path(runs.JournalFile)); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}
