package tui

import (
	"context"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/tui/scrollback"
	"ranktop/tui/series"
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

	selected int  // a worker's ID, or nobody
	chosen   bool // the user has selected it, so a verdict does not move the selection
	leaving  bool // the interface quits once the run is over
	reviving bool // an ended run is being started again
	offered  int  // the ssh prompt that was put to the user last

	table                        table
	rankMap                      rankMap
	log                          logPane
	plots                        plots
	hosts                        hostList
	timeline                     timeline
	stacks, details, explanation document
	described, stacked           inquiry
	native                       bool // stacks include those of native programs
}

// nobody is no worker's ID, and does not mean all workers either.
const nobody = -2

func (m *model) open(folder runs.Folder) tea.Cmd {
	ctx, cancel := context.WithCancel(m.ctx)
	m.session = session{
		folder: folder, life: ctx, close: cancel, offered: noPromptYet,
		run:    digestOf(&snapshot.Run{Header: snapshot.Header{Name: folder.Name(), State: "opening"}}),
		log:    logPane{pager: scrollback.NewPager()},
		plots:  plots{history: &series.History{}},
		stacks: document{write: writeStacks}, details: document{write: writeDetails}, explanation: document{write: writeExplanation},
	}
	m.view, m.trail = tableView, nil
	return m.watch()
}

// closeRun goes back to the list of runs.
func (m *model) closeRun() {
	m.close()
	m.session, m.view, m.trail = session{}, runsView, nil
	m.dialog, m.entry = nil, nil // they were about that run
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
	return guarded(func() tea.Msg {
		deliver(work())
		return nil
	})
}

func (m *model) show(run *digest) {
	m.run = run
	asking := m.dialog != nil || m.entry != nil
	if v := run.Verdict; v != nil && len(v.Culprits) > 0 && alarming(v.Kind) && !m.chosen && !asking && m.view == tableView {
		m.selected = v.Culprits[0].ID
	}
	if m.worker() == nil && m.table.filter == "" && len(run.Workers) > 0 {
		m.selected = run.Workers[min(run.index(m.selected), len(run.Workers)-1)].ID
	}
	m.table.arrange(m)
}

func (m *model) choose(id int) {
	m.selected, m.chosen = id, true
	m.table.arrange(m)
}

func alarming(kind snapshot.Kind) bool { return kind != snapshot.Stall && kind != snapshot.Straggler }

func (m *model) paused() bool { return !m.pausedAt.IsZero() }

func (m *model) togglePause() {
	m.plots.history.Frozen.Store(!m.paused())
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

// over reports whether no job is running behind the screen.
func (m *model) over() bool { return m.folder == "" || m.latest != nil && m.latest.State.Over() }

func (m *model) worker() *snapshot.Worker { return m.run.Worker(m.selected) }
