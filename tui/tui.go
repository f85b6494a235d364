// Package tui is ranktop's full-screen interface. It is only a client of a
// run: whatever happens to it or to its terminal, the run goes on.
package tui

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"golang.org/x/term"

	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
)

// Options is what the screens need from the command line.
type Options struct {
	// Again starts an ended run again, as its next attempt in the same folder,
	// and returns once it is live.
	Again func(runs.Folder) error
}

const (
	hangupPoll = time.Second
	// guestsInterrupt is how long after a guest has left a SIGINT still counts as
	// its Ctrl-C. A pager can die of one before this process has seen it.
	guestsInterrupt = 3 * time.Second
)

// Show shows a run until the user leaves, and returns its latest snapshot,
// which is nil if none came.
func Show(folder runs.Folder, o Options) (*snapshot.Run, error) {
	m := newModel(o)
	err := m.runProgram(func() tea.Cmd { return m.open(folder) })
	return m.latest, err
}

// painted is the model as Bubble Tea runs it, with frames going to the screen.
type painted struct{ *model }

func (p painted) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	_, cmd := p.model.Update(msg)
	return p, cmd
}

func (p painted) View() string {
	p.screen.paint(p.model.View())
	return ""
}

func (m *model) runProgram(start func() tea.Cmd) error {
	ctx, leave := signal.NotifyContext(context.Background(), syscall.SIGHUP, syscall.SIGTERM)
	defer leave()
	// Never stopped: a closed terminal's SIGHUP may come after its closing has been noticed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGWINCH, syscall.SIGCONT)
	defer signal.Stop(signals)
	if err := m.screen.take(); err != nil {
		return fmt.Errorf("the screen needs a terminal: %w", err)
	}
	defer m.screen.release() // also before a panic is printed
	m.keyboard.closed = leave
	defer m.keyboard.Lock() // for good: what is typed from then on is the shell's

	program := tea.NewProgram(painted{m}, tea.WithInput(&m.keyboard), tea.WithoutRenderer(), tea.WithoutSignalHandler(), tea.WithoutCatchPanics())
	defer context.AfterFunc(ctx, program.Quit)()
	m.ctx, m.send = ctx, program.Send
	go m.watchTerminal(signals, leave)
	m.refresh()
	m.start = start()
	if _, err := program.Run(); ctx.Err() == nil && !hungUp() {
		return errors.Join(err, m.failure)
	}
	return nil
}

// watchTerminal also looks at the terminal itself, as no SIGHUP need come when it closes.
func (m *model) watchTerminal(signals <-chan os.Signal, leave func()) {
	defer leave()
	poll := time.NewTicker(hangupPoll)
	defer poll.Stop()
	for !hungUp() {
		select {
		case <-m.ctx.Done():
			return
		case <-poll.C:
		case s := <-signals:
			go m.send(change(func(m *model) tea.Cmd { // it waits for as long as the terminal is lent
				if s == os.Interrupt && m.now.Sub(m.takenBack) > guestsInterrupt {
					leave()
				}
				m.refresh()
				return nil
			}))
		}
	}
}

// refresh takes the terminal's size anew, and trusts nothing that is on it.
func (m *model) refresh() {
	if m.width, m.height, _ = term.GetSize(terminalFD()); m.width <= 0 || m.height <= 0 {
		m.width, m.height = 80, 24 // a serial line, or a pty that nobody has sized
	}
	m.screen.forget()
}

// lendTerminal lets a guest have the terminal to itself. The event loop waits meanwhile.
func lendTerminal(guest func() error) tea.Cmd {
	lend := change(func(m *model) tea.Cmd {
		m.keyboard.Lock()
		defer m.keyboard.Unlock()
		m.screen.release()
		err := errors.Join(guest(), m.screen.take())
		m.now = time.Now()
		m.takenBack = m.now
		if m.refresh(); err != nil {
			m.complain(err.Error())
		}
		return nil
	})
	return func() tea.Msg { return lend }
}
