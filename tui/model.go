package tui

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	tea "github.com/charmbracelet/bubbletea"
)

// model is the state of the whole interface. Only Bubble Tea's event loop touches it.
type model struct {
	options  Options
	display  display
	screen   screen
	keyboard keyboard
	ctx      context.Context
	send     func(tea.Msg)
	start    tea.Cmd
	failure  error

	width, height int
	now           time.Time
	takenBack     time.Time // when a guest last gave the terminal back

	view   viewID
	trail  []viewID // where Esc leads, nearest last
	dialog *dialog
	entry  *entry
	moot   func(*model) string // why the open dialog or entry has lost its subject; may be nil
	notice notice
	help   document
	runs   *runList // nil unless the interface began with the list of runs

	session
}

// change is a message from the background: a step to take in the event loop.
type change func(*model) tea.Cmd

// redraw says that something which views read has changed.
type redraw struct{}

// notice is a passing remark in the bottom line.
type notice struct {
	text  string
	style style
	until time.Time
}

const noticeTime = 6 * time.Second

func newModel(o Options) *model {
	return &model{options: o, display: detectDisplay(), now: time.Now()}
}

func (m *model) Init() tea.Cmd { return tea.Batch(m.start, m.supply(), nextSecond()) }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.now = time.Now()
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.KeyMsg:
		cmd = m.keysTyped(msg)
	case change:
		cmd = msg(m)
	}
	m.offerPrompt()
	return m, tea.Batch(cmd, m.supply())
}

// guarded moves a panic into the event loop, on whose way out the terminal is restored.
func guarded(cmd tea.Cmd) tea.Cmd {
	return func() (msg tea.Msg) {
		defer func() {
			if cause := recover(); cause != nil {
				report := fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
				msg = change(func(*model) tea.Cmd { panic(report) })
			}
		}()
		return cmd()
	}
}

// nextSecond moves the clocks and countdowns.
func nextSecond() tea.Cmd {
	return tea.Every(time.Second, func(time.Time) tea.Msg {
		return change(func(*model) tea.Cmd { return nextSecond() })
	})
}

func (m *model) say(text string) {
	m.notice = notice{text, bold, m.now.Add(noticeTime)}
}

func (m *model) complain(text string) {
	m.notice = notice{text, bold + yellow, m.now.Add(noticeTime)}
}
