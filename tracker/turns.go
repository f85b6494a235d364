package tracker

import (
	"sync"
	"time"
)

// turnTime is how long a connection that has not sent its request holds up later ones.
const turnTime = 250 * time.Millisecond

// turns keeps requests in order. An XGBoost worker opens a connection for each
// and waits for no answer, so without it printed lines could swap, and a start
// could overtake the shutdown before it.
type turns struct {
	mu   sync.Mutex
	last chan struct{}
}

type turn struct {
	previous <-chan struct{} // nil for the first
	expiry   *time.Timer
	end      func()
}

func (q *turns) take() *turn {
	done := make(chan struct{})
	q.mu.Lock()
	t := &turn{previous: q.last}
	q.last = done
	q.mu.Unlock()
	t.end = sync.OnceFunc(func() {
		t.awaitPrevious()
		close(done)
	})
	t.expiry = time.AfterFunc(turnTime, t.end)
	return t
}

// wait returns when all earlier turns have passed.
func (t *turn) wait() {
	t.expiry.Stop()
	t.awaitPrevious()
}

// pass lets the next turn go ahead. It may be called more than once.
func (t *turn) pass() {
	t.expiry.Stop()
	t.end()
}

func (t *turn) awaitPrevious() {
	if t.previous != nil {
		<-t.previous
	}
}
