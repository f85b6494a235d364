package diagnose

import (
	"math/bits"
	"time"
)

// lag is a streak of rounds in which most workers have waited for this one.
type lag struct {
	since     time.Time
	rounds    int
	misses    int // rounds of the streak in which they did not
	gap       int // the same, in a row
	exchanges int // rounds in which the job moved all the same
	moved     time.Time
	stands    bool
	chain     chain // in the last such round
}

// straggler returns the workers that set the pace of a job which still moves.
func (d *Doctor) straggler(r *round) *Finding {
	waiters := r.all.where(func(t *track) bool {
		return t.stance == waiting || t.stance == spinning && t.chain.lead().process.Python
	})
	colleague := sharesRole(waiters)
	late := func(t *track) bool { return t.stance == alone && colleague(t) }
	count := len(r.all.where(late))
	few := count == 1 || count > 0 && 3*count <= len(waiters)
	moved := waiters.any(func(t *track) bool { return t.exchanged })
	d.lags <<= 1
	if few && moved || few && d.lags&2 != 0 {
		d.lags |= 1
	}

	var culprits group
	for _, t := range r.all {
		if few && late(t) {
			t.lag.hit(r.now, moved, bits.OnesCount64(d.lags))
			t.lag.chain = t.chain
		} else {
			t.lag.miss()
		}
		if t.lag.stands && t.chain != nil && !t.lag.halted(r.now) {
			culprits = append(culprits, t)
		}
	}
	if culprits == nil {
		return nil
	}
	return r.blameStragglers(culprits)
}

// hit counts a round. In a job whose ranks take turns at being late, or where
// this one is so only now and then, chance makes streaks, so it takes a longer one.
func (l *lag) hit(now time.Time, moved bool, recentLags int) {
	const leastRounds, leastExchanges = 5, 2
	if l.rounds == 0 {
		l.since = now
	} else if moved || l.gap > 0 {
		l.exchanges++
		l.moved = now
	}
	l.rounds, l.gap = l.rounds+1, 0
	enough := leastRounds + max(0, recentLags-l.rounds)/2
	l.stands = l.stands || l.moved.Equal(now) && l.rounds >= enough && l.rounds >= 2*l.misses && l.exchanges >= leastExchanges
}

// halted reports whether the job has stopped keeping even its slow pace.
func (l *lag) halted(now time.Time) bool {
	pace := l.moved.Sub(l.since) / time.Duration(l.exchanges)
	return now.Sub(l.moved) >= max(patience, 2*pace)
}

func (l *lag) miss() {
	l.misses, l.gap = l.misses+1, l.gap+1
	if l.rounds == 0 || l.gap > 2 || l.gap > 1 && !l.stands {
		*l = lag{}
	}
}
