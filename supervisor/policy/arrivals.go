package policy

import (
	"fmt"
	"slices"
	"time"

	"ranktop/procs/wire"
	"ranktop/supervisor/framework"
	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
	"ranktop/tracker"
)

const (
	firstReminder = 2 * time.Second
	laterReminder = 30 * time.Second
	// crossHostSlack allows for a join, which the lead host reports, arriving after the exit that another host reports.
	crossHostSlack = time.Second
)

func (r *Run) tracked(e wire.Tracked) {
	if e.Attempt != r.attempt || r.current.tracker == nil {
		return
	}
	if e.Kind == tracker.Stranger {
		level := snapshot.Info
		if r.phase != active || r.plan.Chaos.On() { // most likely a worker that died while it called
			level = snapshot.Detail
		}
		r.note(level, "tracker: %s", e.Text)
		return
	}
	if e.Kind == tracker.Refused {
		r.note(snapshot.Warning, "tracker: %s", e.Text)
		if len(r.current.refusals) == 0 {
			r.current.refusals = []string{"the tracker refused a worker: " + e.Text}
		}
		return
	}
	if e.Rank < 0 || e.Rank >= len(r.current.members) {
		return
	}
	switch w := r.current.members[e.Rank]; e.Kind {
	case tracker.Joined:
		r.joined(w, e.Protocol)
	case tracker.Left:
		w.left = true
	case tracker.Failed:
		if r.judges(w) {
			r.fail(w, &fault{kind: snapshot.Crash, what: "reported to the tracker: " + e.Text, code: max(e.Code&0xff, 1)})
		}
	default:
	}
}

func (r *Run) joined(w *worker, protocol tracker.Protocol) {
	if w.Joined || w.again || w.life < launching {
		return
	}
	w.Joined = true
	r.countJoined(1, protocol)
	if r.phase != active {
		return
	}
	r.expectArrivals()
	if w.role.Ready == framework.Joined {
		r.becameReady(w)
	}
	if t := r.current.tracker; t.Joined == t.Size {
		level := snapshot.Detail
		if r.current.reminded {
			level = snapshot.Info
		}
		r.note(level, "%d of %d joined (%s)", t.Joined, t.Size, t.Protocol)
	}
	r.checkArrivals()
	r.checkAbsent()
}

// countJoined replaces the tracker's record, which snapshots share.
func (r *Run) countJoined(change int, protocol tracker.Protocol) {
	t := *r.current.tracker
	if t.Joined += change; t.Protocol == "" {
		t.Protocol = string(protocol)
	}
	r.current.tracker = &t
}

// joining reports whether some have joined and some have not.
func (r *Run) joining() bool {
	t := r.current.tracker
	return t != nil && t.Joined > 0 && t.Joined < t.Size
}

// expectArrivals starts the start timeout, which is idle while nobody has joined or has to.
func (r *Run) expectArrivals() {
	if !r.current.reminderAt.IsZero() {
		return
	}
	r.current.reminderAt = r.wakeIn(firstReminder)
	if r.plan.StartTimeout.Duration > 0 {
		r.setDeadline(&r.deadline, startDeadline, r.plan.StartTimeout.Duration)
	}
}

func (r *Run) checkArrivals() {
	if r.current.unready == 0 && !r.joining() {
		r.stopExpecting()
	}
}

func (r *Run) stopExpecting() {
	r.current.reminderAt, r.current.reminded = time.Time{}, false
	if r.deadline.name == startDeadline {
		r.deadline = deadline{}
	}
}

// awaited returns who is missing, and the sentence that says so.
func (r *Run) awaited() ([]*worker, string) {
	if r.phase != active || r.current.reminderAt.IsZero() {
		return nil, ""
	}
	t := r.current.tracker
	if r.joining() || t != nil && t.Joined == 0 && r.plan.Cast[0].Ready == framework.Joined {
		missing := r.those(func(w *worker) bool { return w.role.Member && !w.Joined && (!w.isEmpty() || w.life < exited) })
		return missing, fmt.Sprintf("%d of %d joined, waiting for %s", t.Joined, t.Size, r.label(missing...))
	}
	early := r.those(func(w *worker) bool { return !w.role.Late() })
	missing := slices.DeleteFunc(slices.Clone(early), func(w *worker) bool { return w.ready && !w.again })
	return missing, fmt.Sprintf("%d of %d ready, waiting for %s", len(early)-len(missing), len(early), r.label(missing...))
}

func (r *Run) remind() {
	missing, text := r.awaited()
	if len(missing) == 0 {
		r.stopExpecting()
		return
	}
	r.current.reminderAt = r.wakeIn(firstReminder)
	if text == r.current.reminder && r.now.Sub(r.current.remindedAt) < laterReminder {
		return
	}
	r.current.reminder, r.current.remindedAt, r.current.reminded = text, r.now, true
	if r.deadline.name == startDeadline {
		text += fmt.Sprintf(" (%s left)", job.FormatDuration(r.deadline.at.Sub(r.now).Round(time.Second)))
	}
	r.note(snapshot.Info, "%s", text)
}

func (r *Run) startTimedOut() {
	const lately = time.Minute
	missing, text := r.awaited()
	working := func(w *worker) bool { return w.life == alive && r.now.Sub(w.activeAt) < lately }
	switch {
	case len(missing) == 0:
		r.stopExpecting()
		return
	case r.paused() || slices.ContainsFunc(r.hosts, func(h *host) bool { return h.link == silent && h.workers > 0 }):
		r.deadline.at = r.wakeIn(confirmPatience)
		return
	case !r.plan.StartTimeout.Chosen && slices.ContainsFunc(missing, working):
		r.deadline.at, r.deadline.stretched = r.wakeIn(lately), r.deadline.stretched+lately
		return
	}
	verdict := &snapshot.Verdict{
		Kind: snapshot.Timeout, At: r.now,
		Summary:  fmt.Sprintf("the start timed out after %s: %s", job.FormatDuration(r.plan.StartTimeout.Duration+r.deadline.stretched), text),
		Evidence: r.current.refusals,
	}
	for _, w := range missing {
		w.convict("never arrived")
		verdict.Culprits = append(verdict.Culprits, r.culprit(w))
	}
	if first := missing[0]; first.role.Ready == framework.Listening {
		verdict.Evidence = append(verdict.Evidence, fmt.Sprintf("%s does not listen on port %d, which it gets as {port} and RANKTOP_PORT", r.who(first), first.Port))
	} else {
		verdict.Evidence = append(verdict.Evidence, r.who(first)+" has not arrived; if it only needs longer, raise --start-timeout")
	}
	r.do(SaveStacks{})
	r.end(&ending{state: snapshot.RunFailed, code: exitTimeout, verdict: verdict, retry: true})
}

// checkAbsent fails a worker that has finished without joining, once others wait for it.
func (r *Run) checkAbsent() {
	w := r.current.absent
	if w == nil || r.phase != active || !r.joining() {
		return
	}
	if lead := r.seated[0].host; w.host != lead && (r.current.absentAt.IsZero() || lead.link != up) {
		r.current.absentAt = r.wakeIn(crossHostSlack)
	}
	if r.now.Before(r.current.absentAt) {
		return
	}
	r.current.absent, r.current.absentAt = nil, time.Time{}
	absent := r.those(func(w *worker) bool {
		return w.role.Member && w.State == snapshot.Finished && !w.Joined && !w.isEmpty()
	})
	waiting := r.those(func(w *worker) bool { return w.Joined && !w.left && w.life == alive })
	if len(absent) == 0 {
		return
	}
	if w = absent[0]; len(waiting) == 0 {
		r.current.absent = w
		return
	}
	r.fail(w, &fault{
		kind: snapshot.Crash, code: 1, final: r.plan.Restart == job.OneWorker,
		what: fmt.Sprintf("exited with code 0 without joining, while %s %s for it", r.label(waiting...), plural(len(waiting), "waits", "wait")),
	})
}

// trainedAlone is the verdict on a job that finished although nobody ever joined, if they should have.
func (r *Run) trainedAlone() *snapshot.Verdict {
	t := r.current.tracker
	if t == nil || t.Protocol != "" || t.Size < 2 {
		return nil
	}
	xgboost := r.those(func(w *worker) bool { return w.exit.Libraries.XGBoost })
	// Some builds of PyTorch link MPI without using it.
	mpi := r.those(func(w *worker) bool { return w.exit.Libraries.MPI && !w.exit.Libraries.Torch })
	var loaded string
	var advice []string
	switch {
	case len(mpi) > 1 && mpi[0].exit.Libraries.OpenMPI:
		loaded, advice = "Open MPI", []string{"ranktop serves PMI-1, which Open MPI does not speak; build the program with MPICH and give --framework mpi"}
	case r.plan.Framework == framework.MPI:
		loaded, advice = "MPI", []string{"the program must call MPI_Init, and be built with MPICH"}
	case len(xgboost) > 1 || r.plan.Describe().MustJoin:
		loaded, advice = "XGBoost", []string{
			"add this before the data is loaded, and xgboost.collective.finalize() at the end:",
			`    xgboost.collective.init(dmlc_tracker_uri=os.environ["DMLC_TRACKER_URI"],`,
			`        dmlc_tracker_port=int(os.environ["DMLC_TRACKER_PORT"]), dmlc_task_id=os.environ["DMLC_TASK_ID"])`,
			"up to XGBoost 2.0, collective.init() needs no arguments; before 1.7 it is rabit.init()",
		}
	case len(mpi) > 1:
		loaded, advice = "MPI", []string{"give --framework mpi"}
	default:
		return nil
	}
	verdict := &snapshot.Verdict{
		Kind: snapshot.Crash, At: r.now,
		Summary:  fmt.Sprintf("%s never joined the tracker, so each ran %s alone", r.label(r.current.members...), loaded),
		Evidence: append(advice, "if they are meant to be independent, give --framework none"),
	}
	for _, w := range r.current.members {
		w.convict("trained alone")
		verdict.Culprits = append(verdict.Culprits, r.culprit(w))
	}
	return verdict
}
