package diagnose

import (
	"cmp"
	"slices"
	"time"

	"ranktop/procs/inspect"
	"ranktop/supervisor/snapshot"
)

// judgeStandoff judges a job in which everyone waits, or seems to.
func (r *round) judgeStandoff(all group) *Finding {
	since := all.latest()
	sure, spinners := all.where(is(waiting)), all.where(is(spinning))
	newest := slices.MaxFunc(all, func(a, b *track) int { return cmp.Compare(a.Collectives, b.Collectives) }).Collectives
	behind := func(t *track) bool { return t.Collectives != 0 && t.Collectives < newest }
	onGPU := all.any(func(t *track) bool { return t.chain.lead().process.CUDA })
	switch {
	case sure == nil && spinners.any(behind):
		return r.judgeWorking(spinners.where(behind), spinners.where(func(t *track) bool { return !behind(t) }))
	case sure == nil:
		return nil
	case spinners != nil && len(spinners) <= len(sure):
		return r.judgeWorking(spinners, sure)
	case spinners != nil && !onGPU:
		return nil
	}

	odd, rest := oddOnes(all, byPlace, byRoute, byCollectives)
	if odd == nil && r.all.any(r.working) { // they serve another role
		return nil
	}
	served := func(t *track) bool { // by a thread of another rank
		return slices.ContainsFunc(t.peers, func(id int) bool { return r.onErrand(r.byID[id], since) })
	}
	if all.any((*track).mayRunTasks) || odd.any(served) {
		return r.after(morePatience, r.blame(snapshot.Stall, since, odd, rest))
	}
	wait := patience
	switch joining := all.any(func(t *track) bool { return t.chain.lead().stack().joining() }); {
	case onGPU && !all.any(behind), joining && odd == nil: // NCCL and gloo can take long to connect
		wait = longPatience
	case onGPU, joining, odd == nil:
		wait = morePatience
	}
	return r.after(wait, r.blame(snapshot.Hang, since, odd, rest))
}

// feature is something by which workers may differ.
type feature func(*track) any

func byPlace(t *track) any       { return stack{t.chain.stack().place()}.exact() }
func byRoute(t *track) any       { return t.position }
func byCollectives(t *track) any { return t.Collectives }
func byWait(t *track) any        { return t.chain.lead().thread.Wait.On }

// oddOnes splits off those that differ from a majority, by the first feature
// that has one.
func oddOnes(all group, features ...feature) (odd, rest group) {
	for _, of := range features {
		counts := map[any]int{}
		for _, t := range all {
			counts[of(t)]++
		}
		usual := func(t *track) bool { return 2*counts[of(t)] > len(all) }
		if len(counts) > 1 && all.any(usual) {
			return all.where(func(t *track) bool { return !usual(t) }), all.where(usual)
		}
	}
	return nil, all
}

// judgeSilence judges a job in which no worker is known to wait for another.
func (r *round) judgeSilence() *Finding {
	live := r.all.where(func(t *track) bool { return t.stance != exited })
	if live == nil || !live.every(r.idle) {
		return nil
	}
	since := slices.MaxFunc(live, func(a, b *track) int { return a.worked.Compare(b.worked) }).worked
	if live.every((*track).deadlocked) {
		if len(live) == 1 {
			return r.blame(snapshot.Hang, since, live, nil)
		}
		return r.blame(snapshot.Hang, since, nil, live)
	}

	if gone := r.all.where(is(exited)); len(gone) >= len(live) && live.every(sharesRole(gone)) && live.every((*track).lockedIn) {
		return r.judgeLeftBehind(since, live, gone)
	}

	// The majority may wait by means that are unknown here, such as a file.
	odd, rest := oddOnes(live, byPlace, byWait)
	if odd == nil || !rest.every((*track).mayWait) || !r.past(since, somePatience) {
		return nil
	}
	kind, napping := snapshot.Stall, odd.any(func(t *track) bool { return r.napping(t, since) })
	if rest.every(func(t *track) bool { return t.chain.stack().hasUser() }) && odd.every(sharesRole(rest)) && !napping {
		kind = snapshot.Hang
	}
	return r.blame(kind, since, odd, rest)
}

// judgeLeftBehind judges ranks that do not follow the others out, as when a framework
// deadlocks in its teardown. Native code may yet wake them, so they get time.
func (r *round) judgeLeftBehind(since time.Time, live, gone group) *Finding {
	kind := snapshot.Stall
	if r.past(since, longPatience) {
		kind = snapshot.Hang
	}
	f := r.blame(kind, since, live, nil)
	f.say("%s %s exited.", r.roles.Label(gone.ids()...), plural(gone, "has", "have"))
	return r.after(somePatience, f)
}

// mayWait is true of a worker that waits for something outside itself.
func (t *track) mayWait() bool {
	lead := t.chain.lead()
	if sleeper, asleep := lead.sleeper(); lead.stack().awaitsWithin() {
		return asleep && sleeper.polling()
	}
	switch frames := lead.stack(); lead.thread.Wait.On {
	case inspect.Sleep:
		return frames.polling()
	case inspect.Lock:
		return !frames.locking() && !frames.in("/threading.py")
	case inspect.Pipe, inspect.FileLock:
		return len(t.chain) == 1 || lead.process.Python
	}
	return false
}

// deadlocked is true of a worker that is locked in, by a lock that only its own threads release.
func (t *track) deadlocked() bool { return t.lockedIn() && t.chain.lead().stack().locking() }

// lockedIn is true if the worker waits for a lock, and so do all of its known
// threads that could release it.
func (t *track) lockedIn() bool {
	forever := func(s spot) bool { return s.thread.Wait.On == inspect.Lock && !s.thread.Wait.Timed }
	lead := t.chain.lead()
	return forever(lead) && !slices.ContainsFunc(t.threads, func(s spot) bool {
		matters := s.process == lead.process && !s.stack().housekeeping() || s.stack().hasUser()
		return matters && !forever(s) && !slices.Contains(t.chain, s)
	})
}
