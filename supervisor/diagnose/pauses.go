package diagnose

import (
	"time"
)

// pauses remembers where the job has stood still and then gone on, so that a
// regular checkpoint or evaluation is reported once at most.
type pauses struct {
	survived map[site]time.Duration
	open     *pause
}

type site struct{ file, function string }

type pause struct {
	site  site
	since time.Time
}

// familiar notes a pause, and reports whether the job has come through a like one.
func (p *pauses) familiar(now, since time.Time, culprit *track) bool {
	place := culprit.chain.stack().place()
	at := site{place.File, place.Function}
	if place.Function == "<module>" { // too wide to stand for one task
		at.function = place.Source
	}
	p.open = &pause{at, since}
	return now.Sub(since) < p.survived[at]*3/2
}

// end notes that nobody waits any more.
func (p *pauses) end(now time.Time) {
	const mostSites, longest = 256, 10 * time.Minute
	if p.open == nil {
		return
	}
	if len(p.survived) == 0 || len(p.survived) >= mostSites {
		p.survived = map[site]time.Duration{}
	}
	p.survived[p.open.site] = max(p.survived[p.open.site], min(now.Sub(p.open.since), longest))
	p.open = nil
}
