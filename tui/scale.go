package tui

import (
	"math"

	"ranktop/tui/series"
)

// scale maps steps and values to shares of a plot's width and height.
type scale struct {
	firstStep, lastStep int64
	low, high           float64
	logarithmic         bool
}

// scaleOf is linear, whatever was asked, if a value has no logarithm.
func scaleOf(samples []series.Sample, logarithmic bool) scale {
	s := scale{firstStep: math.MaxInt64, low: math.Inf(1), high: math.Inf(-1)}
	for _, sample := range samples {
		s.firstStep, s.lastStep = min(s.firstStep, sample.Step), max(s.lastStep, sample.Step)
		s.low, s.high = min(s.low, sample.Low), max(s.high, sample.High)
	}
	if s.logarithmic = logarithmic && s.low > 0; s.logarithmic {
		s.low, s.high = math.Log(s.low), math.Log(s.high)
	}
	return s
}

func (s scale) across(step int64) float64 {
	return float64(step-s.firstStep) / float64(max(s.lastStep-s.firstStep, 1))
}

func (s scale) up(value float64) float64 {
	if s.logarithmic {
		value = math.Log(value)
	}
	if share := (value/2 - s.low/2) / (s.high/2 - s.low/2); !math.IsNaN(share) { // halves cannot overflow
		return min(max(share, 0), 1)
	}
	return 0.5
}

func (s scale) valueAt(share float64) float64 {
	value := s.low*(1-share) + s.high*share
	if s.logarithmic {
		return math.Exp(value)
	}
	return value
}
