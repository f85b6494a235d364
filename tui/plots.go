package tui

import (
	"math"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"ranktop/tui/series"
)

// plots draws the selected worker's metrics against those of all workers.
type plots struct {
	history     *series.History
	first       string // the metric in the first place
	logarithmic bool
	zoomed      bool // one plot only
}

func (m *model) readMetrics() tea.Cmd {
	ctx, store, history, send := m.life, m.store(), m.plots.history, m.send
	return m.background(func() change {
		err := history.Follow(ctx, store, func() { send(redraw{}) })
		return func(m *model) tea.Cmd {
			if err != nil {
				m.complain("Cannot read the metrics: " + err.Error())
			}
			return nil
		}
	})
}

// metrics returns the names, the most telling first and the step time second, and the place of the chosen one.
func (p *plots) metrics() ([]string, int) {
	names := p.history.Metrics()
	slices.SortFunc(names, lossFirst)
	if at := slices.Index(names, series.StepTime); at >= 0 && len(names) > 1 {
		names = slices.Insert(slices.Delete(names, at, at+1), 1, series.StepTime)
	}
	return names, max(slices.Index(names, p.first), 0)
}

func (p *plots) move(m *model, by motion) {
	if names, at := p.metrics(); by.sideways != 0 && len(names) > 0 {
		p.first = names[(at+by.sideways+len(names))%len(names)]
	} else if by.sideways == 0 {
		m.table.move(m, by)
	}
}

func (p *plots) draw(m *model, height int) []string {
	const leastWidth, leastHeight = 60, 14
	names, at := p.metrics()
	if len(names) == 0 {
		return append([]string{rule(bold.on("plots"), "", m.width), ""}, wrap("  ", "No metric so far. ranktop reads them from ordinary output, "+
			"such as tqdm's or `step 12/100 loss=0.31`, or from a line like `@ranktop step=12 total=100 loss=0.31`.", m.width-2)...)
	}
	names = slices.Concat(names[at:], names[:at])
	height--
	across := min(max(m.width/leastWidth, 1), 2, len(names))
	down := min(max(height/leastHeight, 1), 3, (len(names)+across-1)/across)
	if p.zoomed {
		across, down = 1, 1
	}
	var lines []string
	shown := min(across*down, len(names))
	for row := range slices.Chunk(names[:shown], across) {
		width := m.width / len(row)
		var block []string
		for i, name := range row {
			block = sideBySide(block, p.drawOne(m, name, width-widthIf(i < len(row)-1, 2), height/down), i*width)
		}
		lines = append(lines, block...)
	}
	return append(exactly(lines, height), p.legend(m, names[shown:]))
}

func (p *plots) legend(m *model, hidden []string) string {
	parts := []string{accent.on("━ " + m.run.name(m.selected))}
	if len(m.run.Workers) > 1 {
		parts = append(parts, "─ mean of all", faint.on("┈ lowest, highest"))
	}
	if m.run.lastAttempt > 1 {
		parts = append(parts, yellow.on("┊ restart"))
	}
	line, more := "  "+strings.Join(parts, "   "), ""
	if len(hidden) > 0 {
		more = faint.on(clip("→ "+bare(strings.Join(hidden, ", ")), m.width-widthOf(line)-4)) + " "
	}
	return spread(line, more, m.width)
}

func (p *plots) drawOne(m *model, metric string, width, height int) []string {
	const labelWidth = 10
	all, own := p.history.Samples(series.AllWorkers, metric), p.history.Samples(m.selected, metric)
	s := scaleOf(all, p.logarithmic)
	title, remark := bold.on(bare(metric)), ""
	if metric == series.StepTime {
		title += faint.on(" in seconds")
		if !s.logarithmic {
			s.low = 0 // or a steady pace would look like a wild one
		}
	}
	if s.logarithmic {
		title += faint.on(", log scale")
	}
	if len(own) > 0 {
		remark = accent.on(reading(own[len(own)-1].Mean))
	}
	c := newCanvas(max(width-labelWidth-2, 1), max(height-3, 1))
	if span := (s.lastStep - s.firstStep) / int64(c.width); span > 1 { // more than a sample to a cell is only noise
		all, own = series.Thin(all, span), series.Thin(own, span)
	}
	mean := func(s series.Sample) float64 { return s.Mean }
	if len(m.run.Workers) > 1 {
		c.curve(s, all, func(s series.Sample) float64 { return s.Low }, faint)
		c.curve(s, all, func(s series.Sample) float64 { return s.High }, faint)
		c.curve(s, all, mean, plain)
	}
	c.curve(s, own, mean, accent)
	for i := 1; i < len(all); i++ {
		if all[i].Attempt != all[i-1].Attempt {
			c.divide(s.across(all[i].Step))
		}
	}
	lines := []string{rule(title, remark, width)}
	for y := range c.height {
		label := spaces(labelWidth) + "│"
		if fromBottom := c.height - 1 - y; y == 0 || fromBottom%3 == 0 && y > 1 {
			label = fitRight(reading(s.valueAt(float64(fromBottom)/float64(max(c.height-1, 1)))), labelWidth-1) + " ┤"
		}
		lines = append(lines, faint.on(label)+c.row(y))
	}
	steps := spread("step "+number(s.firstStep), number(s.lastStep), c.width)
	return append(lines, faint.on(spaces(labelWidth)+"└"+strings.Repeat("─", c.width)), faint.on(spaces(labelWidth+1)+steps))
}

// sparkline draws a whole course in a few cells.
func sparkline(samples []series.Sample, width int) string {
	if len(samples) < 2 {
		return ""
	}
	means := make([]float64, min(width, len(samples)))
	for i := range means {
		part := samples[i*len(samples)/len(means) : (i+1)*len(samples)/len(means)]
		for _, sample := range part {
			means[i] += sample.Mean / float64(len(part))
		}
	}
	s, levels := scale{low: slices.Min(means), high: slices.Max(means)}, []rune("▁▂▃▄▅▆▇")
	cells := make([]rune, len(means))
	for i, mean := range means {
		cells[i] = levels[int(math.Round(s.up(mean)*float64(len(levels)-1)))]
	}
	return string(cells)
}
