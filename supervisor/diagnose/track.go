package diagnose

import (
	"slices"
	"time"

	"ranktop/procs/inspect"
)

// stance is a worker's part in the job at one moment.
type stance int

const (
	unseen    stance = iota
	exited           // with any code
	alone            // on business of its own, working or stuck
	waiting          // for other workers
	spinning         // in MPI or CUDA: it waits or it computes
	listening        // for a new client
	prompting        // for a person
	stopped
)

// track is the bounded history of one worker.
type track struct {
	Worker
	role    string
	pid     int
	threads []spot
	chain   chain // nil unless it is alive and observed
	peers   []int // whose sockets it waits on
	change  change
	sampled time.Time

	stance    stance
	since     time.Time // it has held its stance, and exchanged nothing
	exchanged bool      // it waited last round too, and has moved
	position  fingerprint
	routes    []fingerprint // the last few that differ

	work       work
	worked     time.Time
	toiled     time.Time // some part of it worked, in whatever stance
	woke       time.Time
	sleepEnds  time.Time     // of its last sleep, outside any polling loop
	naps       int           // such sleeps since it worked
	errandEnds time.Time     // of such a sleep in a thread or child outside the chain
	beat       time.Time     // its last step, or output of its own
	beatPeriod time.Duration // the time before that one

	raised    *Exception // the last one that it has not been seen to survive
	lastRaise time.Time
	lag       lag
	rhythm    rhythm
}

func newTrack(now time.Time, role string, w Worker) *track {
	return &track{Worker: w, role: role, since: now, worked: now, woke: now, sampled: now}
}

func (t *track) restarted(w Worker) bool {
	o := w.Observation
	return t.Exited && !w.Exited || t.pid != 0 && o != nil && len(o.Processes) > 0 && o.Processes[0].PID != t.pid
}

// take stores a round's facts, for settle to interpret.
func (t *track) take(now time.Time, w Worker) {
	t.change = change{before: t.Worker, after: w, earlier: t.chain}
	t.threads, t.chain = nil, nil
	if w.Observation != nil && !w.Exited {
		observation := *w.Observation // the caller may reuse its own
		w.Observation = &observation
		t.threads = spots(w.Observation)
	}
	t.Worker = w
	if len(t.threads) == 0 {
		return
	}
	t.chain = follow(t.threads)
	t.pid = t.chain[0].process.PID
	if t.change.earlier == nil {
		t.change.before, t.change.earlier = w, t.chain
	}
	// An observation may come twice, and those of a resting worker not at all.
	t.change.seconds = min(max(now.Sub(t.sampled).Seconds(), 0.1), 2)
	if w.Observation.CPU != t.change.before.Observation.CPU {
		t.sampled = now
	}
	if lead := t.chain.lead(); t.change.caughtPolling(lead) {
		t.putBackToSleep(lead, t.change.was(lead))
	}
}

// putBackToSleep shows a thread as it was in the round before, with its counters of now.
func (t *track) putBackToSleep(s spot, was inspect.Thread) {
	o := t.Observation
	o.Processes = slices.Clone(o.Processes)
	process := &o.Processes[slices.IndexFunc(o.Processes, func(p inspect.Activity) bool { return p.PID == s.process.PID })]
	process.Threads = slices.Clone(process.Threads)
	thread := &process.Threads[slices.IndexFunc(process.Threads, func(other inspect.Thread) bool { return other.ID == was.ID })]
	thread.State, thread.Wait, thread.Frames = was.State, was.Wait, was.Frames
	t.threads = spots(o)
	t.chain = follow(t.threads)
}

func (t *track) settle(now time.Time) {
	was, position := t.stance, t.position
	t.stance, t.exchanged = t.classify(), false
	if t.chain != nil {
		t.noteWork(now)
		t.noteException(now)
		t.position = t.chain.stack().route()
		if t.stance == was && (was == waiting || was == spinning) {
			t.exchanged = t.position != position || t.change.exchanged(t.chain.lead())
		}
	}
	if t.stance != was || t.exchanged {
		t.since, t.naps = now, min(t.naps, 1)
	}
	if t.stance != alone || was != alone {
		t.worked = now
	}
	t.change = change{} // let go of the last round
}

func (t *track) classify() stance {
	switch {
	case t.Exited:
		return exited
	case t.chain == nil:
		return unseen
	}
	lead := t.chain.lead()
	on, running := lead.thread.Wait.On, lead.thread.State == inspect.Running
	busy := t.change.busy(lead.process)
	switch {
	case lead.thread.State == inspect.Stopped:
		return stopped
	case on == inspect.Input:
		return prompting
	case on == inspect.Storage:
		return alone
	case lead.collective() != "", len(t.peers) > 0, lead.training() && !busy:
		return waiting
	case t.WaitsFor != "" && !running && on != inspect.Sleep: // or else a background thread asked
		return waiting
	case on == inspect.Clients:
		return listening
	case t.mayBeSpinning(running || lead.training()):
		return spinning
	}
	return alone
}

func (t *track) mayBeSpinning(active bool) bool {
	lead := t.chain.lead()
	if !active || !lead.spins() {
		return false
	}
	if work := t.change.work(t.chain, t.threads); work == reading || work == writing {
		return false
	}
	if !lead.process.Python {
		return true
	}
	// Any line can wait for the device, and so for a collective that runs on it.
	return lead.process.CUDA && lead.stack().exact() == t.change.earlier.lead().stack().exact()
}

func (t *track) noteWork(now time.Time) {
	const remembered = 4 // a polling loop shows no more places than this
	lead := t.chain.lead()
	grown := t.change.of(lead)
	work := t.change.work(t.chain, t.threads)
	if work != noWork && work != printing && (work != computing || !lead.spins()) {
		t.toiled = now
	}
	if route := t.chain.stack().route(); !slices.Contains(t.routes, route) {
		t.routes = append(t.routes[max(0, len(t.routes)-remembered+1):], route)
		if work == noWork {
			work = advancing
		}
	}
	if work != noWork && t.rhythm.believes(now, t.worked) {
		t.work, t.worked, t.naps = work, now, 0
	}
	if grown.wakes > 0 {
		t.woke = now
		if left := lead.thread.Wait.Left; left > 0 && (lead.pauses() || lead.backsOff()) {
			if t.sleepEnds, t.naps = now.Add(left), t.naps+1; lead.triesFewTimes() {
				t.naps = 1
			}
		} else if !lead.betweenCommands() {
			t.sleepEnds = time.Time{}
		}
	}
	for _, s := range t.threads {
		left := s.thread.Wait.Left
		if s != lead && s.sleepsOnce() && t.change.of(s).wakes > 0 && left <= longPatience && now.Add(left).After(t.errandEnds) {
			t.errandEnds = now.Add(left)
		}
	}
	if t.change.stepped() || grown.written > 0 && t.LastLine != t.change.before.LastLine {
		if !t.beat.IsZero() {
			t.beatPeriod = now.Sub(t.beat)
		}
		t.beat = now
	}
}

// script returns the main thread of the Python process that runs the user's script.
func (t *track) script() (spot, bool) {
	for _, s := range slices.Backward(t.chain) {
		// A forked child's own frames never start in a script.
		if s.process.Python && s.process.Denied == "" && s.main() && len(s.stack()) == len(s.thread.Frames) {
			return s, true
		}
	}
	return spot{}, false
}

func (t *track) noteException(now time.Time) {
	if t.Exception != nil && !t.Exception.At.Equal(t.lastRaise) {
		t.raised, t.lastRaise = t.Exception, t.Exception.At
	}
	if t.raised == nil || now.Sub(t.raised.At) < 2*time.Second { // the observation may be older than it
		return
	}
	if script, ok := t.script(); !ok || !script.stack().ended() {
		t.raised = nil
	}
}
