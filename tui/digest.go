package tui

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"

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
	// metric is the one that the table shows: the loss, if there is one.
	metric string
	// typical is the worker at the median step; nil when none has a step.
	typical *worker

	hostWidth, tagWidth, stepWidth, statusWidth int

	hasTotals, hasRates, hasPorts, hasGPUs, hasDeadlines bool
}

func digestOf(run *snapshot.Run) *digest {
	d := &digest{Run: run, states: map[snapshot.WorkerState]int{}, culprits: map[int]bool{}, onHost: map[string][]int{}, odd: nobody}
	if run.Verdict != nil {
		for _, culprit := range run.Verdict.Culprits {
			d.culprits[culprit.ID] = true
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
		d.states[w.State]++
		d.onHost[w.Host] = append(d.onHost[w.Host], w.ID)
		d.hostWidth = max(d.hostWidth, len(w.Host))
		d.statusWidth = max(d.statusWidth, len(d.status(w)))
		d.hasRates = d.hasRates || w.Rate > 0 && d.moving(w)
		d.hasPorts = d.hasPorts || w.Port != 0 || len(w.Ports) > 0
		d.hasGPUs = d.hasGPUs || len(w.GPUs) > 0
		d.hasDeadlines = d.hasDeadlines || w.Deadline != nil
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

// lossFirst orders the names of metrics, the most telling first.
func lossFirst(a, b string) int {
	weight := func(name string) int {
		switch name = strings.ToLower(name); {
		case name == "loss":
			return 0
		case strings.Contains(name, "loss"):
			return 1
		case name == "lr" || name == "epoch":
			return 3
		}
		return 2
	}
	return cmp.Or(cmp.Compare(weight(a), weight(b)), cmp.Compare(a, b))
}

// oddity is how much a worker stands out from the others.
type oddity int

const (
	ordinary oddity = iota
	behind
	diverged
	down
	blamed
)

func (d *digest) oddity(w *worker) oddity {
	switch {
	case d.culprits[w.ID]:
		return blamed
	case w.State == snapshot.Failed || w.State == snapshot.Lost:
		return down
	case len(w.Diverged) > 0:
		return diverged
	case d.lags(w):
		return behind
	}
	return ordinary
}

// lags allows for ranks being read at different moments: two steps, or three seconds' worth.
func (d *digest) lags(w *worker) bool {
	return w.State == snapshot.Running && w.Step != nil && float64(*d.typical.Step-*w.Step) > max(2, 3*w.Rate)
}

func (d *digest) findOdd() {
	var odd *worker
	most := ordinary
	d.marks = make([]mark, len(d.Workers))
	for i := range d.Workers {
		w := &d.Workers[i]
		o := d.oddity(w)
		d.marks[i] = markOf(w.State, o)
		if o > most || o == behind && most == behind && *w.Step < *odd.Step {
			odd, most = w, o
		}
	}
	if odd == nil {
		return
	}
	d.odd, d.oddReason = odd.ID, d.status(odd)
	switch most {
	case behind:
		d.oddReason = plural(int(*d.typical.Step-*odd.Step), "step") + " behind"
	case diverged:
		d.oddReason = bare(odd.Diverged[0]) + " is not finite"
	}
}

// status is a worker's state with what qualifies it, so that no state depends on colour.
func (d *digest) status(w *worker) string {
	switch blamed := d.culprits[w.ID]; {
	case blamed && w.State.Alive() && d.Verdict.Kind == snapshot.Input:
		return "waiting for input"
	case blamed && w.State.Alive():
		return string(d.Verdict.Kind)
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
	return stateStyle(string(w.State))
}

// name is a worker's name in a sentence: "rank 2".
func (d *digest) name(id int) string { return bare(d.Roles.Label(id)) }

// index is where in Workers an ID is, or would be.
func (d *digest) index(id int) int {
	return sort.Search(len(d.Workers), func(i int) bool { return d.Workers[i].ID >= id })
}
