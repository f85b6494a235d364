package policy

import (
	"cmp"
	"slices"
	"strings"

	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
)

// paused reports whether a rank waits for a person, which no timeout may count.
func (r *Run) paused() bool { return r.verdict != nil && r.verdict.Kind == snapshot.Input }

func (r *Run) diagnosed(d Diagnosed) {
	if r.phase != active || d.Attempt != r.attempt {
		return
	}
	old := r.verdict
	if r.paused() {
		r.current.pausedAt = r.now
	}
	if old != nil {
		for _, culprit := range old.Culprits {
			if w := r.seatedWorker(culprit.ID); w != nil && r.judges(w) {
				w.Note = ""
			}
		}
	}
	for id, note := range d.Notes {
		if w := r.seatedWorker(id); w != nil && r.judges(w) {
			w.Note = note
		}
	}
	if r.verdict = d.Verdict; r.paused() && len(r.verdict.Culprits) > 0 {
		r.verdict.Evidence = append(slices.Clip(r.verdict.Evidence), "type into it with `ranktop console`, or with `a` in the table")
	}
	if v, t := r.verdict, r.current.tracker; v != nil && t != nil && t.Joined == 0 && strings.Contains(v.Summary, "init_process_group") {
		v.Evidence = append(slices.Clip(v.Evidence), "none has called the tracker; if the script sets its own MASTER_PORT, remove that or give --framework none")
	}
	sameID := func(a, b snapshot.Culprit) bool { return a.ID == b.ID }
	switch v := d.Verdict; {
	case v == nil && old == nil:
	case v == nil:
		r.current.hang = deadline{}
		r.note(snapshot.Info, "the job moves again, %s after the %s verdict", job.FormatDuration(r.now.Sub(old.At)), old.Kind)
	case old != nil && old.Kind == v.Kind && slices.EqualFunc(old.Culprits, v.Culprits, sameID):
		v.At = old.At
	default:
		r.raise(v)
	}
}

func (r *Run) raise(v *snapshot.Verdict) {
	v.At = r.now
	level := snapshot.Error
	if v.Kind != snapshot.Hang {
		level, r.current.hang = snapshot.Warning, deadline{}
	} else if r.plan.OnHang != job.Report && r.current.hang.name == "" {
		r.setDeadline(&r.current.hang, hangDeadline, r.plan.HangTimeout.Duration)
	}
	if v.Kind == snapshot.Stall {
		level = snapshot.Info
	}
	r.note(level, "%s", strings.Join(v.Lines(), "\n"))
	if v.Kind != snapshot.Stall {
		r.do(SaveStacks{})
		r.announce(v)
	}
}

func (r *Run) hangTimedOut() {
	r.current.hang, r.current.announced = deadline{}, r.verdict
	for _, culprit := range r.verdict.Culprits {
		if w := r.seatedWorker(culprit.ID); w != nil && r.judges(w) {
			w.convict(cmp.Or(w.Note, "hung"))
		}
	}
	if r.plan.OnHang != job.Restart {
		r.note(snapshot.Info, "stopping the run, as --on-hang asks")
	}
	r.do(SaveStacks{})
	r.end(&ending{state: snapshot.RunFailed, code: exitTimeout, verdict: r.verdict, retry: r.plan.OnHang == job.Restart})
}
