package policy

import (
	"fmt"
	"time"

	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
)

// deadline is a timeout that views show. The zero value is none.
type deadline struct {
	name string
	at   time.Time
	// stretched is how far a default has yielded to a worker that is visibly working.
	stretched time.Duration
}

// The names of deadlines.
const (
	hostsDeadline   = "hosts"
	hostDeadline    = "host"
	startDeadline   = "start"
	stepDeadline    = "step"
	hangDeadline    = "hang"
	lingerDeadline  = "linger"
	dismissDeadline = "stop command"
	graceDeadline   = "grace"
	killDeadline    = "kill"
)

func (d deadline) shown() *snapshot.Deadline {
	if d.name == "" {
		return nil
	}
	return &snapshot.Deadline{Name: d.name, At: d.at}
}

// Wake is when the next Tick is due, or zero if none is.
func (r *Run) Wake() time.Time { return r.wake }

func (r *Run) wakeAt(at time.Time) time.Time {
	if r.wake.IsZero() || at.Before(r.wake) {
		r.wake = at
	}
	return at
}

func (r *Run) wakeIn(d time.Duration) time.Time { return r.wakeAt(r.now.Add(d)) }

func (r *Run) setDeadline(d *deadline, name string, in time.Duration) {
	*d = deadline{name: name, at: r.wakeIn(in)}
}

// due reports whether a time that is set has come, and else keeps a Tick booked for it.
func (r *Run) due(at time.Time) bool {
	if at.IsZero() {
		return false
	}
	if r.now.Before(at) {
		r.wakeAt(at)
		return false
	}
	return true
}

func (r *Run) tick() {
	r.wake = time.Time{}
	for _, h := range r.hosts {
		if r.due(h.timeout.at) {
			r.hostTimedOut(h)
		}
	}
	if r.due(r.deadline.at) {
		r.runDeadlinePassed()
	}
	if r.due(r.current.explainAt) {
		r.explainWait()
	}
	var overdue []*worker
	for _, w := range r.seated {
		if r.due(w.ending.at) {
			r.workerDeadlinePassed(w)
		}
		if r.due(w.thawAt) {
			w.thawAt = time.Time{}
			r.signal("--chaos", "SIGCONT", w)
		}
		if r.due(w.rollAt) {
			w.rollAt = time.Time{}
			r.rollChaos(w)
		}
		if r.due(w.steps.due.at) && r.judges(w) {
			overdue = append(overdue, w)
		}
	}
	for _, timer := range []struct {
		due func() bool
		act func()
	}{
		{func() bool { return r.due(r.current.blameAt) }, r.blameNow},
		{func() bool { return r.due(r.current.absentAt) }, r.checkAbsent},
		{func() bool { return r.due(r.current.hang.at) }, r.hangTimedOut},
		{func() bool { return len(overdue) > 0 }, func() { r.stepsTimedOut(overdue) }},
		{func() bool { return r.due(r.current.reminderAt) }, r.remind},
	} {
		if r.phase == active && timer.due() {
			timer.act()
		}
	}
}

func (r *Run) runDeadlinePassed() {
	switch r.deadline.name {
	case startDeadline:
		r.startTimedOut()
	case lingerDeadline:
		r.dismiss()
	case dismissDeadline:
		r.clear()
	case graceDeadline:
		r.graceOver()
	case killDeadline:
		r.unkillable()
	}
}

func (r *Run) workerDeadlinePassed(w *worker) {
	switch {
	case w.host.link == silent: // its own timeout is running
		w.ending.at = r.wakeIn(confirmPatience)
	case w.ending.name == killDeadline:
		w.ending = deadline{}
		r.giveUp(w.host, fmt.Sprintf("has processes of %s that SIGKILL has not ended in %s", r.label(w), job.FormatDuration(r.plan.KillTimeout.Duration)))
	case !r.stretchesGrace(&w.ending, w):
		r.note(snapshot.Warning, "the grace is over; killing what is left of %s", r.label(w))
		r.do(Tell{w.host.index, wire.Stop{IDs: []int{w.ID}, Kill: true}})
		r.setDeadline(&w.ending, killDeadline, r.plan.KillTimeout.Duration)
	}
}

// deadlinesOf lists the running timeouts that bear on a worker.
func (r *Run) deadlinesOf(w *worker) []*deadline {
	var running []*deadline
	add := func(d *deadline, applies bool) {
		if applies && d.name != "" {
			running = append(running, d)
		}
	}
	present := w.life != waiting && w.life < gone
	add(&w.ending, w.life < exited || r.now.Sub(w.Ended) > time.Second) // most leave nothing behind
	add(&w.steps.due, !r.paused())
	add(&w.host.timeout, present)
	add(&r.current.hang, present && r.phase == active)
	add(&r.deadline, present && (r.deadline.name != startDeadline || !w.ready || r.joining()))
	return running
}

// movable lists the timeouts of a worker or of the whole run that a user may
// extend. A host's is not among them, since its agent counts for itself.
func (r *Run) movable(id int) []*deadline {
	all := []*deadline{&r.deadline}
	if r.phase == active {
		all = append(all, &r.current.hang)
	}
	for _, w := range r.addressed(id) {
		all = append(all, &w.ending, &w.steps.due)
	}
	running := all[:0]
	for _, d := range all {
		if d.name != "" {
			running = append(running, d)
		}
	}
	return running
}

func (r *Run) postponeAll(by time.Duration) {
	r.current.pausedAt = r.now
	for _, d := range r.movable(AllWorkers) {
		d.at = d.at.Add(by)
	}
	for _, h := range r.hosts {
		if h.timeout.name != "" {
			h.timeout.at = h.timeout.at.Add(by)
		}
	}
}
