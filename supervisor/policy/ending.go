package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
)

// The exit codes that are ranktop's own.
const (
	exitTimeout     = 124
	exitOwnFault    = 125
	exitInterrupted = 130
	exitTerminated  = 143
)

// ending is how the current attempt ends.
type ending struct {
	state   snapshot.RunState // of the run, unless it goes on
	code    int
	verdict *snapshot.Verdict
	// blame leaves verdict and code to be settled from the attempt's failures.
	blame bool
	// retry asks for a restart from the budget, and again says that there will be one.
	retry, again bool
	// costly is set when that restart is paid from the budget.
	costly bool
}

func (e *ending) blames() bool { return e != nil && e.blame }

// end ends the current attempt. The first reason stands.
func (r *Run) end(e *ending) {
	if r.ending == nil {
		r.adopt(e)
	}
	switch r.phase {
	case arranging, active, lingering, dismissing:
		r.clear()
	case beforeRun, beforeAttempt:
		r.do(InterruptHooks{})
	default:
	}
}

func (r *Run) adopt(e *ending) {
	if e.retry && r.restarts < r.plan.MaxRestarts.N {
		e.again, e.costly = true, true
	}
	r.ending, r.verdict = e, e.verdict
	if e.blame {
		r.verdict, _ = r.accuse(r.current.failures[len(r.current.failures)-1])
	}
}

// completed ends an attempt whose deciding workers have all finished.
func (r *Run) completed() {
	if verdict := r.trainedAlone(); verdict != nil {
		r.end(&ending{state: snapshot.RunFailed, code: 1, verdict: verdict})
		return
	}
	r.conclude(cmp.Or(r.current.hookFailure, &ending{state: snapshot.RunSucceeded}))
}

// conclude is end for a job that has run its course, so the rest may leave by themselves.
func (r *Run) conclude(e *ending) {
	r.adopt(e)
	r.phase, r.current.explainAt = lingering, r.wakeIn(firstReminder)
	r.setDeadline(&r.deadline, lingerDeadline, r.plan.Linger.Duration)
	if r.plan.Linger.Duration == 0 || len(r.those((*worker).hasProcess)) == 0 {
		r.dismiss()
	}
}

// dismissPatience is how long workers have to obey the stop command.
const dismissPatience = 5 * time.Second

func (r *Run) dismiss() {
	staying := r.those((*worker).hasProcess)
	if r.plan.StopCommand == "" || len(staying) == 0 {
		r.clear()
		return
	}
	r.phase = dismissing
	r.setDeadline(&r.deadline, dismissDeadline, max(r.plan.Grace.Duration, dismissPatience))
	for _, w := range staying {
		r.current.dismissals++
		r.do(RunHooks{Point: job.StopWorker, Worker: w.ref()})
	}
}

// clear tells every host to end all processes.
func (r *Run) clear() {
	r.phase, r.current.explainAt = clearing, r.wakeIn(firstReminder)
	for _, w := range r.seated {
		w.ending, w.steps.due = deadline{}, deadline{}
		if w.hasProcess() && w.fault == nil {
			w.State = snapshot.Stopping
		}
	}
	for _, h := range r.hosts {
		if h.workers > 0 && h.hasAgent() {
			h.unclear = true
			r.current.unclear++
			r.do(Tell{h.index, wire.Stop{All: true, Held: r.plan.Slurm && r.ending.state == snapshot.RunStopped && r.ending.code == exitTerminated}})
			r.watchSilence(h)
		}
	}
	r.setDeadline(&r.deadline, graceDeadline, r.plan.Grace.Duration)
}

func (r *Run) hostClear(h *host) {
	if !h.unclear {
		return
	}
	h.unclear = false
	r.current.unclear--
}

// maxDefaultGrace is how far the default grace stretches for a worker that writes files.
const maxDefaultGrace = 5 * time.Minute

// stretchesGrace moves a default grace that has run out while a checkpoint is being written.
func (r *Run) stretchesGrace(d *deadline, workers ...*worker) bool {
	const stretch = 5 * time.Second
	writer := slices.IndexFunc(workers, func(w *worker) bool { return w.writing && w.life < gone })
	if r.plan.Grace.Chosen || writer < 0 || r.plan.Grace.Duration+d.stretched >= maxDefaultGrace {
		return false
	}
	if d.stretched == 0 {
		r.note(snapshot.Info, "%s still writes files, so the grace goes on, for up to %s; stop again to kill", r.label(workers[writer]), job.FormatDuration(maxDefaultGrace))
	}
	d.at, d.stretched = r.wakeIn(stretch), d.stretched+stretch
	return true
}

func (r *Run) kill() {
	if r.phase != clearing || r.current.killing {
		return
	}
	r.current.killing = true
	for _, h := range r.hosts {
		if h.unclear {
			r.do(Tell{h.index, wire.Stop{All: true, Kill: true}})
		}
	}
	r.setDeadline(&r.deadline, killDeadline, r.plan.KillTimeout.Duration)
}

// stayers names what has yet to end.
func (r *Run) stayers() string {
	if staying := r.those((*worker).hasProcess); len(staying) > 0 {
		return r.label(staying...)
	}
	return "processes that the workers left behind"
}

// explainWait says why an ending takes longer than a moment.
func (r *Run) explainWait() {
	r.current.explainAt = time.Time{}
	if name := r.deadline.name; name != lingerDeadline && name != graceDeadline {
		return
	}
	cause := ""
	if r.verdict != nil {
		cause = strings.TrimSuffix(r.verdict.Summary, ".") + "; "
	}
	r.note(snapshot.Info, "%swaiting for %s to end (%s of %s left)", cause, r.stayers(), job.FormatDuration(r.deadline.at.Sub(r.now).Round(time.Second)), r.deadline.name)
}

func (r *Run) graceOver() {
	if r.stretchesGrace(&r.deadline, r.seated...) {
		return
	}
	r.note(snapshot.Warning, "the grace of %s is over; killing %s", job.FormatDuration(r.plan.Grace.Duration+r.deadline.stretched), r.stayers())
	r.kill()
}

func (r *Run) unkillable() {
	r.deadline = deadline{}
	for _, h := range r.hosts {
		if h.unclear && h.link == silent { // it has not had the signal, and its own timeout is running
			r.setDeadline(&r.deadline, killDeadline, max(r.plan.KillTimeout.Duration, confirmPatience))
		} else if h.unclear {
			r.giveUp(h, "has processes that SIGKILL has not ended in "+job.FormatDuration(r.plan.KillTimeout.Duration))
		}
	}
}

// settle gives the ended attempt its final verdict.
func (r *Run) settle() {
	e := r.ending
	if e.blame {
		e.verdict, e.code = r.blame()
		if culprit := r.workers[e.verdict.Culprits[0].ID]; culprit.isVictim() && r.current.lostHost != nil {
			culprit.State, culprit.Note = snapshot.Killed, "lost its peer"
			e.verdict, e.code = r.current.lostHost, exitOwnFault
			if r.plan.Elastic() && !r.stopping {
				e.again, e.costly = true, false
			}
		} else {
			r.strike(culprit)
		}
		e.blame = false
	}
	for _, w := range r.seated {
		if w.life == exited {
			w.life = gone
		} else if w.life < exited && w.State != snapshot.Lost && w.fault == nil {
			w.State, w.Note = snapshot.Killed, "never started"
		}
	}
	if r.verdict = e.verdict; e.verdict == nil {
		return
	}
	text := strings.TrimSuffix(e.verdict.Summary, ".")
	level := snapshot.Error
	if e.costly && e.again {
		r.restarts++
		level, text = snapshot.Warning, fmt.Sprintf("%s; restarting the job (%s)", text, r.budget(r.restarts))
	} else if e.again {
		level, text = snapshot.Warning, text+"; restarting the job"
	}
	r.note(level, "%s", text)
	r.events[len(r.events)-1].Closing = !e.again
	if r.current.announced != e.verdict {
		r.announce(e.verdict)
	}
}

func (r *Run) stopAsked(ask StopAsked) {
	if ask.Terminated && r.plan.Slurm && r.stopping {
		return // Slurm repeats itself, and kills when its own grace is over
	}
	r.stopsAsked++
	code := exitInterrupted
	if ask.Terminated {
		code = exitTerminated
	}
	r.stop(code, ask.Kill || r.stopsAsked > 1)
}

func (r *Run) stop(code int, kill bool) {
	r.stopping = true
	stopped := &ending{state: snapshot.RunStopped, code: code}
	switch {
	case kill:
		r.note(snapshot.Info, "killing the run")
	case r.ending == nil || r.ending.again:
		r.note(snapshot.Info, "stopping the run; stop again to kill it")
	}
	switch {
	case r.ending != nil && r.ending.again:
		r.ending, r.verdict = stopped, nil
	case r.ending == nil && len(r.current.failures) > 0:
		r.adopt(&ending{state: snapshot.RunFailed, blame: true})
	}
	r.end(stopped)
	for _, h := range r.hosts {
		r.watchSilence(h)
	}
	if !kill {
		return
	}
	r.kill()
	if r.hooks > 0 {
		r.do(InterruptHooks{Kill: true})
		for _, h := range r.hosts {
			if h.workers > 0 && h.hasAgent() && r.phase >= clearing {
				r.do(Tell{h.index, wire.Stop{All: true, Kill: true, Hooks: true}})
			}
		}
	}
}

// pidsOf lists what may still run on a host.
func (r *Run) pidsOf(h *host) string {
	var pids []string
	for _, w := range r.those(func(w *worker) bool { return w.host == h && w.life == alive }) {
		pids = append(pids, fmt.Sprint(w.PID))
	}
	const most = 16
	if len(pids) > most {
		pids = append(pids[:most], "…")
	}
	return strings.Join(pids, ", ")
}
