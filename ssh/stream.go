package ssh

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"

	"golang.org/x/sys/unix"
)

const (
	maxStderrBytes = 8 << 10
	// stderrDelay bounds the wait for a ControlMaster that has inherited the pipe.
	stderrDelay = 100 * time.Millisecond
)

// Stream is the standard input and output of a program on another host. Its
// transport has a session of its own, and so outlives this process until every
// copy of In is closed and the program has ended.
type Stream struct {
	In, Out *os.File
	// Binary is the program's path on that host.
	Binary string

	process *os.Process
	reaped  chan struct{}
	stderr  tail
}

func startStream(argv, env []string) (*Stream, error) {
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	if err != nil {
		in.Close()
		return nil, err
	}
	defer stdout.Close()

	s := &Stream{In: in, Out: out, reaped: make(chan struct{})}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, stdin, stdout, &s.stderr
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, stderrDelay
	if err := cmd.Start(); err != nil {
		s.Close()
		return nil, err
	}
	s.process = cmd.Process
	go func() {
		_ = cmd.Wait() // what the transport printed says more than its exit code
		close(s.reaped)
	}()
	return s, nil
}

// Close closes this side's pipes. The transport then ends by itself, if its link works.
func (s *Stream) Close() {
	s.In.Close()
	s.Out.Close()
}

// CopyIn returns a copy of In that can be closed on its own, or In itself if the process has no descriptor to spare.
func (s *Stream) CopyIn() *os.File {
	in := s.In
	if raw, err := s.In.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if copied, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0); err == nil {
				in = os.NewFile(uintptr(copied), s.In.Name())
			}
		})
	}
	return in
}

// Part lets say write last words, and gives the transport a while to deliver them and end. Then it kills it.
func (s *Stream) Part(say func(io.Writer), patience time.Duration) {
	deadline := time.Now().Add(patience)
	_ = s.In.SetWriteDeadline(deadline)
	say(s.In)
	s.Close()
	select {
	case <-s.reaped:
	case <-time.After(time.Until(deadline)):
	}
	s.Kill()
}

// Kill ends the transport and its proxies, waits for it, and closes the pipes.
func (s *Stream) Kill() {
	// A group's id is safe to use only while its leader has not been waited for.
	if s.process.Signal(syscall.Signal(0)) == nil {
		_ = syscall.Kill(-s.process.Pid, syscall.SIGKILL)
	}
	<-s.reaped
	s.Close()
}

// Stderr returns the last of what the transport and the program wrote there, safe to print.
func (s *Stream) Stderr() string {
	s.stderr.mu.Lock()
	defer s.stderr.mu.Unlock()
	return printable(string(s.stderr.kept))
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-maxStderrBytes):]
	return len(p), nil
}

// printable keeps a host's text from steering the user's terminal.
func printable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || unicode.IsGraphic(r):
			return r
		case r == '\t':
			return ' '
		case r == '\r':
			return -1
		}
		return unicode.ReplacementChar
	}, text))
}
