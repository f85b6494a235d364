package tui

import "slices"

type table struct {
	rows      []*worker
	top, page int
}

func (t *table) arrange(m *model) {
	t.rows = t.rows[:0]
	for i := range m.run.Workers {
		t.rows = append(t.rows, &m.run.Workers[i])
	}
}

func (t *table) cursor(m *model) int {
	return slices.IndexFunc(t.rows, func(w *worker) bool { return w.ID == m.selected })
}

func (t *table) move(m *model, by motion) {
	if len(t.rows) > 0 {
		m.selected = t.rows[by.from(t.cursor(m), t.page, len(t.rows))].ID
	}
}

func (t *table) draw(m *model, height int) []string {
	columns := fitColumns(m.workerColumns(), m.width)
	lines := []string{columns.heading()}
	t.page = max(height-1, 1)
	t.top = scrolled(t.top, t.cursor(m), t.page, len(t.rows))
	for _, w := range t.rows[t.top:min(t.top+t.page, len(t.rows))] {
		line := columns.row(w)
		if w.ID == m.selected {
			line = selectedLine(line, m.width)
		}
		lines = append(lines, line)
	}
	return lines
}
