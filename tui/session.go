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

// session is all that belongs to the open run.
type session struct {
	folder runs.Folder
	life   context.Context
	close  context.CancelFunc

	latest   *snapshot.Run
	run      *digest   // what is shown: the latest, unless paused
	pending  *digest   // what waits behind a pause
	pausedAt time.Time // zero when the display is live

	selected int // a worker's ID
	leaving  bool
	reviving bool
	answered int

	table table
}

func (m *model) open(folder runs.Folder) tea.Cmd {
	ctx, cancel := context.WithCancel(m.ctx)
	m.session = session{folder: folder, life: ctx, close: cancel, answered: -1}
	m.run = digestOf(&snapshot.Run{Header: snapshot.Header{Name: folder.Name(), State: snapshot.RunStarting}})
	m.view, m.trail = tableView, nil
	return m.watch()
}

// deliver returns a function through which background work changes this
// session, and no later one.
func (m *model) deliver() func(change) {
	ctx, send := m.life, m.send
	return func(c change) {
		send(change(func(m *model) tea.Cmd {
			if ctx.Err() != nil {
				return nil
			}
			return c(m)
		}))
	}
}

// background does slow work off the event loop, then applies its result.
func (m *model) background(work func() change) tea.Cmd {
	deliver := m.deliver()
	return func() tea.Msg {
		deliver(work())
		return nil
	}
}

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
	m.askPrompt()
	if alarmRaised(before, run.Run) {
		return emit("\a")
	}
	return nil
}

func (m *model) show(run *digest) {
	m.run = run
	m.table.arrange(m)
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

func alarming(kind snapshot.Kind) bool { return kind != snapshot.Stall && kind != snapshot.Straggler }

// emit writes a sequence that draws nothing. Frames are single writes, so it cannot tear one.
func emit(sequence string) tea.Cmd {
	return func() tea.Msg {
		_, _ = os.Stdout.WriteString(sequence) // a closed terminal is noticed elsewhere
		return nil
	}
}

func (m *model) paused() bool { return !m.pausedAt.IsZero() }

func (m *model) togglePause() {
	if !m.paused() {
		m.pausedAt, m.pending = m.now, m.run
		return
	}
	m.pausedAt = time.Time{}
	m.show(m.pending)
}

// clock is the time that the display stands at.
func (m *model) clock() time.Time {
	if m.paused() {
		return m.pausedAt
	}
	return m.now
}

func (m *model) over() bool { return m.latest != nil && m.latest.State.Over() }

func (m *model) worker() *snapshot.Worker { return m.run.Worker(m.selected) }
