package tui

import (
	"cmp"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// screen writes frames to the terminal as they are made. Bubble Tea's own
// renderer waits for a ticker, which delays each key and, at any rate that
// feels quick, costs about 1% of a core while nothing changes.
type screen struct {
	before *term.State // the shell's modes, and not those that a guest has left behind
	taken  bool
	shown  []string
}

// Lines do not wrap, since terminals disagree with each other on the width of emoji.
const (
	takeTerminal   = ansi.SetModeAltScreenSaveCursor + ansi.HideCursor + ansi.ResetModeAutoWrap + ansi.SetModeBracketedPaste
	returnTerminal = ansi.ResetModeBracketedPaste + ansi.SetModeAutoWrap + ansi.ShowCursor + ansi.ResetModeAltScreenSaveCursor
)

func terminalFD() int { return int(os.Stdout.Fd()) }

func hungUp() bool { return !term.IsTerminal(terminalFD()) }

// write ignores errors: a closed terminal is noticed by hungUp.
func (s *screen) write(text string) {
	if s.taken && text != "" {
		_, _ = os.Stdout.WriteString(text)
	}
}

func (s *screen) take() error {
	modes, err := term.MakeRaw(terminalFD())
	if err == nil {
		s.before, s.taken = cmp.Or(s.before, modes), true
		s.write(takeTerminal)
		s.forget()
	}
	return err
}

func (s *screen) release() {
	if s.taken {
		// The modes come first, or a line typed on seeing the shell's screen would lose its Enter.
		_ = term.Restore(terminalFD(), s.before) // fails only when the terminal is gone
		s.write(returnTerminal)
		s.taken = false
	}
}

// forget makes the next frame a whole one.
func (s *screen) forget() { s.shown = nil }

func (s *screen) paint(frame string) {
	var out strings.Builder
	lines := strings.Split(frame, "\n")
	for i, line := range lines {
		if i >= len(s.shown) || line != s.shown[i] {
			out.WriteString(ansi.CursorPosition(1, i+1) + ansi.EraseLineRight + line)
		}
	}
	s.shown = lines
	s.write(out.String())
}

// suspend does what Ctrl-Z does outside raw mode.
func suspend() error {
	// Without a shell to resume it, as under `ssh -t`, the kernel does not stop the process at all.
	const stopsWithin = 200 * time.Millisecond
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	defer signal.Stop(resumed)
	err := syscall.Kill(0, syscall.SIGTSTP)
	select {
	case <-resumed:
	case <-time.After(stopsWithin):
	}
	return err
}
