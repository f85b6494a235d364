package tui

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"ranktop/supervisor/snapshot"
)

// digest is a snapshot with all that takes a pass over its workers. It is made
// off the event loop, so a frame costs the same for 4 ranks and for 100,000.
type digest struct {
	*snapshot.Run
	states   map[snapshot.WorkerState]int
	culprits map[int]bool
	onHost   map[string][]int
	marks    []mark // in the order of Workers
	// odd is the worker that most needs a look, and oddReason why; nobody when none stands out.
	odd       int
	oddReason string
	// metric is the one that the table shows: the training loss, if there is one.
	metric string
	// typical is the worker at the median step; nil when none has a step.
	typical *worker
	// silent holds the hosts that do not answer. What is known of their workers is old.
	silent map[string]*host
	// lastAttempt is above the run's once a worker has been restarted alone.
	lastAttempt int
	setback     setback

	hostWidth, tagWidth, stepWidth, statusWidth int

	hasTotals, hasRates, hasPorts, hasGPUs, hasVRAM, hasDeadlines, hasProcesses bool
	// extendable is set while a timeout runs that the user can move.
	extendable bool
}

// setback is the failure behind the latest restart that the user did not ask for. Its Number is 0 if there is none.
type setback struct {
	snapshot.Attempt
	worker int
}

func (s *setback) consider(w *worker) {
	for _, a := range w.Earlier {
		if (a.State == snapshot.Failed || a.State == snapshot.Lost) && a.Ended.After(s.Ended) {
			*s = setback{a, w.ID}
		}
	}
}

func digestOf(run *snapshot.Run) *digest {
	d := &digest{Run: run, states: map[snapshot.WorkerState]int{}, culprits: map[int]bool{}, onHost: map[string][]int{}, odd: nobody}
	if run.Verdict != nil {
		for _, culprit := range run.Verdict.Culprits {
			d.culprits[culprit.ID] = true
		}
	}
	d.silent, d.lastAttempt, d.extendable = map[string]*host{}, run.Attempt, run.Deadline != nil
	for i := range run.Hosts {
		if h := &run.Hosts[i]; h.State == snapshot.HostSilent {
			d.silent[h.Name] = h
		}
	}
	type stepped struct {
		step   int64
		worker *worker
	}
	var steps []stepped
	var mostSteps int64
	for i := range run.Workers {
		w := &run.Workers[i]
		d.states[d.countedAs(w)]++
		d.onHost[w.Host] = append(d.onHost[w.Host], w.ID)
		d.hostWidth = max(d.hostWidth, len(w.Host))
		d.statusWidth = max(d.statusWidth, len(d.status(w)))
		d.hasRates = d.hasRates || w.Rate > 0 && d.moving(w)
		d.hasPorts = d.hasPorts || w.Port != 0 || len(w.Ports) > 0
		d.hasGPUs = d.hasGPUs || len(w.GPUs) > 0
		d.hasVRAM = d.hasVRAM || gpuMemory(w) > 0
		d.hasProcesses = d.hasProcesses || w.State.Alive()
		d.hasDeadlines = d.hasDeadlines || w.Deadline != nil
		d.extendable = d.extendable || d.canExtend(w)
		d.lastAttempt = max(d.lastAttempt, w.Attempt)
		d.setback.consider(w)
		if w.Total != nil {
			d.hasTotals, mostSteps = true, max(mostSteps, *w.Total)
		}
		if w.Step != nil {
			steps, mostSteps = append(steps, stepped{*w.Step, w}), max(mostSteps, *w.Step)
		}
		if d.metric == "" && len(w.Metrics)+len(w.Diverged) > 0 {
			d.metric = slices.MinFunc(append(slices.Collect(maps.Keys(w.Metrics)), w.Diverged...), lossFirst)
		}
	}
	if len(steps) > 0 {
		slices.SortFunc(steps, func(a, b stepped) int { return cmp.Compare(a.step, b.step) })
		d.typical = steps[len(steps)/2].worker
	}
	d.stepWidth = len(number(mostSteps))
	last := -1
	for _, role := range run.Roles {
		last += role.Count
		d.tagWidth = max(d.tagWidth, len(run.Roles.Tag(max(last, 0))))
	}
	d.findOdd()
	return d
}

// status is a worker's state with what qualifies it, so that no state depends on colour.
func (d *digest) status(w *worker) string {
	switch blamed := d.culprits[w.ID]; {
	case blamed && w.State.Alive() && d.Verdict.Kind == snapshot.Input:
		return "waiting for input"
	case blamed && w.State.Alive():
		return string(d.Verdict.Kind)
	case d.unheard(w):
		return "host silent"
	case w.State == snapshot.Running && w.Note != "":
		return w.Note
	case w.State == snapshot.Failed && w.Signal != nil:
		return "failed " + *w.Signal
	case w.State == snapshot.Failed && w.ExitCode != nil:
		return "failed " + number(*w.ExitCode)
	}
	return string(w.State)
}

func (d *digest) statusStyle(w *worker) style {
	if d.culprits[w.ID] {
		return bold + verdictStyle(d.Verdict.Kind)
	}
	if d.unheard(w) {
		return yellow
	}
	return stateStyle(string(w.State))
}

// name is a worker's name in a sentence: "rank 2".
func (d *digest) name(id int) string { return bare(d.Roles.Label(id)) }

// index is where in Workers an ID is, or would be.
func (d *digest) index(id int) int {
	return sort.Search(len(d.Workers), func(i int) bool { return d.Workers[i].ID >= id })
}

// unheard reports whether the worker was alive when its host fell silent.
func (d *digest) unheard(w *worker) bool { return d.silent[w.Host] != nil && w.State.Alive() }

// countedAs keeps workers of which nothing is known out of the count of running ones.
func (d *digest) countedAs(w *worker) snapshot.WorkerState {
	if d.unheard(w) {
		return "silent"
	}
	return w.State
}

// canExtend is false of a silent host's timeout: its agent counts too, and cannot be told.
func (d *digest) canExtend(w *worker) bool {
	h := d.silent[w.Host]
	return w.Deadline != nil && (h == nil || h.Deadline == nil || h.Deadline.Name != w.Deadline.Name)
}

// stuck reports whether the verdict is one that stacks explain.
func (d *digest) stuck() bool {
	v := d.Verdict
	return v != nil && (v.Kind == snapshot.Hang || v.Kind == snapshot.Stall || v.Kind == snapshot.Input)
}
