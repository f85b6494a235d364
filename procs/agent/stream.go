package agent

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ranktop/procs/wire"
)

// stream is one output of a process. The zero value is closed.
type stream struct {
	// mu keeps pieces in order between follow and drain, and guards the descriptor.
	mu     sync.Mutex
	isOpen bool
	fd     int
	// polled owns fd while follow waits on it. Only follow sets it.
	polled *os.File

	resting atomic.Bool
	// sibling, if set, first reads what the process wrote to its other output.
	sibling func()
}

func (s *stream) take(fd int) {
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK)
	s.fd, s.isOpen = fd, true
}

func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.polled != nil {
		s.polled.Close()
	} else if s.isOpen {
		syscall.Close(s.fd)
	}
	s.isOpen, s.polled = false, nil
}

// duplicate returns a file of its own for the stream.
func (s *stream) duplicate() (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.isOpen {
		return nil, os.ErrClosed
	}
	return pollable(uintptr(s.fd))
}

var readBuffers = sync.Pool{New: func() any { return new([wire.MaxOutput]byte) }}

// readOnce passes on one piece. An idle stream holds no buffer.
func (s *stream) readOnce(use func([]byte)) (n int, ended bool) {
	buffer := readBuffers.Get().(*[wire.MaxOutput]byte)
	defer readBuffers.Put(buffer)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.isOpen {
		return 0, true
	}
	n, err := syscall.Read(s.fd, buffer[:])
	for errors.Is(err, syscall.EINTR) {
		n, err = syscall.Read(s.fd, buffer[:])
	}
	if n > 0 {
		use(buffer[:n])
		return n, false
	}
	return 0, !errors.Is(err, syscall.EAGAIN) // a terminal ends with EIO
}

// maxDrainBytes is the most that a pipe holds; more would come from a descendant that still writes.
const maxDrainBytes = 1 << 20

// drain reads what is there now.
func (s *stream) drain(use func([]byte)) {
	for total, n := 0, 1; n > 0 && total < maxDrainBytes; total += n {
		n, _ = s.readOnce(use)
	}
}

// A stream that prints a little, often, is read at intervals. Waking two
// processes for each line would cost the training more than all else.
const (
	restInterval = 100 * time.Millisecond
	// Chatter is chatterBursts or more in a chatterSpan, at below chatterBytes an interval.
	chatterSpan   = 4 * restInterval
	chatterBursts = 16
	// vigil is how long a stream gets no rest after one that may have made its writer wait.
	vigil = time.Minute
)

// untilTick makes all that happens at intervals happen in one wake-up.
func untilTick() time.Duration {
	now := time.Now()
	return now.Truncate(restInterval).Add(restInterval).Sub(now)
}

// follow reads until the last writer has gone, calling pace after each piece.
func (s *stream) follow(pace func(), use func([]byte)) {
	defer s.close()
	readBurst := func() (size int, ended bool) {
		if s.sibling != nil {
			s.sibling()
		}
		for {
			n, ended := s.readOnce(use)
			if size += n; n == 0 {
				return size, ended
			}
			pace()
		}
	}
	for notBefore := time.Now(); s.readUntilChatter(readBurst, notBefore); {
		if filled := s.rest(readBurst); filled {
			notBefore = time.Now().Add(vigil)
		}
	}
}

// readUntilChatter reads each burst as it comes, and returns false at the stream's end.
func (s *stream) readUntilChatter(readBurst func() (int, bool), notBefore time.Time) (chatty bool) {
	s.mu.Lock()
	if s.polled == nil && s.isOpen {
		s.polled = os.NewFile(uintptr(s.fd), "stream")
	}
	raw, err := s.polled.SyscallConn()
	s.mu.Unlock()
	if err != nil {
		return false
	}
	bursts, bytes, since := 0, 0, time.Now()
	_ = raw.Read(func(uintptr) bool {
		size, ended := readBurst()
		if now := time.Now(); now.Sub(since) >= chatterSpan {
			chatty = !ended && now.After(notBefore) && bursts >= chatterBursts && bytes+size < chatterBytes*int(chatterSpan/restInterval)
			bursts, bytes, since = 0, 0, now
		}
		bursts, bytes = bursts+1, bytes+size
		return ended || chatty
	})
	return chatty
}

// rest reads at intervals for as long as the chatter lasts, and reports whether it has grown too loud.
func (s *stream) rest(readBurst func() (int, bool)) (filled bool) {
	// Go's poller wakes for each write to a file that it has, and lets go only of a closed one.
	s.mu.Lock()
	if fd, err := unix.FcntlInt(uintptr(s.fd), unix.F_DUPFD_CLOEXEC, 0); err == nil {
		s.polled.Close()
		s.fd, s.polled = fd, nil
	}
	s.mu.Unlock()
	for {
		s.resting.Store(true)
		time.Sleep(untilTick())
		s.resting.Store(false)
		if size, _ := readBurst(); size == 0 || size >= 2*chatterBytes {
			return size > 0
		}
	}
}
