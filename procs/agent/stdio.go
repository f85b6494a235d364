package agent

import (
	"errors"
	"os"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// stdio is the agent's ends of a process's standard streams.
type stdio struct {
	stdin    *os.File // nil with terminals, where stdout's takes the input
	terminal bool
	streams  [2]stream // by wire.Stream
}

// open makes the streams, and returns the child's ends. A host that has run out of terminals gives pipes.
func (s *stdio) open(terminal bool) (theirs []uintptr, err error) {
	if terminal {
		if theirs, err = s.openTerminals(); err == nil {
			s.terminal = true
			return theirs, nil
		}
		closeAll(theirs)
		s.close()
	}
	if theirs, err = s.openPipes(); err != nil {
		closeAll(theirs)
		s.close()
		return nil, err
	}
	return theirs, nil
}

func (s *stdio) openPipes() (theirs []uintptr, err error) {
	child, mine, err := pipe()
	if err != nil {
		return nil, err
	}
	_, _ = unix.FcntlInt(uintptr(mine), unix.F_SETFL, unix.O_NONBLOCK)
	s.stdin, theirs = os.NewFile(uintptr(mine), "stdin"), []uintptr{uintptr(child)}
	for i := range s.streams {
		mine, child, err := pipe()
		if err != nil {
			return theirs, err
		}
		s.streams[i].take(mine)
		theirs = append(theirs, uintptr(child))
	}
	return theirs, nil
}

// openTerminals gives stderr a terminal of its own, to keep it apart. Neither
// is the controlling terminal, whose hangup would signal descendants out of turn.
func (s *stdio) openTerminals() (theirs []uintptr, err error) {
	for i := range s.streams {
		master, slave, err := pty.Open()
		if err != nil {
			return theirs, err
		}
		_ = pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 100})
		if modes, err := unix.IoctlGetTermios(int(slave.Fd()), getTermios); err == nil {
			modes.Oflag &^= unix.OPOST // so that output is stored byte for byte
			_ = unix.IoctlSetTermios(int(slave.Fd()), setTermios, modes)
		}
		mine, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err == nil {
			s.streams[i].take(mine)
		}
		for range 2 - i { // the first terminal is stdin too
			if child, errDup := unix.FcntlInt(slave.Fd(), unix.F_DUPFD_CLOEXEC, 0); errDup == nil {
				theirs = append(theirs, uintptr(child))
			} else {
				err = errDup
			}
		}
		if err := errors.Join(err, master.Close(), slave.Close()); err != nil {
			return theirs, err
		}
	}
	return theirs, nil
}

// pollable returns a duplicate of fd whose reads wait without a thread, and end when it is closed.
func pollable(fd uintptr) (*os.File, error) {
	duplicate, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(duplicate, true)
	return os.NewFile(uintptr(duplicate), "stream"), nil
}

func closeAll(fds []uintptr) {
	for _, fd := range fds {
		syscall.Close(int(fd))
	}
}

func (s *stdio) close() {
	s.stdin.Close() // a nil file is only an error
	for i := range s.streams {
		s.streams[i].close()
	}
}
