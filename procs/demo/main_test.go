package demo

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
	"ranktop/tracker"
)

const (
	patience = need.Patience
	poll     = 5 * time.Millisecond
)

// TestMain lets the test binary double as a worker.
func TestMain(m *testing.M) {
	if os.Getenv("DEMO_TEST_WORKER") != "" {
		os.Exit(Main(os.Args[1:]))
	}
	os.Exit(m.Run())
}

// options returns the defaults at full speed, changed by args.
func options(t testing.TB, args ...string) Options {
	var o Options
	flags := pflag.NewFlagSet("demo", pflag.ContinueOnError)
	o.Flags(flags)
	require.NoError(t, flags.Parse(append([]string{"--pace=0", "--model", filepath.Join(t.TempDir(), "model")}, args...)))
	return o
}

// A job is a real tracker and real processes, started as ranktop starts them.
type job struct {
	t       *testing.T
	tracker *tracker.Tracker
	options Options
	env     []string
	temp    string
	ranks   []*member
}

// A member is all the processes that have held one rank.
type member struct {
	mu      sync.Mutex
	output  bytes.Buffer
	process *os.Process
	starts  int
	exit    chan error
}

func (m *member) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.output.Write(p)
}

func (m *member) printed() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.output.String()
}

func (m *member) signal(sig syscall.Signal) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != nil {
		_ = m.process.Signal(sig) // it may have just ended
	}
}

type shape struct {
	workers  int
	master   bool
	restarts bool
}

func newJob(t *testing.T, s shape, o Options) *job {
	size, restart := s.workers, "gang"
	if s.master {
		size++
	}
	if s.restarts {
		restart = "worker"
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	j := &job{t: t, options: o, temp: t.TempDir()}
	j.env = append(os.Environ(), "DEMO_TEST_WORKER=1", "GORACE=atexit_sleep_ms=0", "TMPDIR="+j.temp,
		"DMLC_TRACKER_URI=127.0.0.1", fmt.Sprint("DMLC_TRACKER_PORT=", listener.Addr().(*net.TCPAddr).Port),
		fmt.Sprint("DMLC_NUM_WORKER=", s.workers), "RANKTOP_RUN_SECRET=secret", "RANKTOP_RESTART="+restart)
	j.tracker = tracker.Serve(listener, tracker.Config{
		Addresses: slices.Repeat([]string{"127.0.0.1"}, size),
		Report: func(e tracker.Event) {
			if e.Kind == tracker.Failed || e.Kind == tracker.Refused {
				t.Errorf("the tracker would fail the run: %+v", e)
			}
		},
	})
	t.Cleanup(j.tracker.Close)
	for range size {
		j.ranks = append(j.ranks, &member{exit: make(chan error, 1)})
	}
	return j
}

// start runs a rank until it exits or the test ends. A killed one is started again if the job says so.
func (j *job) start(rank int) {
	m, gone := j.ranks[rank], make(chan struct{})
	j.t.Cleanup(func() { <-gone })
	go func() {
		defer close(gone)
		for {
			err := j.runOnce(rank)
			var exit *exec.ExitError
			killed := errors.As(err, &exit) && !exit.Exited()
			if !killed || !slices.Contains(j.env, "RANKTOP_RESTART=worker") {
				m.exit <- err
				return
			}
			j.tracker.Forget(rank)
		}
	}()
}

func (j *job) runOnce(rank int) error {
	m := j.ranks[rank]
	cmd := exec.CommandContext(j.t.Context(), os.Args[0], j.options.Args()...)
	cmd.Env = append(slices.Clone(j.env), fmt.Sprint("DMLC_TASK_ID=", rank))
	cmd.Stdout, cmd.Stderr = m, m
	if err := cmd.Start(); err != nil {
		return err
	}
	m.mu.Lock()
	m.process = cmd.Process
	m.starts++
	m.mu.Unlock()
	return cmd.Wait()
}

func (j *job) startAll() *job {
	for rank := range j.ranks {
		j.start(rank)
	}
	return j
}

func (j *job) awaitOutput(rank int, text string) {
	j.t.Helper()
	require.Eventually(j.t, func() bool { return strings.Contains(j.ranks[rank].printed(), text) }, patience, poll, "rank %d never printed %q", rank, text)
}

func (j *job) awaitExit(rank int) error {
	j.t.Helper()
	select {
	case err := <-j.ranks[rank].exit:
		return err
	case <-time.After(patience):
		j.t.Fatalf("rank %d never exited; waits %+v; it printed:\n%s", rank, j.tracker.Waits(), j.ranks[rank].printed())
		return nil
	}
}

// result waits for all ranks to succeed with one model, and returns its hash and loss.
func (j *job) result() string {
	j.t.Helper()
	var all string
	for rank, m := range j.ranks {
		require.NoError(j.t, j.awaitExit(rank), m.printed())
		all += m.printed()
	}
	only := func(pattern string) string {
		found := slices.Compact(regexp.MustCompile(pattern).FindAllString(all, -1))
		require.Len(j.t, found, 1, all)
		return found[0]
	}
	return only(`model [0-9a-f]{12}`) + " " + only(`final loss=\S+`)
}
