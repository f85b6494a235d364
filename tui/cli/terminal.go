package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"ranktop/ssh"
	"ranktop/supervisor"
	"ranktop/supervisor/control"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/tui/screentext"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// inBackground reports whether reading the terminal would suspend this process.
func inBackground(fd uintptr) bool {
	group, err := unix.IoctlGetInt(int(fd), unix.TIOCGPGRP)
	return err == nil && group != unix.Getpgrp()
}

// hasScreen reports whether a full-screen view can be shown.
func hasScreen() bool {
	return isTerminal(os.Stdin) && isTerminal(os.Stdout) && os.Getenv("TERM") != "dumb" && !inBackground(os.Stdin.Fd())
}

// hasTerminal reports whether a person can be asked, however the standard streams are redirected.
func hasTerminal() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	return !inBackground(tty.Fd())
}

// askAtTerminal returns the way to put ssh's questions to the user, or nil if there is none.
func askAtTerminal() supervisor.Asker {
	if !hasTerminal() {
		return nil
	}
	return ask
}

// ask reads an answer from the terminal. Ctrl-C and Ctrl-D give io.EOF.
func ask(ctx context.Context, prompt ssh.Prompt) (string, error) {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer tty.Close()
	raw, err := tty.SyscallConn() // Fd would make the read impossible to interrupt
	if err != nil {
		return "", err
	}
	var before *term.State
	_ = raw.Control(func(fd uintptr) { before, err = term.MakeRaw(int(fd)) })
	if err != nil {
		return "", err
	}
	defer func() { _ = raw.Control(func(fd uintptr) { _ = term.Restore(int(fd), before) }) }()
	defer context.AfterFunc(ctx, func() { _ = tty.SetReadDeadline(time.Now()) })()
	answer, err := readAnswer(tty, prompt)
	if err != nil {
		_, _ = tty.WriteString("\r\n")
	}
	return answer, err
}

// asker puts a run's open question to the user at the terminal.
type asker struct {
	folder   runs.Folder
	asked    int // the ID of the latest
	withdraw context.CancelFunc
	asking   sync.WaitGroup
}

func (a *asker) show(prompt *snapshot.Prompt) {
	if prompt != nil && prompt.ID == a.asked {
		return
	}
	if a.close(); prompt == nil {
		return
	}
	ctx, withdraw := context.WithCancel(context.Background())
	a.asked, a.withdraw = prompt.ID, withdraw
	a.asking.Go(func() {
		// After any other error, a client that attaches can still answer.
		if answer, err := ask(ctx, ssh.Prompt{Host: prompt.Host, Text: prompt.Text, Echo: prompt.Echo}); err == nil {
			_, _ = control.Do(a.folder, control.Request{Op: control.Answer, Prompt: prompt.ID, Data: []byte(answer)})
		} else if errors.Is(err, io.EOF) {
			_, _ = control.Do(a.folder, control.Request{Op: control.Stop})
		}
	})
}

func readAnswer(tty *os.File, prompt ssh.Prompt) (string, error) {
	lines := strings.Split(strings.TrimRight(prompt.Text, " \n"), "\n")
	if !strings.Contains(prompt.Text, prompt.Host) {
		lines[0] = prompt.Host + ": " + lines[0]
	}
	for _, line := range lines[:len(lines)-1] {
		_, _ = tty.WriteString(screentext.Bare(line) + "\r\n")
	}
	question := screentext.Bare(lines[len(lines)-1]) + " "
	editor := term.NewTerminal(tty, question)
	_ = editor.SetSize(1<<10, 24) // it would break the question at 80 columns
	if prompt.Echo {
		return editor.ReadLine()
	}
	return editor.ReadPassword(question)
}

func (a *asker) close() {
	if a.withdraw != nil {
		a.withdraw()
	}
	a.asking.Wait()
}

// meter is one line on the terminal that says how far the hosts are.
type meter struct{ shown bool }

func (m *meter) show(hosts []snapshot.Host) {
	width, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil {
		return
	}
	ready, wanted, busy := 0, 0, map[string][]string{}
	for _, host := range hosts {
		switch {
		case host.State == snapshot.HostUp && host.Detail == "":
			ready++
		case host.State == snapshot.HostUp || host.State == snapshot.HostConnecting:
			doing := cmp.Or(host.Detail, string(host.State))
			busy[doing] = append(busy[doing], host.Name)
		case host.State == snapshot.HostSpare:
			continue
		}
		wanted++
	}
	line := fmt.Sprintf("ranktop: %d of %d hosts ready", ready, wanted)
	for _, doing := range slices.Sorted(maps.Keys(busy)) {
		line += fmt.Sprintf("; %s: %s", doing, strings.Join(busy[doing], ", "))
	}
	fmt.Fprint(os.Stderr, ansi.Truncate(screentext.Bare(line), width-1, "..."))
	m.shown = true
}

func (m *meter) clear() {
	if m.shown {
		fmt.Fprint(os.Stderr, "\r"+ansi.EraseLineRight)
	}
	m.shown = false
}
