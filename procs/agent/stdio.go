package agent

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"ranktop/procs/wire"
)

// stdio is the agent's ends of a process's standard streams.
type stdio struct {
	stdin    *os.File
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
	for _, ours := range []**os.File{&s.stdin, &s.streams[wire.Stdout].file, &s.streams[wire.Stderr].file} {
		mine, child, err := pipe()
		if err != nil {
			return theirs, err
		}
		if ours == &s.stdin {
			mine, child = child, mine
		}
		theirs = append(theirs, uintptr(child))
		_, _ = unix.FcntlInt(uintptr(mine), unix.F_SETFL, unix.O_NONBLOCK)
		*ours = os.NewFile(uintptr(mine), "pipe")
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
		s.streams[i].file, err = pollable(master.Fd())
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
	s.stdin = s.streams[wire.Stdout].file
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
	for _, file := range []*os.File{s.stdin, s.streams[0].file, s.streams[1].file} {
		file.Close() // a nil file is only an error
	}
}

// stream is one output of a process.
type stream struct {
	file *os.File
	// mu keeps pieces in order between follow and drain.
	mu      sync.Mutex
	resting atomic.Bool
	// sibling, if set, first reads what the process wrote to its other output.
	sibling func()
}

var readBuffers = sync.Pool{New: func() any { return new([wire.MaxOutput]byte) }}

// readOnce passes on one piece. An idle stream holds no buffer.
func (s *stream) readOnce(fd uintptr, use func([]byte)) (n int, ended bool) {
	buffer := readBuffers.Get().(*[wire.MaxOutput]byte)
	defer readBuffers.Put(buffer)
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := syscall.Read(int(fd), buffer[:])
	for errors.Is(err, syscall.EINTR) {
		n, err = syscall.Read(int(fd), buffer[:])
	}
	if n > 0 {
		use(buffer[:n])
		return n, false
	}
	return 0, !errors.Is(err, syscall.EAGAIN) // a terminal ends with EIO
}

// follow reads until the last writer has gone, calling pace before each piece.
func (s *stream) follow(pace func(), use func([]byte)) {
	defer s.file.Close()
	raw, err := s.file.SyscallConn()
	if err != nil {
		return
	}
	var lastRead time.Time
	_ = raw.Read(func(fd uintptr) bool {
		for burst := 0; ; {
			if burst == 0 && s.sibling != nil {
				s.sibling()
			}
			n, ended := s.readOnce(fd, use)
			if burst += n; n > 0 {
				pace()
				continue
			}
			if ended || burst == 0 {
				return ended
			}
			now := time.Now()
			chatty := burst < chatterBytes && now.Sub(lastRead) < 2*restInterval
			if lastRead = now; !chatty {
				return false
			}
			s.resting.Store(true)
			time.Sleep(now.Truncate(restInterval).Add(restInterval).Sub(now)) // all streams wake together
			s.resting.Store(false)
			burst = 0
		}
	})
}

// A stream that prints a little, often, is read at intervals. Waking two
// processes for each line would cost the training more than all else.
const (
	restInterval = 40 * time.Millisecond
	chatterBytes = 16 << 10
)

// maxDrainBytes is the most that a pipe holds; more would come from a descendant that still writes.
const maxDrainBytes = 1 << 20

// drain reads what is there now.
func (s *stream) drain(use func([]byte)) {
	raw, err := s.file.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for total, n := 0, 1; n > 0 && total < maxDrainBytes; total += n {
			n, _ = s.readOnce(fd, use)
		}
	})
}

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
	if raw, err := w.stdin.SyscallConn(); err == nil && w.terminal && in.Rows > 0 {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(in.Rows), Col: uint16(in.Columns)})
		})
		a.kin.Signal(syscall.SIGWINCH, -w.pid)
	}
	_ = w.stdin.SetWriteDeadline(time.Now().Add(inputPatience))
	for i, keys := range bytes.Split(in.Data, []byte{interruptKey}) {
		if i > 0 {
			a.kin.Signal(syscall.SIGINT, -w.pid)
		}
		if !w.terminal {
			keys = bytes.ReplaceAll(keys, []byte{'\r'}, []byte{'\n'}) // as a terminal does with Enter
		}
		_, _ = w.stdin.Write(keys)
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
