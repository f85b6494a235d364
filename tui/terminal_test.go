package tui

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/control"
	"ranktop/supervisor/snapshot"
	"ranktop/testdata/need"
)

// start runs a command in the foreground and returns its pid.
func (u *user) start(command string) int {
	u.Helper()
	path := filepath.Join(u.TempDir(), "pid")
	u.enter(fmt.Sprintf(`sh -c 'echo $$ >%s; exec "$@"' - %s`, path, command))
	pid := 0
	eventually(u, "the command starts", func() bool {
		text, _ := os.ReadFile(path)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0
	})
	return pid
}

// processState starts with the letter that ps shows, and is empty when there is no such process.
func processState(pid int) string {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return string(state)
}

func awaitGone(t *testing.T, pid int) {
	t.Helper()
	eventually(t, "the process ends", func() bool {
		state := processState(pid)
		return state == "" || state[0] == 'Z'
	})
}

func TestTerminalIsRestored(t *testing.T) {
	t.Parallel()
	const modes = "#{alternate_on} #{cursor_flag} #{wrap_flag}"
	self, err := os.Executable()
	require.NoError(t, err)
	for _, way := range []string{"quit", "SIGTERM", "SIGHUP", "SIGINT", "SIGTERM in the pager", "a pager that dies", "panic"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			s := stage(t, 2)
			s.print(0, "a line\n")
			s.end(snapshot.RunFailed)
			pager := "less"
			if way == "a pager that dies" {
				pager = s.h.Script("pager", "stty raw -echo </dev/tty; echo >paged; exit 1")
			}
			u, command := sitDown(t, s.h, 150, 90, "PAGER="+pager), "ranktop attach resnet"
			if way == "panic" {
				command = "env " + panicVariable + "=" + string(s.store.Folder) + " " + self
			}
			u.enter("cd " + s.h.Dir + "; before=$(stty -g)")
			pid := u.start(command)
			u.sees("RANK", "a line")
			require.Equal(t, "1 0 0", u.format(modes))
			switch way {
			case "quit":
				u.press("q")
			case "a pager that dies":
				u.press("o")
				s.h.AwaitFile("paged")
				u.press("q")
			case "panic":
				u.press("r")
				u.sees("Run resnet again")
				u.press("y")
				u.sees("panic: forced")
			case "SIGTERM in the pager":
				u.press("o")
				u.sees(`\(END\)`)
				fallthrough
			default:
				signals := map[string]syscall.Signal{"SIGTERM": syscall.SIGTERM, "SIGHUP": syscall.SIGHUP, "SIGINT": syscall.SIGINT}
				require.NoError(t, syscall.Kill(pid, signals[strings.Fields(way)[0]]))
			}
			awaitGone(t, pid)
			u.enter(`[ "$before" = "$(stty -g)" ] && echo same | tr a-z A-Z`)
			u.sees("SAME", "not RANK +")
			require.Equal(t, "0 1 1", u.format(modes))
		})
	}
}

// bareUI is the interface on a pty with no terminal emulator behind it.
type bareUI struct {
	*exec.Cmd
	t        testing.TB
	terminal *os.File
}

func (s *staged) attachBare() bareUI {
	ui := s.h.Command("attach", "resnet")
	ui.Env = append(s.h.Environ(), "TERM=xterm-256color", "LANG=C.UTF-8")
	terminal, err := pty.StartWithSize(ui, &pty.Winsize{Rows: 42, Cols: 160})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _, _, _ = ui.Process.Kill(), ui.Wait(), terminal.Close() })
	return bareUI{ui, s.t, terminal}
}

func (ui bareUI) readUntil(text string) (written []byte) {
	defer time.AfterFunc(need.Patience, func() { _ = ui.Process.Kill() }).Stop()
	for buffer := make([]byte, 64<<10); !bytes.Contains(written, []byte(text)); {
		n, err := ui.terminal.Read(buffer)
		require.NoError(ui.t, err, "waiting for %q", text)
		written = append(written, buffer[:n]...)
	}
	return written
}

// A terminal that answers no query is what ssh gives to a script, or a slow link to anyone.
func TestSilentTerminalIsAskedNothing(t *testing.T) {
	t.Parallel()
	s := stage(t, 2)
	ui := s.attachBare()
	written := ui.readUntil("lab1")
	require.NotRegexp(t, `\x1b\]1[01];\?|\x1b\[(6n|>?0?c)`, string(written))
	fmt.Fprint(ui.terminal, "\x1a") // Ctrl-Z, with no shell to resume it
	ui.readUntil("RANK")
	require.NoError(t, ui.terminal.Close())
	require.NoError(t, ui.Wait(), "it leaves when the terminal closes")
}

func TestClosedTerminalIsNoticedWithoutSIGHUP(t *testing.T) {
	t.Parallel()
	s := stage(t, 2)
	ui := s.h.Command("attach", "resnet")
	ui.Env = append(s.h.Environ(), "TERM=xterm")
	terminal, err := pty.StartWithAttrs(ui, nil, &syscall.SysProcAttr{Setsid: true}) // not its controlling terminal
	require.NoError(t, err)
	defer func() { _, _ = ui.Process.Kill(), ui.Wait() }()
	_, err = terminal.Read(make([]byte, 1))
	require.NoError(t, err)
	require.NoError(t, terminal.Close())
	awaitGone(t, ui.Process.Pid)
	run, err := control.Get(s.store.Folder)
	require.NoError(t, err)
	require.Equal(t, snapshot.RunRunning, run.State)
	s.received()
}

func TestPagerGetsItsKeysAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	s := stage(t, 1)
	s.print(0, "a line\n")
	// This pager notes the descriptors that it has inherited, and reads a line from the terminal.
	pager := s.h.Script("pager", `ls /dev/fd >>"$0.files"; echo paging; read -r line </dev/tty; echo "$line" >>"$0.lines"`)
	u := s.attach(80, 24, "PAGER="+pager)
	u.sees("^a line")
	u.press("o")
	u.sees("paging", "not RANK")
	first := s.h.Read("pager.files")
	u.enter("xq")
	u.sees("RANK", "not paging")
	u.press("o")
	u.sees("(?s)paging.*paging", "not RANK")
	u.resize(70, 20)
	u.enter("dX")
	u.sees("RANK", `\A(.*\n){19}.{60,66}quit$`)
	require.Equal(t, "xq\ndX\n", s.h.Read("pager.lines"))
	require.Equal(t, first+first, s.h.Read("pager.files"))
	s.received()
}

func TestCtrlCInThePagerIsOnlyThePagers(t *testing.T) {
	t.Parallel()
	s := stage(t, 1)
	u := s.attach(80, 24, "PAGER="+s.h.Script("pager", `echo . >>"$0.count"; wc -l <"$0.count" >"$0.number"; exec cat "$0.number" /dev/tty`))
	for n := range 10 {
		u.press("o")
		u.sees(`^(\^C)?` + number(n+1) + `$`)
		u.press("C-c")
		require.NotRegexp(t, "goes on|failed", u.sees("RANK|goes on"))
	}
}
