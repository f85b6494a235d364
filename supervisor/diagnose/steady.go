package diagnose

import (
	"time"

	"ranktop/supervisor/snapshot"
)

// rhythm is how a worker has worked while others have stood still. It keeps the
// verdict from following every single sample.
type rhythm struct {
	accused bool          // the last round found it idle in a hang
	stirred time.Time     // its last sign of work while accused
	lull    time.Duration // the longest rest between two signs
}

// believes takes in a sign of work, and reports whether it counts. One sign
// alone overturns no hang: a stuck process still collects garbage or flushes a log.
func (h *rhythm) believes(now, worked time.Time) bool {
	if h.accused {
		worked, h.stirred = h.stirred, now
		if now.Sub(worked) > longPatience {
			return false
		}
	}
	h.lull = max(h.lull, now.Sub(worked))
	return true
}

// rest is how long a worker that works in bursts may do nothing.
func (h *rhythm) rest() time.Duration { return min(3*h.lull, longPatience) }

// accuse tells the tracks which of them are idle in a hang.
func (r *round) accuse(f *Finding) {
	anyWaits := r.all.any(r.still(waiting, spinning))
	for _, t := range r.all {
		if t.rhythm.accused = false; f == nil && !anyWaits {
			t.rhythm = rhythm{}
		}
	}
	if f != nil && f.Kind == snapshot.Hang {
		for _, c := range f.Culprits {
			r.byID[c.ID].rhythm.accused = true
		}
		for _, id := range f.Waiters {
			r.byID[id].rhythm.accused = r.byID[id].stance == alone // it polls
		}
	}
}

// uphold keeps a note on the culprits of the last round for as long as none of
// their waiters has moved, since to say nothing is to say that the job goes on.
func (r *round) uphold(told *Finding) *Finding {
	if told == nil || told.Kind != snapshot.Hang && told.Kind != snapshot.Stall {
		return nil
	}
	var culprits, waiters group
	for _, c := range told.Culprits {
		if t := r.byID[c.ID]; t != nil && r.still(alone)(t) {
			culprits = append(culprits, t)
		}
	}
	for _, id := range told.Waiters {
		t := r.byID[id]
		if t == nil || !r.still(waiting, spinning)(t) {
			return nil
		}
		waiters = append(waiters, t)
	}
	if culprits == nil || waiters == nil || r.all.any(is(unseen)) {
		return nil
	}
	return r.blame(snapshot.Stall, told.Since, culprits, waiters)
}
