package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"ranktop/procs/family"
)

// patience is the time limit of all that has none of its own.
const patience = time.Minute

// launcher is a tool's first process.
type launcher struct {
	pid          int
	began, ended time.Time
	code         int
	exited       chan struct{}
	stderr       string // a path
}

// start starts a command. Without stdout, its output is thrown away. A terminal is its input too.
func (b *bench) start(words []string, stdout *os.File) (*launcher, error) {
	path, err := exec.LookPath(words[0])
	if err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	stderr, err := os.CreateTemp(b.tmp(), "stderr")
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	l := &launcher{exited: make(chan struct{}), stderr: stderr.Name()}
	files := []uintptr{null.Fd(), cmp.Or(stdout, null).Fd(), stderr.Fd()}
	if term.IsTerminal(int(files[1])) {
		files[0], files[2] = files[1], files[1]
	}
	child := family.Child{
		Path: path, Args: words, Env: b.environment(), Files: files,
		Started: func(pid int) { l.pid = pid },
		Exited: func(status syscall.WaitStatus) {
			l.ended, l.code = time.Now(), family.ExitCode(status)
			close(l.exited)
		},
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	l.began = time.Now()
	if err := b.kin.Start(child); err != nil {
		return nil, err
	}
	b.launchers = append(b.launchers, l)
	return l, nil
}

// wait waits for the launcher to succeed.
func (l *launcher) wait(limit time.Duration) error {
	select {
	case <-l.exited:
	case <-time.After(limit):
		return l.explain(errHung)
	}
	if l.code != 0 {
		return l.explain(fmt.Errorf("exit code %d", l.code))
	}
	return nil
}

// explain adds the launcher's last words to an error.
func (l *launcher) explain(err error) error {
	said, _ := os.ReadFile(l.stderr)
	if last := strings.TrimSpace(string(said[max(0, len(said)-500):])); last != "" {
		return fmt.Errorf("%w; it said %q", err, last)
	}
	return err
}

// ranktop is a command line of ranktop's.
func (b *bench) ranktop(words ...string) []string {
	return append([]string{b.path("ranktop")}, words...)
}

// output returns what a command prints, and the seconds that it takes to succeed.
func (b *bench) output(words []string) ([]byte, float64, error) {
	file, err := os.CreateTemp(b.tmp(), "stdout")
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	took, err := b.timed(words, file, patience)
	if err != nil {
		return nil, 0, err
	}
	printed, err := os.ReadFile(file.Name())
	return printed, took, err
}

// timed returns the seconds that a command takes to succeed.
func (b *bench) timed(words []string, stdout *os.File, limit time.Duration) (float64, error) {
	l, err := b.start(words, stdout)
	if err == nil {
		err = l.wait(limit)
	}
	if err != nil {
		return 0, err
	}
	return l.ended.Sub(l.began).Seconds(), nil
}
