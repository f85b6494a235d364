package tracker_test

import (
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"ranktop/testdata/need"
	"ranktop/tracker"
)

const (
	patience = need.Patience
	tick     = 2 * time.Millisecond
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// job is a tracker on loopback, with the events that it has reported.
type job struct {
	*tracker.Tracker
	t       *testing.T
	address string
	pipes   *pipeListener // nil on loopback
	size    int

	mu     sync.Mutex
	events []tracker.Event
	owners map[string]int // by a client's address
}

func listen(t testing.TB) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return l
}

func serve(t *testing.T, size int) *job { return serveOn(t, listen(t), size, tracker.Config{}) }

func serveOn(t *testing.T, l net.Listener, size int, c tracker.Config) *job {
	j := &job{t: t, address: l.Addr().String(), size: size, owners: map[string]int{}}
	j.pipes, _ = l.(*pipeListener)
	if c.Addresses == nil {
		c.Addresses = slices.Repeat([]string{"127.0.0.1"}, size)
	}
	if c.Owner == nil {
		c.Owner = j.owner
	}
	c.Report = func(e tracker.Event) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.events = append(j.events, e)
	}
	j.Tracker = tracker.Serve(l, c)
	t.Cleanup(j.Close)
	return j
}

func (j *job) owner(conn net.Conn, _ tracker.Hint) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	if rank, ok := j.owners[conn.RemoteAddr().String()]; ok {
		return rank
	}
	return tracker.NoRank
}

// dial opens a connection that the given rank owns, and sends text. It may be
// called from any goroutine.
func (j *job) dial(owner int, text string) net.Conn {
	conn := j.connect()
	j.t.Cleanup(func() { conn.Close() })
	assert.NoError(j.t, conn.SetDeadline(time.Now().Add(patience)))
	j.mu.Lock()
	j.owners[conn.LocalAddr().String()] = owner
	j.mu.Unlock()
	_, err := io.WriteString(conn, text)
	assert.NoError(j.t, err)
	return conn
}

func (j *job) connect() net.Conn {
	if j.pipes != nil {
		return j.pipes.dial()
	}
	conn, err := net.Dial("tcp", j.address)
	if err != nil {
		panic(err)
	}
	return conn
}

func (j *job) seen(kind tracker.EventKind) []tracker.Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(j.events), func(e tracker.Event) bool { return e.Kind != kind })
}

// await returns the events of a kind once there are at least n.
func (j *job) await(kind tracker.EventKind, n int) []tracker.Event {
	j.t.Helper()
	require.Eventually(j.t, func() bool { return len(j.seen(kind)) >= n }, patience, tick, "%d events of kind %s", n, kind)
	return j.seen(kind)
}

func (j *job) awaitWaits(want ...tracker.Wait) {
	j.t.Helper()
	require.EventuallyWithT(j.t, func(t *assert.CollectT) { assert.Equal(t, want, j.Waits()) }, patience, tick)
}

// requireCalm closes the tracker, and checks that it had nothing to complain of.
func (j *job) requireCalm() {
	j.t.Helper()
	j.Close()
	require.Empty(j.t, slices.Concat(j.seen(tracker.Failed), j.seen(tracker.Refused), j.strangers()))
}

// strangers leaves out clients that were only slow to begin, as any may be on a busy machine.
func (j *job) strangers() []tracker.Event {
	return slices.DeleteFunc(j.seen(tracker.Stranger), func(e tracker.Event) bool { return strings.Contains(e.Text, "stayed silent") })
}

func ranksOf(events []tracker.Event) []int {
	var ranks []int
	for _, e := range events {
		ranks = append(ranks, e.Rank)
	}
	slices.Sort(ranks)
	return ranks
}

func upTo(n int) []int {
	ranks := make([]int, n)
	for rank := range ranks {
		ranks[rank] = rank
	}
	return ranks
}

func expect(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(conn, got)
	require.NoError(t, err)
	require.Equal(t, want, string(got))
}

func say(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	require.NoError(t, err)
}

// expectEnd reads until the tracker hangs up.
func expectEnd(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := io.Copy(io.Discard, conn)
	var failure net.Error
	require.False(t, errors.As(err, &failure) && failure.Timeout(), "the tracker keeps the connection open")
}
