package tui

import (
	"math/bits"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
)

// view is one screenful below the header.
type view interface {
	draw(m *model, height int) []string
	move(m *model, by motion)
}

// viewID is one bit, so that a key can name all views in which it works.
type viewID uint

// The views up to timelineView have a tab.
const (
	tableView viewID = 1 << iota
	mapView
	logView
	plotsView
	stacksView
	hostsView
	timelineView
	detailsView
	explainView
	runsView
	helpView

	runViews  = runsView - 1
	anywhere  = runViews | runsView | helpView
	withLog   = tableView | mapView | logView
	documents = stacksView | detailsView | explainView
	// withRank are the views that show which worker is selected.
	withRank = tableView | mapView | logView | plotsView | detailsView | explainView
	tabs     = 7
)

// viewNames is in the order of the bits.
func viewNames() []string {
	return []string{"ranks", "map", "log", "plots", "stacks", "hosts", "events", "details", "why", "runs", "help"}
}

func (m *model) current() view {
	switch m.view {
	case mapView:
		return &m.rankMap
	case logView:
		return &m.log
	case plotsView:
		return &m.plots
	case stacksView:
		return &m.stacks
	case hostsView:
		return &m.hosts
	case timelineView:
		return &m.timeline
	case detailsView:
		return &m.details
	case explainView:
		return &m.explanation
	case runsView:
		return m.runs
	case helpView:
		return &m.help
	}
	return &m.table
}

// supply fetches what the view needs beside the snapshot.
func (m *model) supply() tea.Cmd {
	m.log.aim(m)
	switch {
	case m.view == runsView:
		return m.runs.renew(m)
	case m.view == detailsView:
		return m.describe()
	case m.view == stacksView || m.view == explainView && m.run.stuck():
		return m.readStacks()
	}
	return nil
}

// visit opens a view from which Esc leads back.
func (m *model) visit(id viewID) {
	if at := slices.Index(m.trail, id); at >= 0 {
		m.trail = m.trail[:at]
	} else if id != m.view {
		m.trail = append(m.trail, m.view)
	}
	m.view, m.stacked.at = id, time.Time{}
}

func opens(id viewID) action { return does(func(m *model) { m.visit(id) }) }

// switchTab goes to a tab, from which Esc leads to the table.
func switchTab(m *model, key string) tea.Cmd {
	at := bits.TrailingZeros(uint(m.view))
	if at >= tabs {
		at = 0
	}
	switch key {
	case "tab":
		at = (at + 1) % tabs
	case "shift+tab":
		at = (at + tabs - 1) % tabs
	default:
		at = int(key[0] - '1')
	}
	m.visit(tableView)
	m.visit(1 << at)
	return nil
}

// back undoes the nearest thing: a search or filter, then a view, then the opening of a run.
func (m *model) back() {
	switch {
	case m.view == logView && m.log.sought != "":
		m.log.seek("")
	case m.view == tableView && m.table.filter != "":
		setFilter(m, "")
	case m.view == runsView:
		m.runs.filter = ""
	case len(m.trail) > 0:
		m.visit(m.trail[len(m.trail)-1])
	case m.runs != nil:
		m.closeRun()
	}
}

func (m *model) tabBar() string {
	var line strings.Builder
	for i, name := range viewNames()[:tabs] {
		switch {
		case m.view == 1<<i:
			line.WriteString((bold + reverse + accent).on(" " + number(i+1) + " " + name + " "))
		case m.width < narrow:
			line.WriteString(accent.on(" " + number(i+1) + " "))
		default:
			line.WriteString(" " + accent.on(number(i+1)) + " " + name + " ")
		}
	}
	return " " + line.String()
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

func move(m *model, key string) tea.Cmd {
	m.current().move(m, map[string]motion{
		"up": {lines: -1}, "k": {lines: -1}, "down": {lines: 1}, "j": {lines: 1},
		"pgup": {pages: -1}, "pgdown": {pages: 1}, "left": {sideways: -1}, "right": {sideways: 1},
		"g": {end: -1}, "home": {end: -1}, "G": {end: 1}, "end": {end: 1},
	}[key])
	return nil
}
