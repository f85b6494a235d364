package diagnose

import (
	"time"

	"ranktop/procs/inspect"
	"ranktop/supervisor/snapshot"
)

func (r *round) judge() *Finding {
	waiters := r.all.where(r.still(waiting, spinning))
	if len(waiters) == 0 {
		r.pauses.end(r.now)
	}
	if g := r.all.where(func(t *track) bool { return t.stance == prompting && r.past(t.since, promptPatience) }); g != nil {
		return r.blame(snapshot.Input, g.earliest(), g, r.all.where(is(waiting)))
	}
	if g := r.all.where(r.hasRaised); g != nil {
		return r.blameRaised(g, waiters)
	}
	if g := r.all.where(r.still(stopped)); g != nil {
		return r.blame(snapshot.Hang, g.earliest(), g, waiters)
	}
	if len(waiters) == 0 {
		return r.judgeSilence()
	}
	return r.judgeWaits(waiters)
}

// judgeWaits looks for those that the waiters wait for.
func (r *round) judgeWaits(waiters group) *Finding {
	involved, named := r.involved(waiters)
	suspects := involved.where(func(t *track) bool { return named[t.ID] && t.stance != waiting && t.stance != listening })
	if suspects == nil {
		suspects = involved
	}
	restless := len(involved.where(is(waiting, spinning))) - len(waiters)
	switch {
	case suspects.any(is(unseen, prompting, stopped)):
		return nil
	case suspects.any(waitsOn(inspect.Network)) && r.all.any(is(unseen)): // it may be at the far end
		return nil
	case suspects.any(r.working):
		return r.judgeWorking(suspects.where(r.working), waiters)
	case restless >= len(waiters):
		return nil // part of the job goes on
	case suspects.any(r.idle):
		// The culprit may wait in turn, as for a lock that one of these holds.
		arrived := waiters.latest()
		goesOn := func(t *track) bool { return r.working(t) || t.stance == alone && r.napping(t, arrived) }
		return r.judgeIdle(r.withTheirLike(suspects.where(r.idle), involved, waiters), waiters, involved.any(goesOn))
	case restless > 0 || involved.any(is(alone, unseen)):
		return nil
	case waiters.any(func(t *track) bool { return !r.past(t.toiled, patience) }): // it may hold several ranks
		return nil
	}
	if sure := waiters.where(is(waiting)); sure != nil {
		if gone := suspects.where(is(exited)); gone != nil {
			return r.blame(snapshot.Hang, sure.earliest(), gone, sure)
		}
		if deaf := involved.where(func(t *track) bool { return named[t.ID] && r.still(listening)(t) }); deaf != nil {
			return r.after(morePatience, r.blame(snapshot.Hang, sure.latest(), deaf, sure))
		}
	}
	return r.judgeStandoff(waiters)
}

// involved returns the workers that could hold the waiters up: those of their
// roles, and those that they are known to wait for, which are also named.
func (r *round) involved(waiters group) (involved group, named map[int]bool) {
	roles, named := map[string]bool{}, map[int]bool{}
	for _, t := range waiters {
		roles[t.role] = true
		for _, id := range t.awaits() {
			named[id] = true
		}
	}
	return r.all.where(func(t *track) bool { return roles[t.role] || named[t.ID] }), named
}

// withTheirLike adds the workers that are idle at a culprit's line. A rank reads
// one socket at a time, so it names only the first of those that it lacks.
func (r *round) withTheirLike(culprits, involved, waiters group) group {
	if waiters.any(func(t *track) bool { return len(t.Missing) > 0 }) {
		return culprits
	}
	blamed, places := map[int]bool{}, map[any]bool{}
	for _, t := range culprits {
		blamed[t.ID], places[byPlace(t)] = true, t.chain.stack().hasUser()
	}
	like := involved.where(func(t *track) bool { return blamed[t.ID] || r.idle(t) && places[byPlace(t)] })
	if len(like) > len(waiters) { // most of the job rests there
		return culprits
	}
	return like
}

// awaits returns the IDs of the workers that this one is known to wait for.
func (t *track) awaits() []int {
	if len(t.Missing) > 0 {
		return t.Missing
	}
	return t.peers
}

func (r *round) after(wait time.Duration, f *Finding) *Finding {
	if r.past(f.Since, wait) {
		return f
	}
	return nil
}

// hasRaised is true once the script has ended in an exception, and the process
// neither exits nor works at anything that it could finish.
func (r *round) hasRaised(t *track) bool {
	if t.raised == nil || t.chain == nil || !r.past(t.raised.At, patience) {
		return false
	}
	script, ok := t.script()
	return ok && (!r.working(t) || t.work == printing || t.work == advancing || t.work == computing && script.process.MPI)
}

func (r *round) judgeWorking(culprits, waiters group) *Finding {
	// A native process that spins may just as well be computing.
	waiters = waiters.where(func(t *track) bool { return t.stance == waiting || t.chain.lead().process.Python })
	if len(culprits) > len(waiters) || !culprits.any(sharesRole(waiters)) {
		return nil
	}
	since, wait := waiters.earliest(), patience
	switch {
	case culprits.every((*track).awaitsAnswer):
		wait = somePatience
	case culprits.any(func(t *track) bool {
		return t.work != computing || waitsOn(inspect.Storage)(t) || t.awaitsAnswer() || t.chain.stack().importing()
	}):
		wait = morePatience
	}
	if !r.past(since, wait) || r.pauses.familiar(r.now, since, culprits[0]) {
		return nil
	}
	return r.blame(snapshot.Stall, since, culprits, waiters)
}

func sharesRole(g group) func(*track) bool {
	roles := map[string]bool{}
	for _, t := range g {
		roles[t.role] = true
	}
	return func(t *track) bool { return roles[t.role] }
}

func (r *round) judgeIdle(culprits, waiters group, othersWork bool) *Finding {
	since := waiters.earliest()
	if len(culprits) > len(waiters) || !culprits.any(sharesRole(waiters)) {
		// A server waits for its clients, and a quick rank for the slow ones.
		wait := morePatience
		if culprits.every(waitsOn(inspect.Sleep)) {
			wait = longPatience
		}
		if !waiters.any(is(waiting)) || !r.past(since, wait) {
			return nil
		}
	}
	if arrived := r.all.where(is(waiting, spinning)).latest(); culprits.any(func(t *track) bool { return r.napping(t, arrived) }) {
		return r.after(morePatience, r.blame(snapshot.Stall, since, culprits, waiters))
	}
	kind := snapshot.Hang
	if r.pauses.familiar(r.now, since, culprits[0]) || othersWork || r.mayMoveUnseen(culprits, waiters) {
		kind = snapshot.Stall
	}
	return r.blame(kind, since, culprits, waiters)
}

// endsSoon is true of a sleep that is not over, and will be before the wait has grown long.
func (r *round) endsSoon(t *track, sleepEnds, since time.Time) bool {
	const lateNews = 2 * time.Second
	return !t.rhythm.accused && !r.past(sleepEnds, lateNews) && sleepEnds.Sub(since) <= longPatience+lateNews
}

// onErrand is true of a worker with a thread or child that is soon done sleeping.
func (r *round) onErrand(t *track, since time.Time) bool { return r.endsSoon(t, t.errandEnds, since) }

// napping is true of a worker in a sleep that ends soon. One sleep after another
// may be a loop without end, and gets less time.
func (r *round) napping(t *track, since time.Time) bool {
	if r.onErrand(t, since) && t.chain != nil && t.chain.lead().awaitsHelpers() {
		return true
	}
	return r.endsSoon(t, t.sleepEnds, since) && (t.naps <= 1 || t.sleepEnds.Sub(since) < morePatience && !r.past(since, somePatience))
}

// mayMoveUnseen allows for MPI, whose ranks exchange through shared memory
// without a trace. If the culprit keeps waking, only missing steps show a hang.
func (r *round) mayMoveUnseen(culprits, waiters group) bool {
	traceless := func(t *track) bool {
		lead := t.chain.lead()
		return lead.process.MPI && lead.thread.State == inspect.Running && t.Collectives == 0
	}
	overdue := func(t *track) bool { return t.beatPeriod > 0 && r.past(t.beat, 3*t.beatPeriod) }
	return waiters.every(traceless) && !culprits.any(func(t *track) bool { return r.past(t.woke, patience) }) && !r.all.any(overdue)
}
