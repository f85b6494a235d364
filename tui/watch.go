package tui

import (
	"context"
	"os"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"ranktop/supervisor/control"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
)

// revivalPoll is how often an ended run is looked at, as any terminal may start it again.
const revivalPoll = 500 * time.Millisecond

// watch follows the open run through all its lives, until it is closed or cannot be read.
func (m *model) watch() tea.Cmd {
	ctx, folder, deliver := m.life, m.folder, m.deliver()
	return m.background(func() change {
		var err error
		for err == nil {
			written := journalTime(folder) // before the watch, so that no life can fall between the two
			err = control.Watch(ctx, folder, func(run *snapshot.Run) bool {
				digest := digestOf(run)
				deliver(func(m *model) tea.Cmd { return m.runChanged(digest) })
				return ctx.Err() == nil
			})
			if err == nil {
				err = awaitJournalChange(ctx, folder, written)
			}
		}
		return func(m *model) tea.Cmd { return m.watchFailed(err) }
	})
}

// awaitJournalChange takes a journal that has been pruned for an unchanged one.
func awaitJournalChange(ctx context.Context, folder runs.Folder, since time.Time) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(revivalPoll):
		}
		if written := journalTime(folder); !written.IsZero() && !written.Equal(since) {
			return nil
		}
	}
}

func (m *model) watchFailed(err error) tea.Cmd {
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
	m.latest, m.reviving = run.Run, false
	turned := before != nil && before.State.Over() != run.State.Over()
	if turned {
		m.notice, m.offered = notice{}, noPromptYet // the next supervisor numbers its prompts anew
	}
	if m.leaving && run.State.Over() {
		return tea.Quit
	}
	if m.paused() {
		m.pending = run
	} else {
		m.show(run)
	}
	if quit := m.dropMootQuestion(turned || before == nil && m.over()); quit != nil {
		return quit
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
