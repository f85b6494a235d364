package policy

import (
	"math/rand/v2"
	"time"

	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
)

const chaosInterval = time.Second

// rollChaos gives a worker its chance of a fault: as it starts, and then every
// second. The dice depend on the seed, the worker, its attempt and its age
// alone, so a seed gives the same faults whatever the order of events.
func (r *Run) rollChaos(w *worker) {
	chaos := r.plan.Chaos
	if !chaos.On() || w.role.Leads() || !r.judges(w) {
		return
	}
	if w.dice == nil {
		w.dice = rand.New(rand.NewPCG(chaos.Seed, uint64(w.ID)<<32|uint64(w.Attempt)))
	}
	w.rollAt = r.wakeIn(chaosInterval)
	switch kill, stop := w.dice.Float64(), w.dice.Float64(); {
	case kill < chaos.Kill:
		r.note(snapshot.Info, "chaos: killing %s", r.label(w))
		r.signal("--chaos", "SIGKILL", w)
	case stop < chaos.Stop && w.thawAt.IsZero():
		r.note(snapshot.Info, "chaos: freezing %s for %s", r.label(w), job.FormatDuration(chaos.Freeze))
		r.signal("--chaos", "SIGSTOP", w)
		w.thawAt = r.wakeIn(chaos.Freeze)
	}
}
