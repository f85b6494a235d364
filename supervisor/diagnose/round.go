package diagnose

import (
	"slices"
	"time"

	"ranktop/procs/inspect"
	"ranktop/supervisor/snapshot"
)

// round is all workers at one moment.
type round struct {
	now    time.Time
	roles  snapshot.Roles
	pauses *pauses
	all    group
	byID   map[int]*track
}

// group is some workers, in the order of their IDs.
type group []*track

func (g group) where(test func(*track) bool) group {
	var some group
	for _, t := range g {
		if test(t) {
			some = append(some, t)
		}
	}
	return some
}

func (g group) any(test func(*track) bool) bool { return slices.ContainsFunc(g, test) }

func (g group) every(test func(*track) bool) bool {
	return !g.any(func(t *track) bool { return !test(t) })
}

func (g group) ids() []int {
	ids := make([]int, len(g))
	for i, t := range g {
		ids[i] = t.ID
	}
	return ids
}

// earliest and latest are when the first and the last of them came to a stand.
func (g group) earliest() time.Time { return slices.MinFunc(g, bySince).since }
func (g group) latest() time.Time   { return slices.MaxFunc(g, bySince).since }

func bySince(a, b *track) int { return a.since.Compare(b.since) }

func is(stances ...stance) func(*track) bool {
	return func(t *track) bool { return slices.Contains(stances, t.stance) }
}

func waitsOn(object inspect.Object) func(*track) bool {
	return func(t *track) bool { return t.chain != nil && t.chain.lead().thread.Wait.On == object }
}

// still tests for workers that have held one of these stances for long enough.
func (r *round) still(stances ...stance) func(*track) bool {
	return func(t *track) bool { return slices.Contains(stances, t.stance) && r.past(t.since, patience) }
}

func (r *round) past(since time.Time, wait time.Duration) bool { return r.now.Sub(since) >= wait }

func (r *round) idle(t *track) bool {
	wait := max(patience, t.rhythm.rest())
	switch {
	case t.stance != alone:
		return false
	case waitsOn(inspect.Storage)(t) && (!t.rhythm.accused || r.past(t.woke, patience)):
		wait = servicePatience
	case t.rhythm.accused:
		wait = patience
	case t.awaitsAnswer():
		wait = servicePatience
	case waitsOn(inspect.Network)(t):
		wait = max(wait, somePatience)
	}
	return r.past(t.worked, wait)
}

// awaitsAnswer is true of a worker that has allowed a server a certain time.
// In Go, a timer or another goroutine's request may end a wait on a channel too.
func (t *track) awaitsAnswer() bool {
	lead := t.chain.lead()
	on := lead.thread.Wait.On
	return (on == inspect.Network || on == inspect.Lock && lead.process.Go) && lead.thread.Wait.Timed && !lead.stack().awaitsTimer()
}

func (r *round) working(t *track) bool {
	return t.stance == alone && !r.idle(t) || t.stance == spinning && !r.past(t.since, patience)
}
