// Package tui is ranktop's full-screen interface. It is only a client of a
// run: whatever happens to it or to its terminal, the run goes on.
package tui

import (
	"context"
	"errors"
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
	// framesPerSecond trades the delay of a key against the cost of Bubble
	// Tea's frame ticker, which runs even when nothing changes.
	framesPerSecond = 40
	hangupPoll      = time.Second
)

// Show shows a run until the user leaves, and returns its latest snapshot,
// which is nil if none came.
func Show(folder runs.Folder, o Options) (*snapshot.Run, error) {
	m := newModel(o)
	err := m.runProgram(func() tea.Cmd { return m.open(folder) })
	return m.latest, err
}

func (m *model) runProgram(start func() tea.Cmd) error {
	ctx, leave := signal.NotifyContext(context.Background(), syscall.SIGHUP, syscall.SIGTERM)
	defer leave()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	go m.awaitHangup(ctx, interrupts, leave)

	program := tea.NewProgram(m, tea.WithContext(ctx), tea.WithAltScreen(),
		tea.WithFPS(framesPerSecond), tea.WithoutSignalHandler())
	m.ctx, m.send = ctx, program.Send
	m.width, m.height, _ = term.GetSize(int(os.Stdout.Fd()))
	m.start = start()
	_, err := program.Run()
	if !errors.Is(err, tea.ErrProgramPanic) && (ctx.Err() != nil || hungUp()) {
		return nil
	}
	return errors.Join(err, m.failure)
}

// awaitHangup also looks at the terminal itself, as no SIGHUP need come when it closes.
func (m *model) awaitHangup(ctx context.Context, interrupts <-chan os.Signal, leave func()) {
	defer leave()
	poll := time.NewTicker(hangupPoll)
	defer poll.Stop()
	for !hungUp() {
		select {
		case <-ctx.Done():
			return
		case <-interrupts:
			if !m.lent.Load() {
				return
			}
		case <-poll.C:
		}
	}
}

func hungUp() bool { return !term.IsTerminal(int(os.Stdout.Fd())) }
