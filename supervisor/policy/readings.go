package policy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"ranktop/procs/inspect/gpu"
	"ranktop/procs/progress"
	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
)

// workingCPU is the share of a core, in percent, above what polling takes.
const workingCPU = 5

func (r *Run) hostRead(h *host, read HostRead) {
	h.Load, h.MemoryUsed, h.RoundTripSeconds = read.Load, read.MemoryUsed, read.RoundTrip.Seconds()
	if read.GPUs != nil {
		h.GPUs = devices(read.GPUs)
	}
	for _, reading := range read.Workers {
		r.with(reading.Ref, func(w *worker) { r.read(w, reading) })
	}
}

func devices(all []gpu.Device) []snapshot.GPU {
	var list []snapshot.GPU
	for _, d := range all {
		list = append(list, snapshot.GPU{Index: d.Index, Name: d.Name, Utilization: max(d.Utilization, 0), MemoryUsed: max(d.MemoryUsed, 0), MemoryTotal: max(d.MemoryTotal, 0)})
	}
	return list
}

func (r *Run) read(w *worker, reading wire.Reading) {
	if w.writing = reading.Writing; w.life != alive {
		return
	}
	if w.CPU >= workingCPU || reading.CPU >= workingCPU || reading.Writing {
		w.activeAt = r.now
	}
	w.CPU, w.Ports = reading.CPU, reading.Ports
	if reading.Memory > 0 { // a dying process has none
		w.Memory = reading.Memory
	}
	if len(reading.GPUMemory) > 0 { // what it really uses beats what it was given
		w.GPUs = nil
		for _, index := range slices.Sorted(maps.Keys(reading.GPUMemory)) {
			w.GPUs = append(w.GPUs, snapshot.GPU{Index: index, MemoryUsed: reading.GPUMemory[index]})
		}
	}
	if w.memory > 0 && w.Memory > w.memory && r.judges(w) {
		r.do(Tell{w.host.index, wire.Stop{IDs: []int{w.ID}, Kill: true}})
		r.fail(w, &fault{
			kind: snapshot.Memory, code: 137, final: true,
			what:     fmt.Sprintf("used %s of memory, over its limit of %s", job.Size(w.Memory), job.Size(w.memory)),
			evidence: []string{"another attempt would do the same, so there is none; raise --memory"},
		})
	}
}

// judges reports whether the worker may still be found at fault.
func (r *Run) judges(w *worker) bool {
	return r.phase == active && w.life == alive && w.fault == nil && !w.again
}

// steps times a worker's steps.
type steps struct {
	due      deadline
	overdue  bool
	recounts bool // its counter has started anew
	slow     int
	timed    int // steps whose start and end were both seen
	last     progress.Point
	// The rate is measured from older, which newer replaces every rateWindow.
	older, newer progress.Point
}

const rateWindow = 15 * time.Second

func (r *Run) progressed(w *worker, report progress.Report) {
	w.Step, w.Total, w.Rows, w.Metrics, w.LastLine = report.Step, report.Total, report.Rows, report.Metrics, report.LastLine
	if len(report.Diverged) > 0 && len(w.Diverged) == 0 && !r.current.diverged {
		r.current.diverged = true
		r.note(snapshot.Warning, "%s reports that %s is no longer a number", r.who(w), report.Diverged[0])
	}
	w.Diverged, w.activeAt = report.Diverged, r.now
	if w.isEmpty() {
		r.becameReady(w)
	}
	for _, point := range report.Points {
		r.stepped(w, point)
	}
	if w.SecondsLeft = 0; w.Rate > 0 && w.Total != nil && *w.Total > *w.Step {
		w.SecondsLeft = float64(*w.Total-*w.Step) / w.Rate
	}
}

func (r *Run) stepped(w *worker, point progress.Point) {
	s := &w.steps
	switch first := s.last.At.IsZero(); {
	case !first && point.Step == s.last.Step:
		return
	case first || point.Step < s.last.Step: // a counter may start anew with each epoch
		s.older, s.newer, s.recounts = point, point, !first
	default:
		if point.At.Sub(s.newer.At) > rateWindow {
			s.older, s.newer = s.newer, point
		}
		if elapsed := point.At.Sub(s.older.At); elapsed > 10*time.Millisecond {
			w.Rate = float64(point.Step-s.older.Step) / elapsed.Seconds()
		}
		// A job that counts from 0 may print each step as it begins, which makes this one its first.
		if s.timed++; s.last.Step > 0 || s.timed > 1 {
			r.timed(w, point.At.Sub(s.last.At)/time.Duration(point.Step-s.last.Step))
		}
	}
	s.last = point
	if s.overdue {
		s.overdue = false
		if !w.again && w.fault == nil {
			w.Note = ""
		}
	}
	r.expectStep(w)
}

func (r *Run) timed(w *worker, took time.Duration) {
	rule := r.plan.Straggler
	if rule.Steps == 0 || took <= rule.Limit || w.role.Leads() || !r.judges(w) || r.now.Sub(r.current.pausedAt) < took {
		return
	}
	if w.steps.slow++; w.steps.slow < rule.Steps {
		return
	}
	// Those who wait for a straggler are as slow as it is.
	culprit := r.suspected(w)
	for _, peer := range r.seated {
		peer.steps.slow = 0
	}
	r.fail(culprit, &fault{
		kind: snapshot.Straggler, code: exitTimeout,
		what: fmt.Sprintf("took more than %s for %d %s", job.FormatDuration(rule.Limit), rule.Steps, plural(rule.Steps, "step", "steps")),
	})
}

// suspected returns the worker that the diagnosis blames, or else the given one.
func (r *Run) suspected(w *worker) *worker {
	if r.verdict != nil && len(r.verdict.Culprits) > 0 {
		if culprit := r.seatedWorker(r.verdict.Culprits[0].ID); culprit != nil && r.judges(culprit) {
			return culprit
		}
	}
	return w
}

func (r *Run) expectStep(w *worker) {
	// The end of one epoch's count is not the end of the work.
	done := !w.steps.recounts && w.Step != nil && w.Total != nil && *w.Step >= *w.Total
	if w.steps.due = (deadline{}); r.plan.StepTimeout.Duration > 0 && r.judges(w) && !w.role.Service && !done {
		r.setDeadline(&w.steps.due, stepDeadline, r.plan.StepTimeout.Duration)
	}
}

// stepsTimedOut takes all whose step is overdue, since the late one keeps the others waiting too.
func (r *Run) stepsTimedOut(overdue []*worker) {
	limit := job.FormatDuration(r.plan.StepTimeout.Duration)
	var warned []*worker
	var latest *worker
	for _, w := range overdue {
		w.steps.due = deadline{}
		pastFirst := w.Step != nil && (*w.Step > 0 || w.steps.timed > 0)
		switch {
		case w.host.link != up || r.paused():
			r.expectStep(w)
		case r.plan.OnStepTimeout != job.Kill || !pastFirst:
			w.steps.overdue, w.Note, warned = true, "its step is overdue", append(warned, w)
		case latest == nil || *w.Step < *latest.Step:
			latest = w
			fallthrough
		default:
			r.expectStep(w)
		}
	}
	if len(warned) > 0 {
		r.note(snapshot.Warning, "step timeout: %s %s not finished a step in %s", r.label(warned...), plural(len(warned), "has", "have"), limit)
	}
	if latest != nil {
		r.do(SaveStacks{})
		r.fail(r.suspected(latest), &fault{
			kind: snapshot.Timeout, code: exitTimeout,
			what: fmt.Sprintf("passed the step timeout of %s after step %d", limit, *latest.Step),
		})
	}
}
