package tui

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"ranktop/supervisor/snapshot"
)

// rankMap shows all workers at once, a cell each. When there are more than
// the screen has cells, a cell stands for several and shows the worst.
type rankMap struct {
	perCell, perRow, rows int
}

// mapBlock is how many cells stand together.
const mapBlock = 8

// mark is what a cell shows, from the least to the most urgent.
type mark uint8

const (
	markFinished mark = iota
	markRunning
	markEnding
	markWaiting
	markUnheard
	markBehind
	markDiverged
	markDown
	markBlamed
	marks
)

func (k mark) look() (glyph string, s style, meaning string) {
	look := [marks]struct {
		glyph   string
		style   style
		meaning string
	}{
		{"●", blue, "finished"}, {"■", green, "running"}, {"·", plain, "stopping or killed"}, {"○", yellow, "starting"},
		{"?", yellow, "host silent"}, {"▼", bold + yellow, "behind"}, {"N", bold + red, "not finite"}, {"×", bold + red, "failed or lost"}, {"!", bold + red, "to blame"},
	}[k]
	return look.glyph, look.style, look.meaning
}

func (d *digest) markOf(w *worker, o oddity) mark {
	switch state := w.State; {
	case o != ordinary:
		return markBehind + mark(o-behind)
	case d.unheard(w):
		return markUnheard
	case state == snapshot.Running:
		return markRunning
	case state == snapshot.Finished:
		return markFinished
	case state == snapshot.Pending || state == snapshot.Starting:
		return markWaiting
	}
	return markEnding
}

func (r *rankMap) move(m *model, by motion) {
	if len(m.run.Workers) == 0 {
		return
	}
	by.lines = (by.lines*r.perRow + by.sideways) * r.perCell
	at := by.from(m.run.index(m.selected), r.rows*r.perRow*r.perCell, len(m.run.Workers))
	if r.perCell > 1 && by.end == 0 { // the worker whose mark the cell shows
		first := at - at%r.perCell
		cell := m.run.marks[first:min(first+r.perCell, len(m.run.marks))]
		at = first + slices.Index(cell, slices.Max(cell))
	}
	m.choose(m.run.Workers[at].ID)
}

// layOut prefers spaced cells, and rows of a round length, so that a rank can be counted off.
func (r *rankMap) layOut(workers, width, height int) (cellWidth int) {
	blocks := func(cellWidth int) int { return max((width+1)/(mapBlock*cellWidth+1), 1) }
	if cellWidth = 2; blocks(2)*mapBlock*height < workers {
		cellWidth = 1
	}
	r.perRow = blocks(cellWidth) * mapBlock
	if round := 1 << (bits.Len(uint(r.perRow)) - 1); round*height >= workers {
		r.perRow = round
	}
	r.perCell = max((workers+r.perRow*height-1)/(r.perRow*height), 1)
	r.rows = (workers + r.perRow*r.perCell - 1) / (r.perRow * r.perCell)
	return cellWidth
}

func (r *rankMap) draw(m *model, height int) []string {
	run := m.run
	footer := r.footer(m)
	if height < len(footer)+5 {
		footer = nil
	}
	labelWidth := run.tagWidth + 1
	cellWidth := r.layOut(len(run.Workers), m.width-labelWidth-3, max(height-1-len(footer), 1))
	remark := ""
	if r.perCell > 1 {
		remark = faint.on(fmt.Sprintf("a cell shows the worst of %d", r.perCell))
	}
	lines := []string{rule(dotted(bold.on(plural(len(run.Workers), "rank")), stateCounts(run.states)), remark, m.width)}
	perLine := r.perRow * r.perCell
	for first := 0; first < len(run.marks); first += perLine {
		label := fitRight(bare(run.Roles.Tag(run.Workers[first].ID)), labelWidth)
		cells := r.line(run.marks[first:min(first+perLine, len(run.marks))], run.index(m.selected)-first, cellWidth)
		lines = append(lines, faint.on(label)+" "+cells)
	}
	return m.withLowerPane(append(lines, footer...), height)
}

func (r *rankMap) line(marks []mark, selected, cellWidth int) string {
	var line painter
	for n := 0; n*r.perCell < len(marks); n++ {
		glyph, s, _ := slices.Max(marks[n*r.perCell : min((n+1)*r.perCell, len(marks))]).look()
		if selected >= 0 && selected/r.perCell == n {
			line.add(reverse, glyph) // in its own colour, a reversed square looks like its neighbours
		} else {
			line.add(s, glyph)
		}
		line.add(s, spaces(cellWidth-1+oneIf((n+1)%mapBlock == 0)))
	}
	return line.String()
}

// footer explains the marks in use, and has the rows of the selected worker and the odd one.
func (r *rankMap) footer(m *model) []string {
	var legend []string
	for k := marks; k > 0; k-- {
		if slices.Contains(m.run.marks, k-1) {
			glyph, s, meaning := (k - 1).look()
			legend = append(legend, s.on(glyph)+" "+faint.on(meaning))
		}
	}
	columns := fitColumns(m.workerColumns(), m.width)
	lines := []string{"", "  " + strings.Join(legend, "   "), "", columns.heading()}
	if w := m.worker(); w != nil {
		lines = append(lines, m.workerRow(columns, w))
	}
	if odd := m.run.Worker(m.run.odd); odd != nil && odd.ID != m.selected {
		return append(lines, m.workerRow(columns, odd))
	}
	return append(lines, "")
}
