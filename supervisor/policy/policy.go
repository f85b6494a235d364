// Package policy makes every decision about a run. It is a pure state machine:
// the time and an event go in, commands come out. It has no clock, goroutine or
// I/O, and its deadlines are part of its state.
package policy

import (
	"fmt"
	"time"

	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
)

// phase is the run's place in its cycle. A restart goes from afterAttempt back to gathering.
type phase int

const (
	unborn        phase = iota
	beforeRun           // hooks
	gathering           // waiting for hosts
	beforeAttempt       // hooks
	arranging           // waiting for ports and the tracker
	active
	lingering    // the job is done, and other workers may leave by themselves
	dismissing   // the stop command runs
	clearing     // waiting until no process is left
	afterWorkers // hooks
	afterAttempt // hooks
	afterRun     // hooks
	over
)

// Run is the state of one run.
type Run struct {
	plan  *job.Plan
	roles snapshot.Roles
	// logPath tells where a worker's stream is stored.
	logPath func(wire.Source) string

	phase    phase
	attempt  int
	restarts int
	// firstAttempt is above 1 for a run that had ended and was started again.
	firstAttempt int
	hosts        []*host
	workers      []*worker // by ID; nil for one that has never had a seat
	seats        []job.Seat
	seated       []*worker // those of this attempt
	current      attempt
	hooks        int // lists of hooks that the phase waits for
	stopsAsked   int
	stopping     bool // asked for, or by a scheduler
	portRaces    int
	ending       *ending
	verdict      *snapshot.Verdict
	deadline     deadline // of the run as a whole
	events       []snapshot.Event

	// logins are the hosts that the seating needs and that are still connecting. It is
	// dropped at any event that could change the seating.
	logins map[*host]bool

	now      time.Time
	wake     time.Time
	commands []Command
}

// attempt is the state that each attempt starts afresh.
type attempt struct {
	tracker    *snapshot.Tracker
	members    []*worker // by tracker rank
	unready    int       // apart from a late master
	unfinished int       // of those whose end ends the run
	occupied   int       // workers that have, or are about to have, processes
	late       *worker   // a master that has not been started
	begun      bool      // all have been ready
	doubted    bool      // a success has been
	diverged   bool      // a NaN has been reported

	absent     *worker   // has finished without joining
	absentAt   time.Time // when to judge that
	reminderAt time.Time // when next to say who is awaited; zero while nobody is
	reminder   string
	remindedAt time.Time
	reminded   bool
	refusals   []string

	failures    []*worker
	blameAt     time.Time // when to stop waiting for a better culprit
	lastFailure time.Time // of a worker that was restarted alone
	lostHost    *snapshot.Verdict
	hookFailure *ending // of an after-hook, while the job still ran
	announced   *snapshot.Verdict
	hang        deadline
	pausedAt    time.Time // when time last did not count

	dismissals int       // stop commands that are running
	explainAt  time.Time // when to say what the ending waits for
	unclear    int       // hosts that have yet to confirm it
	killing    bool
}

// New returns a run that has not begun. earlier is its last snapshot if it has run before, or nil.
func New(plan *job.Plan, logPath func(wire.Source) string, earlier *snapshot.Run) *Run {
	r := &Run{plan: plan, roles: plan.Roster(), logPath: logPath, attempt: 1}
	r.workers = make([]*worker, r.roles.Total())
	for i, machine := range plan.Machines {
		r.hosts = append(r.hosts, &host{index: i, Host: snapshot.Host{Name: machine.Label(), Slots: machine.Seats, Remote: !machine.Local}})
	}
	if earlier != nil {
		r.events, r.attempt = earlier.Events, earlier.Attempt+1
		for _, w := range earlier.Workers {
			r.attempt = max(r.attempt, w.Attempt+1)
			if w.ID >= 0 && w.ID < len(r.workers) {
				r.workers[w.ID] = &worker{Worker: w}
			}
		}
	}
	r.firstAttempt = r.attempt
	if seats, err := plan.Place(plan.AllMachines(), nil); err == nil {
		r.seat(seats)
	}
	return r
}

// Step takes in one event, and returns what to do about it.
func (r *Run) Step(now time.Time, event Event) []Command {
	if r.phase == over {
		return nil
	}
	r.now, r.commands = now, nil
	r.countLogins(event)
	switch e := event.(type) {
	case Tick:
		r.tick()
	case Paused:
		r.postponeAll(e.For)
	case Noted:
		r.note(e.Level, "%s", e.Text)
	case HostNews:
		r.hosts[e.Host].Detail = e.Text
	case HostUp:
		r.hostUp(r.hosts[e.Host], e.Welcome)
	case HostSilent:
		r.hostSilent(r.hosts[e.Host], e.For)
	case HostHeard:
		r.hostHeard(r.hosts[e.Host])
	case HostDown:
		r.hostDown(r.hosts[e.Host], e.Reason)
	case HostResigned:
		r.hostResigned(r.hosts[e.Host], e.Resigned)
	case HostRead:
		r.hostRead(r.hosts[e.Host], e)
	case HostClear:
		r.hostEmptied(r.hosts[e.Host])
	case Arranged:
		r.arranged(e)
	case Renewed:
		r.with(e.Ref, func(w *worker) { r.renewed(w, e.Port) })
	case HooksDone:
		r.hooksDone(e)
	case Diagnosed:
		r.diagnosed(e)
	case wire.Started:
		r.with(e.Ref, func(w *worker) { r.started(w, e) })
	case wire.Listening:
		r.with(e.Ref, r.listening)
	case wire.Exited:
		r.with(e.Ref, func(w *worker) { r.exited(w, e) })
	case wire.Orphaned:
		r.with(e.Ref, func(w *worker) { r.doubt(w, "left "+e.Command+" running, which is now stopped") })
	case wire.Gone:
		r.with(e.Ref, r.gone)
	case wire.Progress:
		for _, report := range e.Workers {
			r.with(report.Ref, func(w *worker) { r.progressed(w, report.Report) })
		}
	case wire.Tracked:
		r.tracked(e)
	default:
		if r.Refusal(event) == nil {
			r.asked(event)
		}
	}
	for r.advance() {
	}
	return r.commands
}

// with calls use unless the news is of an earlier attempt.
func (r *Run) with(ref wire.Ref, use func(*worker)) {
	if w := r.seatedWorker(ref.ID); w != nil && w.Attempt == ref.Attempt {
		use(w)
	}
}

func (r *Run) seatedWorker(id int) *worker {
	if id < 0 || id >= len(r.workers) || r.workers[id] == nil || r.workers[id].host == nil {
		return nil
	}
	return r.workers[id]
}

// advance moves on from a phase that has nothing left to wait for, and reports whether it did.
func (r *Run) advance() bool {
	if r.hooks > 0 && (r.phase < arranging || r.phase > clearing) {
		return false
	}
	before := r.phase
	switch r.phase {
	case unborn:
		r.enter(beforeRun, job.BeforeRun)
	case beforeRun:
		r.phase = gathering
	case gathering:
		if r.ending == nil && r.gather() {
			r.enter(beforeAttempt, job.BeforeAttempt)
		} else if r.ending != nil {
			r.phase = afterAttempt
			r.settle()
		}
	case beforeAttempt:
		if r.ending != nil {
			r.clear()
		} else {
			r.phase = arranging
			r.do(Arrange{Attempt: r.attempt, Seats: r.seats})
		}
	case lingering, dismissing:
		if r.current.occupied == 0 && r.current.dismissals == 0 {
			r.clear()
		}
	case clearing:
		if r.current.unclear == 0 {
			r.phase, r.deadline = afterWorkers, deadline{}
			r.settle()
			for _, w := range r.seated {
				r.afterWorker(w)
			}
		}
	case afterWorkers:
		r.enter(afterAttempt, job.AfterAttempt)
	case afterAttempt:
		if r.ending.again {
			r.nextAttempt()
		} else {
			r.closeRun()
		}
	case afterRun:
		r.phase = over
		r.note(snapshot.Detail, "the run has %s", r.ending.state)
		r.do(Finish{})
	case arranging, active, over:
	}
	return r.phase != before
}

func (r *Run) closeRun() {
	r.deadline = deadline{}
	r.enter(afterRun, job.AfterRun)
}

func (r *Run) nextAttempt() {
	for _, w := range r.seated {
		r.attempt = max(r.attempt, w.Attempt)
	}
	r.attempt++
	r.phase, r.ending, r.verdict = gathering, nil, nil
	for _, h := range r.hosts {
		h.beforeNextAttempt(r)
	}
	r.seat(r.seats)
}

func (r *Run) do(command Command) { r.commands = append(r.commands, command) }

func (r *Run) note(level snapshot.Level, format string, args ...any) {
	seq := 1
	if len(r.events) > 0 {
		seq = r.events[len(r.events)-1].Seq + 1
	}
	// Snapshots share the slice, so it only ever grows at its end.
	r.events = append(r.events[max(0, len(r.events)+1-snapshot.MaxEvents):],
		snapshot.Event{Seq: seq, At: r.now, Level: level, Attempt: r.attempt, Text: fmt.Sprintf(format, args...)})
}

// label names workers in a sentence. A long list is cut short.
func (r *Run) label(workers ...*worker) string {
	ids := make([]int, len(workers))
	for i, w := range workers {
		ids[i] = w.ID
	}
	const longest = 80
	text := r.roles.Label(ids...)
	if len(text) > longest {
		text = fmt.Sprintf("%s… (%d in all)", text[:longest], len(ids))
	}
	return text
}

// who names a worker with its host: "rank 2 (lab1)".
func (r *Run) who(w *worker) string { return fmt.Sprintf("%s (%s)", r.label(w), w.Host) }

// those returns the seated workers for which the condition holds.
func (r *Run) those(holds func(*worker) bool) []*worker {
	var chosen []*worker
	for _, w := range r.seated {
		if holds(w) {
			chosen = append(chosen, w)
		}
	}
	return chosen
}

// plural picks the word that goes with a number.
func plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}
