// Package series keeps the course of a run's metrics in bounded memory. A long
// run loses detail, by merging neighbouring steps, but never its extremes.
package series

import (
	"cmp"
	"slices"
)

// Sample sums up the values of some neighbouring steps of one attempt.
type Sample struct {
	Attempt   int
	Step      int64 // the first that has a value
	Low, High float64
	Mean      float64
	count     float64
}

func (s *Sample) merge(t Sample) {
	s.Step, s.Low, s.High = min(s.Step, t.Step), min(s.Low, t.Low), max(s.High, t.High)
	total := s.count + t.count
	s.Mean, s.count = s.Mean*(s.count/total)+t.Mean*(t.count/total), total
}

// Thin merges the samples of each attempt that lie within the same span of steps.
func Thin(samples []Sample, span int64) []Sample {
	var kept []Sample
	for _, sample := range samples {
		if last := len(kept) - 1; last >= 0 && kept[last].Attempt == sample.Attempt && kept[last].Step/span == sample.Step/span {
			kept[last].merge(sample)
		} else {
			kept = append(kept, sample)
		}
	}
	return kept
}

// curve is one metric, ordered by attempt and step.
type curve struct {
	samples []Sample
	shift   uint // a sample spans 2^shift steps
}

func (c *curve) compare(a, b Sample) int {
	return cmp.Or(cmp.Compare(a.Attempt, b.Attempt), cmp.Compare(a.Step>>c.shift, b.Step>>c.shift))
}

func (c *curve) add(attempt int, step int64, value float64, limit int) {
	sample := Sample{attempt, step, value, value, value, 1}
	at, found := slices.BinarySearchFunc(c.samples, sample, c.compare)
	if found {
		c.samples[at].merge(sample)
		return
	}
	c.samples = slices.Insert(c.samples, at, sample)
	for len(c.samples) > limit {
		if c.attempts() > limit/2 || c.shift == 62 { // merging cannot make room, so the oldest attempts go
			c.samples = slices.Delete(c.samples, 0, 1)
		} else {
			c.shift++
			c.samples = Thin(c.samples, 1<<c.shift)
		}
	}
}

func (c *curve) attempts() int {
	n := 1
	for i := 1; i < len(c.samples); i++ {
		if c.samples[i].Attempt != c.samples[i-1].Attempt {
			n++
		}
	}
	return n
}
