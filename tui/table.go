package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"ranktop/supervisor/snapshot"
)

// table is the first view: a row per worker, with the selected one's log below.
type table struct {
	arrangement
	rows   []row
	cursor int // the selected worker's row
	listed int // rows that are workers

	top, page int
	sortable  []string // the ids of the columns that the last frame had room for
}

func (t *table) arrange(m *model) {
	t.rows, t.listed = t.arrangement.rows(m.run, m.selected, t.rows[:0])
	t.cursor = max(slices.IndexFunc(t.rows, func(r row) bool { return r.worker != nil && r.worker.ID == m.selected }), 0)
}

func (t *table) move(m *model, by motion) {
	if t.listed == 0 {
		return
	}
	at := by.from(t.cursor, t.page, len(t.rows))
	if t.rows[at].worker == nil && at > 0 && at < t.cursor {
		at--
	} else if t.rows[at].worker == nil {
		at++
	}
	t.cursor, m.selected, m.chosen = at, t.rows[at].worker.ID, true
}

func (m *model) askFilter() {
	m.entry = &entry{label: "Filter by ranks (0-3,7), host, state or last line:", text: m.table.filter, edited: setFilter,
		accept: func(*model, string) tea.Cmd { return nil }}
}

func setFilter(m *model, text string) {
	m.table.filter, m.chosen = text, true
	if w := m.worker(); w != nil && !m.run.matcher(text)(w) {
		m.selected = nobody
	}
	if m.table.arrange(m); m.selected == nobody {
		m.table.move(m, motion{end: -1})
	}
}

func stepSort(m *model, key string) tea.Cmd {
	t, step := &m.table, 1
	if key == "<" {
		step = -1
	}
	if n := len(t.sortable); n > 0 {
		t.sortBy = t.sortable[(max(slices.Index(t.sortable, t.sortBy), 0)+step+n)%n]
		t.arrange(m)
	}
	return nil
}

func (m *model) invertSort() {
	m.table.inverted = !m.table.inverted
	m.table.arrange(m)
}

func (m *model) stepGrouping() {
	m.table.groupBy = (m.table.groupBy + 1) % groupings
	m.table.arrange(m)
}

// leastLogRows is the smallest log, with its title, that is worth taking rows from the table.
const leastLogRows = 4

func (t *table) draw(m *model, height int) []string {
	room := height - 1 - max(height*2/5, leastLogRows)
	if room < min(len(t.rows), 4) {
		room = height - 1
	}
	t.page = max(min(len(t.rows), room), 1)
	var footer []string
	if t.page < len(t.rows) || t.filter != "" {
		footer = append(footer, "") // the summary, once the page is known
	}
	columns := t.columns(m)
	t.scroll(room - len(footer))
	if odd := m.run.Worker(m.run.odd); odd != nil && room > 2 && !t.shows(odd) {
		// The odd rank stays in view, wherever the list is scrolled and whatever the filter.
		if t.scroll(room - len(footer) - 1); !t.shows(odd) {
			footer = append([]string{m.workerRow(columns, odd)}, footer...)
		}
	}
	lines := []string{columns.heading()}
	for _, r := range t.visible() {
		if r.worker == nil {
			lines = append(lines, " "+(bold+accent).on("▾ "+bare(r.group.name))+"  "+stateCounts(r.group.states))
		} else {
			lines = append(lines, m.workerRow(columns, r.worker))
		}
	}
	if len(footer) > 0 {
		footer[len(footer)-1] = t.summary(m)
	}
	return m.withLowerPane(append(lines, footer...), height)
}

// withLowerPane gives the selected worker what height the lines leave.
func (m *model) withLowerPane(lines []string, height int) []string {
	if m.roomy() {
		lines = append(lines, "")
	}
	if left := height - len(lines); left >= 2 && m.worker() != nil {
		lines = append(lines, m.lowerPane(left)...)
	}
	return lines
}

// lowerPane is the log, and beside it a plot where there is room.
func (m *model) lowerPane(height int) []string {
	const leastWidth, leastHeight, mostHeight = 120, 8, 20
	names, at := m.plots.metrics()
	if len(names) == 0 || m.width < leastWidth || height < leastHeight || m.run.Verdict != nil && !m.run.stuck() {
		return m.log.drawIn(m, m.width, height) // a failure's last lines get the whole width
	}
	logWidth := m.width * 3 / 5
	return sideBySide(m.log.drawIn(m, logWidth-2, height), m.plots.drawOne(m, names[at], m.width-logWidth, min(height, mostHeight)), logWidth)
}

// workerRow marks the selected worker, the odd one, and all that are in trouble.
func (m *model) workerRow(columns grid[*worker], w *worker) string {
	line, troubled := columns.row(w), m.run.oddity(w) > behind
	switch {
	case w.ID == m.selected && troubled:
		return selectedLine(line, m.run.statusStyle(w), m.width)
	case w.ID == m.selected:
		return selectedLine(line, plain, m.width)
	case troubled || w.ID == m.run.odd:
		return oddMark() + line[1:]
	}
	return line
}

func oddMark() string { return (bold + red).on("!") }

func (t *table) scroll(room int) {
	t.page = max(min(len(t.rows), room), 1)
	if t.cursor > 0 && t.rows[t.cursor-1].worker == nil { // a group's first row brings its heading along
		t.top = min(t.top, t.cursor-1)
	}
	t.top = scrolled(t.top, t.cursor, t.page, len(t.rows))
}

func (t *table) visible() []row { return t.rows[t.top:min(t.top+t.page, len(t.rows))] }

func (t *table) shows(w *worker) bool {
	return slices.ContainsFunc(t.visible(), func(r row) bool { return r.worker == w })
}

func (t *table) columns(m *model) grid[*worker] {
	all := m.workerColumns()
	if at := slices.IndexFunc(all, func(c column[*worker]) bool { return c.id == t.sortBy }); at >= 0 && (t.sortBy != "" || t.inverted) {
		all[at].title += map[bool]string{false: "▲", true: "▼"}[t.inverted]
		all[at].need = min(all[at].need, 1)
	}
	columns := fitColumns(all, m.width)
	t.sortable = t.sortable[:0]
	for _, c := range columns {
		if c.id != unsortable {
			t.sortable = append(t.sortable, c.id)
		}
	}
	return columns
}

func (t *table) summary(m *model) string {
	var filter, place string
	if t.filter != "" {
		filter = accent.on("/"+bare(t.filter)) + fmt.Sprintf(" %d of %d", t.listed, len(m.run.Workers))
	}
	if t.page < len(t.rows) {
		place = faint.on(fmt.Sprintf("row %d of %d ", t.cursor+1, len(t.rows)))
	}
	return spread("  "+dotted(filter, stateCounts(m.run.states)), place, m.width)
}

// stateCounts reads "1 failed · 63 running", the worst first.
func stateCounts(states map[snapshot.WorkerState]int) string {
	var present []snapshot.WorkerState
	for state := range states {
		present = append(present, state)
	}
	slices.SortFunc(present, func(a, b snapshot.WorkerState) int {
		return cmp.Or(cmp.Compare(stateOrder(a), stateOrder(b)), strings.Compare(string(a), string(b)))
	})
	var parts []string
	for _, state := range present {
		parts = append(parts, stateStyle(string(state)).on(number(states[state])+" "+bare(string(state))))
	}
	return dotted(parts...)
}

func stateOrder(state snapshot.WorkerState) int {
	return slices.Index([]snapshot.WorkerState{snapshot.Failed, snapshot.Lost, snapshot.Killed, snapshot.Stopping,
		snapshot.Pending, snapshot.Starting, snapshot.Running, snapshot.Finished}, state)
}

func stepRank(m *model, key string) tea.Cmd {
	m.table.move(m, motion{lines: map[string]int{"J": 1, "K": -1}[key]})
	return nil
}
