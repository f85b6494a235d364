package policy

import (
	"fmt"
	"time"

	"ranktop/supervisor/framework"
	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
	"ranktop/tracker"
)

// fault is a failure that an exit status does not tell.
type fault struct {
	kind snapshot.Kind
	what string // follows the worker's name
	code int
	// final faults would only come back in another attempt.
	final    bool
	evidence []string
}

const (
	// culpritPatience is how long the others are spared when the first to fail
	// has only lost a peer. That peer may be about to print its exception.
	culpritPatience = 700 * time.Millisecond
	// recently is how long ago an exception or a lost worker may explain a failure.
	recently     = 5 * time.Second
	maxPortRaces = 5
)

// fail finds a worker at fault, whether it lives or not.
func (r *Run) fail(w *worker, f *fault) {
	w.fault = f
	r.failed(w)
}

// convict marks the culprit of a verdict that has been worded already.
func (w *worker) convict(what string) {
	w.State, w.Note, w.fault = snapshot.Failed, what, &fault{what: what}
}

// failed applies the restart rules to a failure in an active attempt.
func (r *Run) failed(w *worker) {
	w.State, w.Note, w.failedAt = snapshot.Failed, w.cause(), r.now
	switch {
	case r.lostPortRace(w):
	case r.restartsAlone(w):
		w.restarts++
		r.restarts++
		r.current.lastFailure = r.now
		r.note(snapshot.Warning, "%s %s; restarting it (%s)", r.who(w), w.Note, r.budget(w.restarts))
		r.restartAlone(w, w.Note)
	case w.role.Leads() && !w.isVictim() && len(r.current.failures) == 0 && r.now.Sub(r.current.lastFailure) > recently:
		r.suspect(w)
		r.conclude(&ending{state: snapshot.RunFailed, blame: true})
	default:
		r.suspect(w)
		if !w.isVictim() || r.current.occupied <= len(r.current.failures) {
			r.blameNow()
		} else if r.current.blameAt.IsZero() {
			r.current.blameAt = r.wakeIn(culpritPatience)
		}
	}
}

func (r *Run) budget(used int) string {
	if r.plan.MaxRestarts.N >= job.Unlimited {
		return fmt.Sprintf("restart %d", used)
	}
	return fmt.Sprintf("restart %d of %d", used, r.plan.MaxRestarts.N)
}

// lostPortRace starts a worker again on another port, at no cost, if something else took its own.
func (r *Run) lostPortRace(w *worker) bool {
	if !w.words.PortTaken {
		return false
	}
	switch {
	case w.role.Ready == framework.Listening && !r.current.begun && !r.plan.Describe().SharesPorts && w.portRaces < maxPortRaces:
		w.portRaces++
		w.freshPort = true
		r.note(snapshot.Warning, "%s lost the race for port %d; starting it on another", r.who(w), w.Port)
		r.restartAlone(w, "lost its port")
	case r.plan.Describe().SharesPorts && w.Step == nil && r.portRaces < maxPortRaces:
		r.portRaces++
		r.note(snapshot.Warning, "%s lost the race for port %d; starting all on other ports", r.who(w), w.Port)
		r.end(&ending{again: true})
	default:
		return false
	}
	return true
}

func (r *Run) restartsAlone(w *worker) bool {
	return r.plan.Restart == job.OneWorker && w.restarts < r.plan.MaxRestarts.N && r.wholeJobOnly() == "" &&
		!w.role.Leads() && len(r.current.failures) == 0 && (w.fault == nil || !w.fault.final)
}

// wholeJobOnly says why the running job cannot take one worker back, or is empty.
func (r *Run) wholeJobOnly() string {
	t := r.current.tracker
	switch {
	case t == nil || t.Protocol == "":
		return ""
	case t.Protocol != string(tracker.Rabit):
		return fmt.Sprintf("a %s job cannot take one worker back", t.Protocol)
	case r.plan.Restart != job.OneWorker:
		return "its peers take a worker back only under --restart worker"
	}
	return ""
}

// blameNow ends the attempt for its failures. Who is to blame is settled once all have exited.
func (r *Run) blameNow() {
	e := &ending{state: snapshot.RunFailed, blame: true, retry: true}
	for _, w := range r.current.failures {
		spent := r.plan.Restart == job.OneWorker && w.restarts >= r.plan.MaxRestarts.N
		e.retry = e.retry && !spent && (w.fault == nil || !w.fault.final)
	}
	r.end(e)
	r.do(SaveStacks{})
}
