package tui

import (
	"cmp"
	"math"
	"slices"

	"ranktop/supervisor/snapshot"
)

// arrangement is which workers the table lists, and in what order. Its zero value lists all, by rank.
type arrangement struct {
	filter   string
	sortBy   string // a column's id
	inverted bool
	groupBy  grouping
}

type grouping int

const (
	ungrouped grouping = iota
	byHost
	byRole
	groupings
)

// row is a worker, or else the heading of a group.
type row struct {
	worker *worker
	group  *group
	key    float64
}

type group struct {
	name   string
	states map[snapshot.WorkerState]int
	rows   []row
}

// rows lists the workers that pass the filter. The selected one stays even if it no longer does.
func (a arrangement) rows(run *digest, selected int, rows []row) (_ []row, workers int) {
	passes, key := run.matcher(a.filter), run.sortKey(a.sortBy)
	for i := range run.Workers {
		if w := &run.Workers[i]; w.ID == selected || passes(w) {
			rows = append(rows, row{worker: w, key: key(w)})
		}
	}
	if a.sortBy != "" {
		slices.SortFunc(rows, func(a, b row) int {
			if a.key != b.key {
				return cmp.Compare(a.key, b.key)
			}
			return cmp.Compare(a.worker.ID, b.worker.ID)
		})
	}
	if a.inverted {
		slices.Reverse(rows)
	}
	if a.groupBy == ungrouped {
		return rows, len(rows)
	}
	return a.grouped(run, rows), len(rows)
}

func (a arrangement) grouped(run *digest, rows []row) []row {
	var groups []*group
	named := map[string]*group{}
	for _, r := range rows {
		name := r.worker.Role
		if a.groupBy == byHost {
			name = cmp.Or(r.worker.Host, "no host yet")
		}
		g := named[name]
		if g == nil {
			g = &group{name: name, states: map[snapshot.WorkerState]int{}}
			named[name], groups = g, append(groups, g)
		}
		g.rows = append(g.rows, r)
		g.states[run.countedAs(r.worker)]++
	}
	rows = rows[:0]
	for _, g := range groups {
		rows = append(append(rows, row{group: g}), g.rows...)
	}
	return rows
}

// sortKey gives the value behind a column. Workers that have none come first.
func (d *digest) sortKey(column string) func(*worker) float64 {
	none := math.Inf(-1)
	hosts := map[string]float64{}
	for i := 0; column == "host" && i < len(d.Hosts); i++ {
		hosts[d.Hosts[i].Name] = float64(i)
	}
	return func(w *worker) float64 {
		switch column {
		case "host":
			return hosts[w.Host]
		case "pid":
			return float64(w.PID)
		case "state":
			return float64(stateOrder(d.countedAs(w)) - 10*int(d.oddity(w)))
		case "rate":
			return w.Rate
		case "left":
			return w.SecondsLeft
		case "cpu":
			return w.CPU
		case "memory":
			return float64(w.Memory)
		case "gpu":
			return float64(gpuUse(w.GPUs))
		case "vram":
			return float64(gpuMemory(w))
		case "attempt":
			return float64(w.Attempt)
		case "step":
			if w.Step != nil {
				return float64(*w.Step)
			}
		case "metric":
			if value, known := w.Metrics[d.metric]; known {
				return value
			}
		case "timeout":
			if w.Deadline != nil {
				return float64(w.Deadline.At.UnixMilli())
			}
		}
		return none
	}
}
