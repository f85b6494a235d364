package policy

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"ranktop/procs/wire"
	"ranktop/supervisor/framework"
	"ranktop/supervisor/job"
	"ranktop/supervisor/lastwords"
	"ranktop/supervisor/snapshot"
)

// life is a worker's place in one attempt.
type life int

const (
	waiting   life = iota // to be started
	preparing             // its before-hooks run, or its seat is renewed
	launching
	alive
	exited // its descendants may live
	gone
)

// worker is one attempt of one worker. Snapshots share the slices, maps and
// pointers in its row, so those are replaced and never changed.
type worker struct {
	snapshot.Worker
	role   *job.Role
	host   *host // nil while it has no seat
	seat   job.Seat
	memory int64 // its limit
	life   life
	ready  bool
	done   bool // has finished, and been counted
	left   bool // has said goodbye to the tracker
	// hooked is set while it owes its after-hooks, and closing once they have begun.
	hooked, closing bool

	exit      wire.Exited
	words     lastwords.Reading
	failedAt  time.Time
	suspected bool // it is among the attempt's failures
	// signalled is the last signal that ranktop sent it for someone, and signalledBy who that was.
	signalled, signalledBy string
	// fault is set when ranktop or the tracker found it at fault while it lived.
	fault *fault

	// again is set while it is being ended in order to start anew, alone.
	again     bool
	freshPort bool
	restarts  int
	portRaces int

	ending   deadline // of SIGTERM or SIGKILL, when it is ended alone
	steps    steps
	activeAt time.Time // when it was last seen working
	writing  bool

	dice           *rand.Rand
	rollAt, thawAt time.Time
}

func (w *worker) ref() wire.Ref { return wire.Ref{ID: w.ID, Attempt: w.Attempt} }

func (w *worker) hasProcess() bool { return w.life == launching || w.life == alive }

// isEmpty reports whether it has said that its partition has no rows.
func (w *worker) isEmpty() bool { return w.Rows != nil && *w.Rows == 0 }

// decides reports whether the run waits for this worker's end.
func (r *Run) decides(w *worker) bool {
	if r.plan.Cast[len(r.plan.Cast)-1].Leads() {
		return w.role.Leads()
	}
	return !w.role.Service
}

// keptAttempts is how many ended attempts a row remembers. The events have them all.
const keptAttempts = 10

// successor returns the worker's next attempt, not yet started.
func (w *worker) successor(attempt int) *worker {
	next := &worker{role: w.role, host: w.host, seat: w.seat, memory: w.memory, restarts: w.restarts, portRaces: w.portRaces}
	next.Worker = snapshot.Worker{
		ID: w.ID, Role: w.Role, Rank: w.Rank, LocalRank: w.LocalRank, Host: w.Host, Port: w.Port, Cores: w.Cores,
		Attempt: attempt, State: snapshot.Pending, Earlier: w.Earlier,
	}
	if !w.Started.IsZero() {
		past := snapshot.Attempt{Number: w.Attempt, Host: w.Host, Started: w.Started, Ended: w.Ended, State: w.State, Reason: w.Note}
		next.Earlier = append(slices.Clone(w.Earlier[max(0, len(w.Earlier)+1-keptAttempts):]), past)
	}
	return next
}

// seat begins the current attempt's workers afresh, on these seats.
func (r *Run) seat(seats []job.Seat) {
	for _, w := range r.seated {
		w.host = nil
	}
	for _, h := range r.hosts {
		h.workers = 0
	}
	r.seats, r.seated, r.current = seats, make([]*worker, len(seats)), attempt{}
	for i, seat := range seats {
		before := r.workers[seat.ID]
		if before == nil {
			before = &worker{}
		}
		w := before.successor(r.attempt)
		w.seat, w.role, w.host = seat, &r.plan.Cast[seat.Role], r.hosts[seat.Machine]
		w.ID, w.Role, w.Rank, w.LocalRank, w.Host = seat.ID, w.role.Name, seat.Rank, seat.LocalRank, w.host.Name
		w.Port, w.Cores = 0, nil
		r.workers[seat.ID], r.seated[i] = w, w
		w.host.workers++
		if w.role.Member {
			r.current.members = append(r.current.members, w)
		}
		if r.decides(w) {
			r.current.unfinished++
		}
		if w.role.Late() {
			r.current.late = w
		} else {
			r.current.unready++
		}
	}
}

func (r *Run) arranged(a Arranged) {
	if r.phase != arranging || a.Attempt != r.attempt {
		return
	}
	if len(a.Faults) > 0 {
		r.unfit(a.Faults)
		return
	}
	for _, post := range a.Posts {
		w := r.workers[post.ID]
		w.Port, w.Cores, w.memory = post.Port, post.Cores, post.Memory
		for _, index := range post.GPUs {
			w.GPUs = append(w.GPUs, snapshot.GPU{Index: index})
		}
	}
	for machine, site := range a.Sites {
		r.hosts[machine].Address, r.hosts[machine].AddressReason = site.Address, site.Reason
	}
	level, text := snapshot.Detail, ""
	if lead := r.seated[0].host; len(a.Sites) > 1 {
		level, text = snapshot.Info, ", which meet at "+lead.Address+" ("+lead.AddressReason+")"
	}
	if a.Tracker != "" {
		r.current.tracker = &snapshot.Tracker{Address: a.Tracker, Size: len(r.current.members)}
	}
	r.note(level, "attempt %d: starting %d %s on %d %s%s", r.attempt, len(r.seated), plural(len(r.seated), "worker", "workers"),
		len(a.Sites), plural(len(a.Sites), "host", "hosts"), text)
	r.phase = active
	r.launch(r.those(func(w *worker) bool { return !w.role.Late() })...)
}

// launch starts workers, after their hooks.
func (r *Run) launch(workers ...*worker) {
	r.current.occupied += len(workers)
	if len(r.plan.Hooks.BeforeWorker) == 0 {
		r.start(workers...)
		return
	}
	for _, w := range workers {
		w.life, w.hooked, w.Note = preparing, true, "running its hooks"
		r.do(RunHooks{Point: job.BeforeWorker, Worker: w.ref()})
	}
}

func (r *Run) start(workers ...*worker) {
	start := Start{Workers: make([]wire.Ref, len(workers))}
	for i, w := range workers {
		w.life, w.hooked, w.State, w.Note = launching, true, snapshot.Starting, ""
		start.Workers[i] = w.ref()
		if w.role.Late() {
			start.Empty = map[int]bool{}
			for _, empty := range r.those((*worker).isEmpty) {
				start.Empty[empty.ID] = true
			}
		}
		if w.role.Ready != framework.Started {
			r.expectArrivals()
		}
	}
	r.do(start)
}

func (r *Run) started(w *worker, e wire.Started) {
	if w.life != launching {
		return
	}
	w.life, w.PID, w.Started, w.activeAt = alive, e.PID, r.now, r.now
	if e.Failure != nil {
		w.fault = &fault{kind: snapshot.Crash, what: "could not start: " + e.Failure.Text, code: cmp.Or(e.Failure.Code, exitOwnFault), final: len(r.hosts) == 1}
		r.exited(w, wire.Exited{Ref: e.Ref, Code: w.fault.code})
		r.gone(w)
		return
	}
	if w.role.Ready == framework.Started {
		r.becameReady(w)
	}
	if r.phase == active {
		r.expectStep(w)
		r.rollChaos(w)
	}
}

func (r *Run) listening(w *worker) {
	if !slices.Contains(w.Ports, w.Port) {
		w.Ports = append(slices.Clone(w.Ports), w.Port)
	}
	r.becameReady(w)
}

func (r *Run) becameReady(w *worker) {
	if w.ready || !w.hasProcess() || w.again {
		return
	}
	if w.ready = true; w.State == snapshot.Starting {
		w.State = snapshot.Running
	}
	if w.role.Late() || r.phase != active {
		return
	}
	if r.current.unready--; r.current.unready > 0 {
		return
	}
	r.current.begun = true
	r.checkArrivals()
	if master := r.current.late; master != nil {
		r.current.late = nil
		r.note(snapshot.Info, "all workers are ready; starting the master")
		r.launch(master)
	}
}

func (r *Run) exited(w *worker, e wire.Exited) {
	if w.life != alive {
		return
	}
	// Only a stop that the policy has ordered excuses an exit.
	e.Stopped = e.Stopped && (r.phase != active || w.again || w.fault != nil)
	w.life, w.exit, w.Ended, w.CPU, w.Ports, w.steps.due = exited, e, r.now, 0, nil, deadline{}
	if w.fault == nil {
		w.State = snapshot.Killed
	}
	if !w.again && w.fault == nil {
		w.Note = ""
	}
	if e.Signal != "" {
		w.Signal = &e.Signal
	} else {
		w.ExitCode = &e.Code
	}
	if e.Code != 0 {
		w.words = lastwords.Read(e.LastWords.Stdout, e.LastWords.Stderr, e.Code)
	}
	if w.ending.name == "" && r.phase < clearing {
		r.setDeadline(&w.ending, graceDeadline, r.plan.Grace.Duration) // for what it leaves behind
	}
	switch {
	case w.again:
		if w.fault != nil {
			w.State = snapshot.Failed
		}
	case w.fault == nil && e.Code == 0 && !e.Stopped:
		r.finished(w)
	case r.phase == active:
		r.failed(w)
	case r.ending.blames():
		r.suspect(w)
	case !e.Stopped:
		w.Note = w.manner()
	}
}

func (r *Run) gone(w *worker) {
	if w.life != exited {
		return
	}
	w.life, w.ending = gone, deadline{}
	r.current.occupied--
	if r.phase == active && !r.afterWorker(w) && w.again {
		r.renew(w)
	}
}

func (r *Run) finished(w *worker) {
	w.State = snapshot.Finished
	last := w.exit.LastWords
	for _, said := range []string{last.Stdout, last.Stderr} {
		if words := lastwords.Read("", said, 0); words.Uncaught && (said == last.Stdout || !last.WentOn) {
			r.doubt(w, "its output ends in "+words.Exception+"; a wrapper script may need `set -o pipefail`")
		}
	}
	if r.phase != active {
		return
	}
	if w.role.Ready == framework.Listening && !w.ready && r.current.late != nil {
		r.fail(w, &fault{kind: snapshot.Crash, what: "exited with code 0 before it listened on its port", code: 1})
		return
	}
	if w.role.Member && !w.Joined && !w.isEmpty() && r.current.absent == nil {
		r.current.absent = w
		r.checkAbsent()
	}
	if r.phase == active && r.decides(w) && w.fault == nil {
		w.done = true
		if r.current.unfinished--; r.current.unfinished == 0 && len(r.current.failures) == 0 {
			r.completed()
		}
	}
}

// doubt says once an attempt why a worker's success may be none.
func (r *Run) doubt(w *worker, why string) {
	if !r.current.doubted {
		r.current.doubted = true
		r.note(snapshot.Warning, "%s exited with code 0, but %s", r.who(w), why)
	}
}

// restartAlone ends one worker, and starts it again while the others run on.
func (r *Run) restartAlone(w *worker, reason string) {
	w.again, w.Note = true, reason
	if w.ready && !w.role.Late() {
		r.current.unready++
	}
	if w.done {
		w.done = false
		r.current.unfinished++
	}
	if w.Joined {
		w.Joined = false
		r.countJoined(-1, "")
	}
	if r.current.absent == w {
		r.current.absent = nil
	}
	switch {
	case w.hasProcess():
		w.State = snapshot.Stopping
		r.do(Tell{w.host.index, wire.Stop{IDs: []int{w.ID}}})
		r.setDeadline(&w.ending, graceDeadline, r.plan.Grace.Duration)
	case w.life == gone && !w.hooked:
		r.renew(w)
	}
}

func (r *Run) renew(old *worker) {
	w := old.successor(old.Attempt + 1)
	w.life = preparing
	for _, device := range old.GPUs {
		w.GPUs = append(w.GPUs, snapshot.GPU{Index: device.Index})
	}
	at, _ := slices.BinarySearchFunc(r.seated, w.ID, func(s *worker, id int) int { return s.ID - id })
	r.workers[w.ID], r.seated[at] = w, w
	if w.role.Member {
		r.current.members[w.seat.TrackerRank] = w
	}
	r.do(Renew{Ref: w.ref(), FreshPort: old.freshPort})
}

func (r *Run) renewed(w *worker, port int) {
	if r.phase == active && w.life == preparing {
		w.Port = port
		r.launch(w)
	}
}
