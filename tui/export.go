package tui

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"ranktop/supervisor/logs"
	"ranktop/tui/screentext"
	"ranktop/tui/scrollback"
)

// maxCopyBytes keeps the sequence, in base64, within the 100,000 bytes that terminals commonly take.
const maxCopyBytes = 64 << 10

// copyLines goes through the terminal (OSC 52), so it reaches the user's own clipboard over SSH.
func (m *model) copyLines(lines []string) {
	text := strings.Join(lines, "\n") + "\n"
	m.screen.write(ansi.SetSystemClipboard(strings.ToValidUTF8(text[:min(len(text), maxCopyBytes)], "")))
}

func (m *model) copyLog() {
	if len(m.log.shown) == 0 {
		m.complain("There is no output to copy.")
		return
	}
	var lines []string
	store, merged := m.store(), m.log.page.Worker == scrollback.AllWorkers
	for _, line := range m.log.shown {
		lines = append(lines, exported(store, line, merged))
	}
	path := store.Path(m.log.shown[len(lines)-1].Source)
	if merged {
		path = m.folder.Path("logs")
	}
	m.say("Copied " + plural(len(lines), "line") + " of " + path)
	m.copyLines(lines)
}

func exported(store logs.Store, line scrollback.Line, merged bool) string {
	if merged {
		return "[" + bare(printers(store.Roles, line)) + "] " + screentext.Bare(line.Text)
	}
	return screentext.Bare(line.Text)
}

func (m *model) copyDocument() {
	_, lines := m.current().(*document).write(m)
	for i := range lines {
		lines[i] = ansi.Strip(lines[i])
	}
	m.say("Copied " + plural(len(lines), "line") + ".")
	m.copyLines(lines)
}

func (m *model) openPager() tea.Cmd {
	ctx, store, filter := m.ctx, m.store(), m.log.asked.Filter
	return lendTerminal(func() error { return page(ctx, store, filter) })
}

// page pipes the log to the pager. The files themselves keep the streams apart, and hold raw escape sequences.
func page(ctx context.Context, store logs.Store, filter scrollback.Filter) error {
	command := cmp.Or(os.Getenv("PAGER"), "less")
	pager := exec.CommandContext(ctx, "sh", "-c", "exec env "+command)
	pager.Stdout, pager.Stderr = os.Stdout, os.Stderr
	pager.Cancel = func() error { return pager.Process.Signal(syscall.SIGTERM) } // lets it restore the terminal
	pipe, err := pager.StdinPipe()
	if err == nil {
		err = pager.Start()
	}
	if err == nil {
		go func() {
			defer pipe.Close()
			out := bufio.NewWriter(pipe)
			defer out.Flush()
			// An error means that the pager has been left before the end.
			_ = scrollback.Each(store, filter, func(line scrollback.Line) error {
				_, err := fmt.Fprintln(out, exported(store, line, filter.Worker == scrollback.AllWorkers))
				return err
			})
		}()
		if err = pager.Wait(); pager.ProcessState != nil && pager.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGINT {
			return nil // left with Ctrl-C
		}
	}
	if err != nil {
		return fmt.Errorf("the pager %q failed (%w); set PAGER to another", command, err)
	}
	return nil
}
