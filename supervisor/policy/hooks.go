package policy

import (
	"cmp"

	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
)

// announce runs the hooks on a verdict. The end of the attempt waits for them.
func (r *Run) announce(verdict *snapshot.Verdict) {
	r.current.announced = verdict
	if len(r.plan.Hooks.OnVerdict) > 0 {
		r.hooks++
		r.do(RunHooks{Point: job.OnVerdict, Worker: wire.Ref{Attempt: r.attempt}, Verdict: verdict})
	}
}

// enter begins a phase that consists of hooks.
func (r *Run) enter(p phase, point job.HookPoint) {
	if r.phase = p; len(r.plan.HooksAt(point)) == 0 {
		return
	}
	hooks := RunHooks{Point: point, Worker: wire.Ref{Attempt: r.attempt}}
	if e := r.ending; e != nil {
		hooks.Outcome, hooks.Code, hooks.Verdict = string(cmp.Or(e.state, snapshot.RunStopped)), e.code, e.verdict
	}
	r.hooks++
	r.do(hooks)
}

// afterWorker runs the hooks that a worker owes, and reports whether there are any.
func (r *Run) afterWorker(w *worker) bool {
	if !w.hooked || w.closing {
		return false
	}
	if len(r.plan.Hooks.AfterWorker) == 0 || !w.host.hasAgent() {
		w.hooked = false
		return false
	}
	w.closing = true
	r.hooks++
	r.do(RunHooks{Point: job.AfterWorker, Worker: w.ref(), Outcome: string(w.State), Code: w.exit.Code})
	return true
}

func (r *Run) hooksDone(done HooksDone) {
	switch done.Point {
	case job.BeforeWorker:
		r.with(done.Worker, func(w *worker) { r.beforeWorkerDone(w, done.Failure) })
		return
	case job.StopWorker:
		if done.Failure != nil && r.phase == dismissing {
			r.note(snapshot.Warning, "%s", done.Failure.Text)
		}
		if r.current.dismissals--; r.current.dismissals == 0 && r.phase == dismissing {
			r.setDeadline(&r.deadline, dismissDeadline, dismissPatience)
		}
		return
	default:
	}
	r.hooks--
	if done.Failure != nil {
		r.hookFailed(done.Point, *done.Failure)
	}
	if done.Point == job.AfterWorker {
		r.with(done.Worker, func(w *worker) {
			if w.hooked = false; w.again && r.phase == active {
				r.renew(w)
			}
		})
	}
}

func (r *Run) beforeWorkerDone(w *worker, failure *wire.Failure) {
	switch {
	case w.life != preparing || r.phase != active:
	case failure == nil:
		r.start(w)
	default:
		w.life = exited
		r.fail(w, &fault{kind: snapshot.Crash, what: "was not started: " + failure.Text, code: cmp.Or(failure.Code, exitOwnFault)})
		r.gone(w)
	}
}

// hookFailed fails a run that has no earlier error.
func (r *Run) hookFailed(point job.HookPoint, failure wire.Failure) {
	failed := &ending{
		state: snapshot.RunFailed, code: cmp.Or(failure.Code, exitOwnFault),
		verdict: &snapshot.Verdict{Kind: snapshot.Crash, At: r.now, Summary: failure.Text},
	}
	switch {
	case point.Guards() && r.ending == nil:
		r.adopt(failed)
	case point != job.OnVerdict && r.ending != nil && r.ending.state == snapshot.RunSucceeded:
		r.ending = nil
		r.adopt(failed)
	default:
		if point == job.AfterWorker && r.ending == nil && r.current.hookFailure == nil {
			r.current.hookFailure = failed
		}
		r.note(snapshot.Warning, "%s", failure.Text)
	}
}
