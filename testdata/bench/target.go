package main

import (
	"fmt"
	"math"
)

// target is what ranktop's value in a row should be.
type target struct {
	text string
	// judge gets the row's own samples, and those of all rows so far by title.
	judge func(own samples, measured map[string]samples) verdict
}

type verdict struct {
	// value is NaN when something that the target needs was not measured.
	value float64
	text  string
	holds bool
	// noisy is set when the rounds differ by more than the target leaves room for.
	noisy bool
}

func (v verdict) String() string {
	switch {
	case math.IsNaN(v.value):
		return "not measured"
	case v.noisy:
		return v.text + ", too noisy to tell"
	case v.holds:
		return v.text + " holds"
	}
	return v.text + " **misses**"
}

func times(ratio float64, holds bool) verdict {
	return verdict{value: ratio, text: figure(ratio) + "x", holds: holds}
}

// faster wants ranktop to take a fraction of the time of the best of some peers.
func faster(by float64, peers ...tool) target {
	name := "the best peer"
	if len(peers) == 1 {
		name = peers[0].phrase()
	}
	return target{fmt.Sprintf("%gx %s", by, name), func(s samples, _ map[string]samples) verdict {
		best := math.NaN()
		for _, peer := range peers {
			if median := s.median(peer); median < best || math.IsNaN(best) {
				best = median
			}
		}
		ratio := best / s.median(ranktop)
		return times(ratio, ratio >= by)
	}}
}

// nearFloor wants ranktop to take at most a multiple of the floor's time.
func nearFloor(limit float64) target {
	return target{fmt.Sprintf("within %gx the floor", limit), func(s samples, _ map[string]samples) verdict {
		ratio := s.median(ranktop) / s.median(floor)
		return times(ratio, ratio <= limit)
	}}
}

func atMost(limit float64, write unit) target {
	return target{write(limit), func(s samples, _ map[string]samples) verdict {
		value := s.median(ranktop)
		return verdict{value: value, text: write(value), holds: value <= limit}
	}}
}

// higher wants ranktop to reach a multiple of a peer's rate.
func higher(by float64, peer tool) target {
	return target{fmt.Sprintf("%gx %s", by, peer.phrase()), func(s samples, _ map[string]samples) verdict {
		ratio := s.median(ranktop) / s.median(peer)
		return times(ratio, ratio >= by)
	}}
}

// keepsPace compares rates round by round, and says how sure the result is:
// the geometric mean of the ratios, with twice its standard error.
func keepsPace(least float64) target {
	return target{fmt.Sprintf("%g%% of the floor", 100*least), func(s samples, _ map[string]samples) verdict {
		n := float64(min(len(s[ranktop]), len(s[floor])))
		var sum, squares float64
		for i := range int(n) {
			gap := math.Log(s[ranktop][i] / s[floor][i])
			sum, squares = sum+gap, squares+gap*gap
		}
		mean := sum / n
		ratio, margin := math.Exp(mean), 2*math.Sqrt((squares/n-mean*mean)/(n-1))
		return verdict{value: ratio, text: fmt.Sprintf("%.1f%% ± %.1f", 100*ratio, 100*margin), holds: ratio >= least, noisy: n < 2 || margin > 1-least}
	}}
}

// flatness is how much a cost per worker may grow with ten times the workers.
const flatness = 1.25

// flat compares with the row of a smaller job.
func flat(smaller string) target {
	return target{fmt.Sprintf("within %gx that of a tenth", flatness), func(s samples, measured map[string]samples) verdict {
		ratio := s.median(ranktop) / measured[smaller].median(ranktop)
		return times(ratio, ratio <= flatness)
	}}
}
