package series

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"ranktop/supervisor/logs"
)

// StepTime is the metric that History derives: seconds per step.
const StepTime = "step time"

// AllWorkers as a worker means all of them together.
const AllWorkers = -1

const (
	// MaxMetrics is how many names are kept; later ones are passed over.
	MaxMetrics = 64
	// finest is more samples than a wide screen has dots.
	finest = 512
	// The workers' own curves share sharedSamples, and are dropped beyond maxCurves.
	sharedSamples = 1 << 20
	coarsest      = 4
	maxCurves     = sharedSamples / coarsest

	poll = 500 * time.Millisecond
	// stint is how long a big file is read before the screen is told.
	stint = 200 * time.Millisecond
)

type curveKey struct {
	worker int
	metric string
}

// pace is a worker's latest step.
type pace struct {
	attempt int
	step    int64
	earlier int64 // the steps of its earlier epochs
	at      time.Time
}

// History is the metrics of one run. It is safe for concurrent use, and its zero value is empty.
type History struct {
	// Frozen keeps Follow from reading on.
	Frozen atomic.Bool

	mu      sync.Mutex
	curves  map[curveKey]*curve
	paces   map[int]pace
	metrics []string
}

// Follow reads the store's points as they come, and calls changed after each lot, until ctx ends.
func (h *History) Follow(ctx context.Context, store logs.Store, changed func()) error {
	for offset := int64(0); ; {
		rest := poll
		if !h.Frozen.Load() {
			until := time.Now().Add(stint)
			next, err := store.ReadPoints(offset, func(p logs.Point) bool {
				if h.Add(p); time.Now().After(until) {
					rest = 0
				}
				return rest > 0
			})
			if err != nil {
				return err
			}
			if next != offset {
				offset = next
				changed()
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(rest):
		}
	}
}

// Add takes one point. Steps that start over within an attempt, as with a bar per epoch, count on.
func (h *History) Add(p logs.Point) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.curves == nil {
		h.curves, h.paces = map[curveKey]*curve{}, map[int]pace{}
	}
	last, known := h.paces[p.Worker]
	now := pace{p.Attempt, p.Step, last.earlier, p.At}
	switch {
	case !known || last.attempt != p.Attempt:
		now.earlier = 0
	case p.Step < last.step:
		now.earlier += last.step
	case p.Step == last.step:
		now.at = last.at
	default:
		h.add(p, now.earlier, StepTime, p.At.Sub(last.at).Seconds()/float64(p.Step-last.step))
	}
	h.paces[p.Worker] = now
	for _, name := range slices.Sorted(maps.Keys(p.Metrics)) {
		h.add(p, now.earlier, name, p.Metrics[name])
	}
}

func (h *History) add(p logs.Point, earlier int64, metric string, value float64) {
	all := h.curves[curveKey{AllWorkers, metric}]
	if all == nil {
		if len(h.metrics) == MaxMetrics {
			return
		}
		all = &curve{}
		h.curves[curveKey{AllWorkers, metric}], h.metrics = all, append(h.metrics, metric)
	}
	step := max(earlier+p.Step, 0)
	all.add(p.Attempt, step, value, finest)
	own := h.curves[curveKey{p.Worker, metric}]
	if own == nil {
		if len(h.curves) >= maxCurves {
			return
		}
		own = &curve{}
		h.curves[curveKey{p.Worker, metric}] = own
	}
	own.add(p.Attempt, step, value, min(max(sharedSamples/len(h.curves), coarsest), finest))
}

// Metrics returns the names that have values.
func (h *History) Metrics() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.metrics)
}

// Samples returns the course of a metric, ordered by attempt and step.
func (h *History) Samples(worker int, metric string) []Sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.curves[curveKey{worker, metric}]; c != nil {
		return slices.Clone(c.samples)
	}
	return nil
}
