package tracker

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"ranktop/tracker/pmi"
	"ranktop/tracker/rabit"
	"ranktop/tracker/roster"
	"ranktop/tracker/tcpstore"
	"ranktop/tracker/xgboost"
)

const (
	acceptPause = 20 * time.Millisecond
	// drainTime is spent only on a client that neither ends nor reads, or on a busy host.
	drainTime = time.Second
)

// Tracker serves one attempt of one job.
type Tracker struct {
	config    Config
	listener  net.Listener
	ctx       context.Context
	cancel    context.CancelFunc
	running   sync.WaitGroup
	strangers strangers
	turns     turns

	rabit   *rabit.Server
	xgboost *xgboost.Server
	store   *tcpstore.Server
	pmi     *pmi.Server

	mu    sync.Mutex
	conns map[net.Conn]bool // true while one is known to be silent
}

// Serve starts a tracker on l, which it then owns.
func Serve(l net.Listener, c Config) *Tracker {
	if c.Admit == nil {
		c.Admit = func(net.Conn) error { return nil }
	}
	if c.Owner == nil {
		c.Owner = func(net.Conn, Hint) int { return NoRank }
	}
	if c.Report == nil {
		c.Report = func(Event) {}
	}
	job := roster.Job{Addresses: c.Addresses, Owner: c.Owner, Report: c.Report}
	t := &Tracker{
		config: c, listener: l, conns: map[net.Conn]bool{}, strangers: strangers{report: c.Report},
		rabit: rabit.New(job), xgboost: xgboost.New(job), store: tcpstore.New(job), pmi: pmi.New(job),
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.running.Go(t.accept)
	return t
}

// Close closes the listener and all connections, and returns when no more
// events will be reported.
func (t *Tracker) Close() {
	t.cancel()
	t.listener.Close()
	// What has arrived is still read, such as the last line that a worker printed.
	t.eachConn(func(conn net.Conn, _ bool) {
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.CloseRead() // fails only if the client has gone already
		}
	})
	cutOff := time.AfterFunc(drainTime, func() { t.eachConn(func(conn net.Conn, _ bool) { conn.Close() }) })
	defer cutOff.Stop()
	t.running.Wait()
}

// Forget tells the tracker that a rank's process has died, and that a new one
// may join in its place.
func (t *Tracker) Forget(rank int) {
	t.rabit.Forget(rank)
	t.xgboost.Forget(rank)
	t.store.Forget(rank)
	t.pmi.Forget(rank)
}

// Waits lists, by rank, the workers that are blocked at the tracker now.
// Callers must not change a Wait's Missing, which several may share.
func (t *Tracker) Waits() []Wait {
	waits := slices.Concat(t.rabit.Waits(), t.xgboost.Waits(), t.store.Waits(), t.pmi.Waits())
	slices.SortStableFunc(waits, func(a, b Wait) int { return cmp.Compare(a.Rank, b.Rank) })
	return waits
}

func (t *Tracker) accept() {
	for {
		conn, err := t.listener.Accept()
		if err == nil {
			t.start(conn)
			continue
		}
		if errors.Is(err, net.ErrClosed) {
			return
		}
		// Most likely out of descriptors, which workers need more than idlers do.
		t.eachConn(func(conn net.Conn, silent bool) {
			if silent {
				conn.Close()
			}
		})
		select {
		case <-time.After(acceptPause):
		case <-t.ctx.Done():
			return
		}
	}
}

func (t *Tracker) start(conn net.Conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		conn.Close()
		return
	}
	t.conns[conn] = false
	t.running.Go(func() {
		t.serve(conn)
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.conns, conn)
	})
}

func (t *Tracker) markSilent(conn net.Conn, silent bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.conns[conn] = silent
}

func (t *Tracker) eachConn(do func(conn net.Conn, silent bool)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for conn, silent := range t.conns {
		do(conn, silent)
	}
}
