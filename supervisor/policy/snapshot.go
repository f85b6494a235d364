package policy

import (
	"slices"
	"time"

	"ranktop/supervisor/snapshot"
)

// Snapshot describes the run. The driver adds what only it knows, such as the run's name.
func (r *Run) Snapshot(now time.Time) *snapshot.Run {
	r.now = now
	s := &snapshot.Run{
		Header: snapshot.Header{
			State: r.state(), Attempt: r.attempt, Roles: r.roles, Restarts: r.restarts, MaxRestarts: r.plan.MaxRestarts.N,
			WholeJobOnly: r.wholeJobOnly(), Tracker: r.current.tracker, Deadline: r.deadline.shown(), Verdict: r.verdict,
		},
		Hosts: make([]snapshot.Host, len(r.hosts)), Workers: make([]snapshot.Worker, len(r.seated)), Events: slices.Clip(r.events),
	}
	if missing, text := r.awaited(); len(missing) > 0 {
		s.Waiting = text
	}
	if r.phase == active && s.Deadline == nil {
		s.Deadline = r.current.hang.shown()
	}
	if r.phase == over {
		s.ExitCode = &r.ending.code
	}
	for i, h := range r.hosts {
		s.Hosts[i] = h.Host
		s.Hosts[i].State, s.Hosts[i].Deadline = h.state(), h.timeout.shown()
	}
	for i, w := range r.seated {
		s.Workers[i] = r.row(w)
	}
	return s
}

func (r *Run) state() snapshot.RunState {
	switch {
	case r.phase == over:
		return r.ending.state
	case r.ending != nil && r.ending.again:
		return snapshot.RunRestarting
	case r.ending != nil:
		return snapshot.RunStopping
	case r.current.begun:
		return snapshot.RunRunning
	case r.attempt > r.firstAttempt:
		return snapshot.RunRestarting
	}
	return snapshot.RunStarting
}

func (r *Run) row(w *worker) snapshot.Worker {
	row := w.Worker
	var soonest deadline
	for _, d := range r.deadlinesOf(w) {
		if soonest.name == "" || d.at.Before(soonest.at) {
			soonest = *d
		}
	}
	row.Deadline = soonest.shown()
	if row.Note == "" && w.life == exited && soonest.name == graceDeadline && r.now.Sub(w.Ended) > time.Second {
		row.Note = "it has left processes behind"
	}
	row.GPUs = slices.Clone(w.GPUs)
	for i, used := range row.GPUs {
		if at := slices.IndexFunc(w.host.GPUs, func(d snapshot.GPU) bool { return d.Index == used.Index }); at >= 0 {
			row.GPUs[i] = w.host.GPUs[at]
			row.GPUs[i].MemoryUsed = used.MemoryUsed
		}
	}
	return row
}

// Deadlines lists every running timeout that bears on a worker.
func (r *Run) Deadlines(id int) []snapshot.Deadline {
	var list []snapshot.Deadline
	if w := r.seatedWorker(id); w != nil {
		for _, d := range r.deadlinesOf(w) {
			list = append(list, *d.shown())
		}
	}
	return list
}

// MachineOf returns where a worker of the current attempt was started.
func (r *Run) MachineOf(id int) (machine int, started bool) {
	if w := r.seatedWorker(id); w != nil && w.life >= launching {
		return w.host.index, true
	}
	return 0, false
}
