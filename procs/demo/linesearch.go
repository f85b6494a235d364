package demo

import "math"

const (
	maxProbes = 20
	// flatEnough is the share of the first slope at which a search ends.
	flatEnough = 0.01
	// resolution is the share of the loss below which a gain drowns in rounding.
	resolution = 1e-15
)

// A lineSearch looks for the lowest point of a convex function of the step
// length by Newton's method, and bisects when that would overshoot. Its zero
// value asks for length 0 first, so it never chooses a step that raises the loss.
type lineSearch struct {
	next probe
	// best is the length that gave the lowest value.
	best, lowest float64

	probes     int
	firstSlope float64
	// The minimum lies between short and long.
	short, long float64
}

// observe takes the function at next.Length and moves next on.
func (s *lineSearch) observe(c curve) {
	length := s.next.Length
	if s.probes++; s.probes == 1 {
		s.lowest, s.firstSlope, s.long = c.Value, c.Slope, math.Inf(1)
	}
	if c.Value < s.lowest {
		s.best, s.lowest = length, c.Value
	}
	if c.Slope < 0 {
		s.short = length
	} else {
		s.long = length
	}
	newton := length - c.Slope/c.Bend
	flat := length == s.best && math.Abs(c.Slope) <= flatEnough*-s.firstSlope
	futile := c.Slope*c.Slope <= resolution*c.Value*c.Bend
	switch {
	case flat || futile || s.long == 0 || s.probes == maxProbes:
		s.next.Done = true
	case s.short < newton && newton < s.long:
		s.next.Length = newton
	case math.IsInf(s.long, 1):
		s.next.Length = 2*length + 1
	default:
		s.next.Length = (s.short + s.long) / 2
	}
}
