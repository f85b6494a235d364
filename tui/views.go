package tui

import "slices"

// view is one screenful below the header.
type view interface {
	draw(m *model, height int) []string
	move(m *model, by motion)
}

// viewID is one bit, so that a key can name all views in which it works.
type viewID uint

const (
	tableView viewID = 1 << iota
	helpView

	runViews = tableView
	anywhere = runViews | helpView
)

func (m *model) current() view {
	if m.view == helpView {
		return &m.help
	}
	return &m.table
}

// visit opens a view from which Esc leads back.
func (m *model) visit(id viewID) {
	if at := slices.Index(m.trail, id); at >= 0 {
		m.trail = m.trail[:at]
	} else if id != m.view {
		m.trail = append(m.trail, m.view)
	}
	m.view = id
}

func (m *model) back() {
	if len(m.trail) > 0 {
		m.visit(m.trail[len(m.trail)-1])
	}
}

// motion is what the moving keys ask of a view.
type motion struct {
	lines, pages, sideways int
	end                    int // -1 for the first item, 1 for the last
}

// from returns where the motion leads among count items, of which page fit on the screen.
func (by motion) from(at, page, count int) int {
	return max(min(at+by.lines+by.pages*max(page, 1)+by.end*count, count-1), 0)
}

// scrolled returns the first of the visible items, moved as little as shows the cursor.
func scrolled(top, cursor, height, count int) int {
	return max(min(max(top, cursor-height+1), cursor, count-height), 0)
}
