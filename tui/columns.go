package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"ranktop/supervisor/snapshot"
)

type worker = snapshot.Worker

const (
	progressWidth = 10
	trendWidth    = 8
	// unsortable is the id of a column by which the table cannot be sorted.
	unsortable = "-"
)

// workerColumns lists the table's columns from left to right.
func (m *model) workerColumns() []column[*worker] {
	run := m.run
	stepWidth := run.stepWidth + widthIf(run.hasTotals, run.stepWidth+1)
	hostNeed := 2
	if len(run.Hosts) < 2 {
		hostNeed = 9
	}
	attemptNeed := 15
	if run.lastAttempt > 1 {
		attemptNeed = 11
	}
	return []column[*worker]{
		{title: "RANK", width: max(run.tagWidth, 1), cell: func(w *worker) string { return bold.on(bare(run.Roles.Tag(w.ID))) }},
		{id: "host", title: "HOST", width: min(run.hostWidth, 20), need: hostNeed, cell: func(w *worker) string { return bare(w.Host) }},
		{id: "pid", title: "PID", width: 7, need: 13, right: true, cell: func(w *worker) string { return faint.on(nonZero(w.PID)) }},
		{id: "state", title: "STATE", width: min(max(run.statusWidth, 8), 18), cell: func(w *worker) string { return run.statusStyle(w).on(bare(run.status(w))) }},
		{id: unsortable, title: "PORT", width: widthIf(run.hasPorts, 5), need: 14, right: true, cell: portCell},
		{id: "step", title: "STEP", width: widthIf(run.typical != nil, stepWidth), need: 1, right: true, cell: run.stepCell},
		{id: unsortable, title: "PROGRESS", width: widthIf(run.hasTotals, progressWidth), need: 5, cell: run.progressCell},
		{id: "rate", title: "RATE", width: widthIf(run.hasRates, 6), need: 9, right: true, cell: run.rateCell},
		{id: "left", title: "LEFT", width: widthIf(run.hasRates && run.hasTotals, 6), need: 10, right: true, cell: run.leftCell},
		{id: "metric", title: strings.ToUpper(clip(bare(run.metric), 14)), width: widthIf(run.metric != "", 8), need: 4, right: true, cell: run.metricCell},
		{id: unsortable, title: "TREND", width: widthIf(run.metric != "", trendWidth), need: 8, cell: func(w *worker) string {
			return accent.on(sparkline(m.plots.history.Samples(w.ID, run.metric), trendWidth))
		}},
		{id: "cpu", title: "CPU", width: widthIf(run.hasProcesses, 4), need: 5, right: true, cell: cpuCell},
		{id: "memory", title: "MEM", width: 5, need: 6, right: true, cell: func(w *worker) string { return size(w.Memory) }},
		{id: "gpu", title: "GPU", width: widthIf(run.hasGPUs, 4), need: 4, right: true, cell: gpuCell},
		{id: "vram", title: "VRAM", width: widthIf(run.hasVRAM, 5), need: 4, right: true, cell: func(w *worker) string { return size(gpuMemory(w)) }},
		{id: "attempt", title: "TRY", width: 3, need: attemptNeed, right: true, cell: func(w *worker) string { return nonZero(w.Attempt) }},
		{id: "timeout", title: "TIMEOUT", width: widthIf(run.hasDeadlines, 12), need: 3, cell: func(w *worker) string { return countdown(w.Deadline, m.clock()) }},
		{id: unsortable, title: "LAST LINE", width: 20, need: 12, grows: true, cell: run.lastLineCell},
	}
}

// portCell is faint while the port is only reserved.
func portCell(w *worker) string {
	if len(w.Ports) > 0 {
		return number(w.Ports[0])
	}
	return faint.on(nonZero(w.Port))
}

func (d *digest) stepCell(w *worker) string {
	if w.Step == nil {
		return ""
	}
	step := number(*w.Step)
	if d.lags(w) {
		step = (bold + yellow).on(step)
	}
	if w.Total != nil {
		step += faint.on("/" + number(*w.Total))
	}
	return step
}

// share is how much of its steps a worker has done, if it has said how many there are.
func share(w *worker) (float64, bool) {
	if w.Step == nil || w.Total == nil || *w.Total <= 0 {
		return 0, false
	}
	return float64(*w.Step) / float64(*w.Total), true
}

func (d *digest) progressCell(w *worker) string {
	if done, known := share(w); known {
		return bar(done, progressWidth, d.statusStyle(w))
	}
	return ""
}

// moving is false where the latest rate would mislead.
func (d *digest) moving(w *worker) bool {
	return w.State.Alive() && !d.unheard(w) && (!d.stuck() || d.Verdict.Kind == snapshot.Stall)
}

func (d *digest) rateCell(w *worker) string {
	switch {
	case w.Rate <= 0 || !d.moving(w):
		return ""
	case w.Rate < 1.0/60:
		return fmt.Sprintf("%.2g/h", w.Rate*3600)
	case w.Rate < 1:
		return fmt.Sprintf("%.2g/m", w.Rate*60)
	case w.Rate < 10:
		return fmt.Sprintf("%.1f/s", w.Rate)
	case w.Rate < 1e4:
		return fmt.Sprintf("%.0f/s", w.Rate)
	}
	return fmt.Sprintf("%.0fk/s", w.Rate/1e3)
}

func (d *digest) leftCell(w *worker) string {
	if w.SecondsLeft <= 0 || !d.moving(w) {
		return ""
	}
	const longest = 99 * 24 * time.Hour // more would not fit the column, or even a Duration
	if w.SecondsLeft > longest.Seconds() {
		return ">99d"
	}
	return span(time.Duration(w.SecondsLeft * float64(time.Second)))
}

func (d *digest) timeToGo(w *worker) string {
	if left := d.leftCell(w); left != "" {
		return left + " left"
	}
	return ""
}

func (d *digest) metricCell(w *worker) string {
	if slices.Contains(w.Diverged, d.metric) {
		return (bold + red).on("NaN/Inf")
	}
	if value, known := w.Metrics[d.metric]; known {
		return reading(value)
	}
	return ""
}

func cpuCell(w *worker) string {
	switch {
	case !w.State.Alive():
		return ""
	case w.CPU >= 999.5:
		return fmt.Sprintf("%.0fx", w.CPU/100)
	}
	return fmt.Sprintf("%.0f%%", w.CPU)
}

func (d *digest) lastLineCell(w *worker) string {
	line := bare(coloured(w.LastLine))
	if w.Note != "" && d.status(w) != w.Note {
		return dotted(yellow.on(bare(w.Note)), faint.on(line))
	}
	return faint.on(line)
}
