package harness

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Command prepares ranktop with these arguments, for Launch.
func (h *Harness) Command(args ...string) *exec.Cmd { return h.Program(h.Binary, args...) }

// Program prepares any program in ranktop's surroundings, for Launch. It has
// ranktop on its PATH, and a session of its own, so no terminal of the test's.
func (h *Harness) Program(name string, args ...string) *exec.Cmd {
	cmd := h.Wrap(name, args...)
	cmd.Dir = h.Dir
	cmd.Env = append(cmd.Environ(), h.Environ()...)
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	return cmd
}

// Start starts ranktop.
func (h *Harness) Start(args ...string) *Process {
	h.t.Helper()
	return h.Launch(h.Command(args...))
}

// Run runs ranktop to its end.
func (h *Harness) Run(args ...string) Result {
	h.t.Helper()
	return h.Start(args...).Wait()
}

// OK runs ranktop, which must exit 0.
func (h *Harness) OK(args ...string) Result {
	h.t.Helper()
	return h.Run(args...).Exits(0)
}

// Launch starts a prepared command, and captures the outputs that it has not been given.
func (h *Harness) Launch(cmd *exec.Cmd) *Process {
	h.t.Helper()
	p := &Process{h: h, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	require.NoError(h.t, cmd.Start())
	p.PID = cmd.Process.Pid
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // ProcessState tells
	}()
	h.t.Cleanup(func() {
		if h.t.Failed() && !p.waited {
			h.t.Logf("not waited for: %s", p.result())
		}
	})
	return p
}

// Process is a started command.
type Process struct {
	PID int

	h              *Harness
	cmd            *exec.Cmd
	stdout, stderr capture
	done           chan struct{}
	waited         bool
}

// Stdout is its standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is its standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Ended reports whether it has exited and its outputs are closed.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal signals it. It must still be running.
func (p *Process) Signal(signal syscall.Signal) {
	p.h.t.Helper()
	require.NoError(p.h.t, p.cmd.Process.Signal(signal))
}

// AwaitOutput waits until it has printed the text on either stream.
func (p *Process) AwaitOutput(text string) {
	p.h.t.Helper()
	printed := func() bool { return strings.Contains(p.Stdout(), text) || strings.Contains(p.Stderr(), text) }
	_ = poll(p.h.Patience, func() error {
		if p.Ended() || printed() {
			return nil
		}
		return syscall.EAGAIN
	})
	require.True(p.h.t, printed(), "%q was not printed", text)
}

// Wait waits until it has exited and its outputs are closed, as a shell's pipeline would.
func (p *Process) Wait() Result {
	p.h.t.Helper()
	select {
	case <-p.done:
	case <-time.After(p.h.Patience):
		p.h.t.Fatalf("%s has not ended after %s", p.cmd, p.h.Patience)
	}
	p.waited = true
	return p.result()
}

func (p *Process) result() Result {
	r := Result{Code: -1, Stdout: p.Stdout(), Stderr: p.Stderr(), t: p.h.t, command: p.cmd.String()}
	if p.Ended() {
		r.Code = p.cmd.ProcessState.ExitCode()
		if status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			r.Code = 128 + int(status.Signal())
		}
	}
	return r
}

// Result is what a command left.
type Result struct {
	// Code is as a shell has it: 128 + the signal, if one ended the command.
	Code           int
	Stdout, Stderr string

	t       testing.TB
	command string
}

// Exits ends the test unless the command had this code.
func (r Result) Exits(code int) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("want exit code %d from %s", code, r)
	}
	return r
}

// Says ends the test unless the standard error holds each of these texts.
func (r Result) Says(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Stderr, text) {
			r.t.Fatalf("want %q in the standard error of %s", text, r)
		}
	}
	return r
}

func (r Result) String() string {
	return fmt.Sprintf("%s\nexit code %d\n--- stdout\n%s--- stderr\n%s", r.command, r.Code, clip(r.Stdout), clip(r.Stderr))
}

// clip keeps a flood out of a test's log.
func clip(text string) string {
	const end = 1500
	if len(text) <= 2*end {
		return text
	}
	return text[:end] + "\n[…]\n" + text[len(text)-end:]
}

type capture struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.Write(p)
}

func (c *capture) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.String()
}
