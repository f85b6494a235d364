package group

import (
	"context"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"ranktop/testdata/need"
	"ranktop/tracker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patient is a context that turns a deadlock into a failure.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), need.Patience)
	t.Cleanup(cancel)
	return ctx
}

// A job is a real tracker, whose members are goroutines on real sockets.
type job struct {
	*tracker.Tracker
	t      *testing.T
	size   int
	config Config

	mu     sync.Mutex
	events []tracker.Event
}

func newJob(t *testing.T, size int, config Config) *job {
	return newJobAt(t, "127.0.0.1", slices.Repeat([]string{"127.0.0.1"}, size), config)
}

func newJobAt(t *testing.T, host string, addresses []string, config Config) *job {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	require.NoError(t, err)
	config.Tracker, config.Secret = listener.Addr().String(), "the run's secret"
	j := &job{t: t, size: len(addresses), config: config}
	j.Tracker = tracker.Serve(listener, tracker.Config{Addresses: addresses, Report: func(e tracker.Event) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.events = append(j.events, e)
	}})
	t.Cleanup(j.Close)
	return j
}

func (j *job) count(kind tracker.EventKind) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(j.events), func(e tracker.Event) bool { return e.Kind != kind }))
}

func (j *job) configOf(rank int) Config {
	config := j.config
	config.TaskID = strconv.Itoa(rank)
	return config
}

// start runs one member, and returns a function that waits for it.
func (j *job) start(rank int, member func(context.Context, *Group) error) (wait func() error) {
	ctx, done := patient(j.t), make(chan error, 1)
	go func() {
		g, err := Join(ctx, j.configOf(rank))
		if err == nil {
			err = member(ctx, g)
			g.Close()
		}
		done <- err
	}()
	return func() error { return <-done }
}

// run runs all members, and returns their errors by rank.
func (j *job) run(member func(context.Context, *Group) error) (errs []error) {
	var waits []func() error
	for rank := range j.size {
		waits = append(waits, j.start(rank, member))
	}
	for _, wait := range waits {
		errs = append(errs, wait())
	}
	return errs
}
