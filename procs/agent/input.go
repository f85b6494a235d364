package agent

import (
	"bytes"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ranktop/procs/wire"
)

const (
	interruptKey = 3
	// inputPatience keeps a worker that does not read from holding up the agent.
	inputPatience = 200 * time.Millisecond
)

func (a *agent) input(in wire.Input) {
	w := a.roster.get(in.ID)
	if w == nil {
		return
	}
	stdin := w.stdin
	if w.terminal {
		stdin, _ = w.streams[wire.Stdout].duplicate() // a nil file only gives errors
		defer stdin.Close()
	}
	if raw, err := stdin.SyscallConn(); err == nil && w.terminal && in.Rows > 0 {
		_ = raw.Control(func(fd uintptr) {
			// Python's readline misses a Ctrl-C that comes while another signal has it awake.
			size := unix.Winsize{Row: uint16(in.Rows), Col: uint16(in.Columns)}
			if was, err := unix.IoctlGetWinsize(int(fd), unix.TIOCGWINSZ); err != nil || *was != size {
				_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &size)
				a.kin.Signal(syscall.SIGWINCH, -w.pid)
			}
		})
	}
	_ = stdin.SetWriteDeadline(time.Now().Add(inputPatience))
	for i, keys := range bytes.Split(in.Data, []byte{interruptKey}) {
		if i > 0 {
			a.kin.Signal(syscall.SIGINT, -w.pid)
		}
		if !w.terminal {
			keys = bytes.ReplaceAll(keys, []byte{'\r'}, []byte{'\n'}) // as a terminal does with Enter
		}
		_, _ = stdin.Write(keys)
	}
}

// feed writes as fast as the worker reads, away from the agent's tasks.
func (a *agent) feed(feed wire.Feed, reply func(wire.Message)) {
	w := a.roster.get(feed.ID)
	go func() {
		err := os.ErrClosed
		switch {
		case w == nil || w.terminal:
		case len(feed.Data) == 0:
			err = w.stdin.Close()
		default:
			_ = w.stdin.SetWriteDeadline(time.Time{})
			_, err = w.stdin.Write(feed.Data)
		}
		reply(orFailure(wire.Done{}, err))
	}()
}
