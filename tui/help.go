package tui

import "strings"

func (m *model) toggleHelp() {
	if m.view == helpView {
		m.back()
		return
	}
	of := m.view
	m.help = document{write: func(m *model) (string, []string) { return bold.on("keys"), m.helpFor(of) }}
	m.visit(helpView)
}

// helpFor lists a view's keys, in two columns where they fit. A key that does nothing now says why.
func (m *model) helpFor(id viewID) []string {
	const keyWidth, columnWidth = 14, 64
	columns := min(max(m.width/columnWidth, 1), 2)
	width := m.width/columns - 1
	var lines []string
	var groupStarts []int
	for _, group := range keyTable() {
		var rows []string
		for _, b := range group.bindings {
			if b.in&id == 0 {
				continue
			}
			lead := "  " + (bold + accent).on(fit(strings.Join(b.names(), " "), keyWidth))
			rows = append(rows, wrap(lead, b.help, width)...)
			if reason := b.refusal(m); reason != "" {
				for _, line := range wrap(spaces(widthOf(lead)), bare(reason), width) {
					rows = append(rows, faint.on(line))
				}
			}
		}
		if len(rows) > 0 {
			groupStarts = append(groupStarts, len(lines))
			lines = append(append(append(lines, " "+bold.on(group.title)), rows...), "")
		}
	}
	if columns == 1 {
		return lines[:len(lines)-1]
	}
	cut := len(lines)
	for _, start := range groupStarts {
		if max(start, len(lines)-start) < max(cut, len(lines)-cut) {
			cut = start
		}
	}
	return sideBySide(lines[:cut:cut], lines[cut:], width+1)
}
