package tui

import (
	"errors"
	"io"
	"sync"

	"golang.org/x/sys/unix"
)

// keyboard is standard input as Bubble Tea reads it. Given the file itself,
// Bubble Tea stops its reader by waiting half a second for it, which keys typed
// ahead or a busy machine outlast, and leaks descriptors each time.
type keyboard struct {
	// While it is locked, no key is read, so each goes to whoever has the terminal.
	sync.Mutex
	closed func() // called when the terminal has gone
}

func (k *keyboard) Read(keys []byte) (int, error) {
	for {
		n, err := k.readSome(keys)
		if n > 0 {
			return n, nil
		}
		if err != nil && !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EAGAIN) {
			k.closed()
			return 0, io.EOF
		}
	}
}

func (k *keyboard) readSome(keys []byte) (int, error) {
	if _, err := keysWait(nil); err != nil {
		return 0, err
	}
	k.Lock()
	defer k.Unlock()
	if waiting, err := keysWait(&unix.Timeval{}); !waiting { // a guest has read them
		return 0, err
	}
	n, err := unix.Read(unix.Stdin, keys)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

// keysWait uses select, since poll does not work on the terminals of macOS.
func keysWait(timeout *unix.Timeval) (bool, error) {
	var set unix.FdSet
	set.Set(unix.Stdin)
	ready, err := unix.Select(unix.Stdin+1, &set, nil, nil, timeout)
	return ready > 0, err
}
