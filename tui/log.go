package tui

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"ranktop/supervisor/logs"
	"ranktop/supervisor/ranks"
	"ranktop/supervisor/snapshot"
	"ranktop/tui/scrollback"
)

// logPane is the log below the table, and the log view.
type logPane struct {
	pager *scrollback.Pager
	asked scrollback.View
	page  scrollback.Page
	shown []scrollback.Line // those of the page that the last frame had room for

	merged, unfolded, wrapped, timed bool
	attempt                          int // 0 for all
	column                           int // cells cut from the left

	sought  string
	pattern *regexp.Regexp
}

func (m *model) store() logs.Store { return logs.Store{Folder: m.folder, Roles: m.latest.Roles} }

func (m *model) readLog() tea.Cmd {
	ctx, store, pager, deliver := m.life, m.store(), m.log.pager, m.deliver()
	return guarded(func() tea.Msg {
		pager.Run(ctx, store, func(page scrollback.Page) {
			deliver(func(m *model) tea.Cmd {
				m.log.page = page
				return nil
			})
		})
		return nil
	})
}

// aim tells the pager what the screen needs now.
func (l *logPane) aim(m *model) {
	want := scrollback.View{Filter: scrollback.Filter{Worker: m.selected, Attempt: l.attempt}, Frozen: m.paused()}
	if l.merged && m.view == logView {
		want.Worker, want.Fold = scrollback.AllWorkers, !l.unfolded
	}
	if m.view&withLog != 0 {
		want.Rows = m.height
	}
	if want != l.asked && l.pager != nil {
		l.asked = want
		l.pager.Show(want)
	}
}

func (l *logPane) move(_ *model, by motion) {
	switch {
	case by.sideways != 0:
		l.column = max(l.column+by.sideways*sidewaysStep, 0)
	case by.end < 0:
		l.pager.Start()
	case by.end > 0:
		l.pager.Follow()
	default:
		l.pager.Scroll(by.lines+by.pages*max(len(l.shown)-1, 1), len(l.shown))
	}
}

func (m *model) toggleFollow() {
	if m.log.page.Held {
		m.log.pager.Follow()
	} else {
		m.log.pager.Scroll(0, len(m.log.shown))
	}
}

// stepAttempt goes through the attempts one by one; past the latest come all together.
func stepAttempt(m *model, key string) tea.Cmd {
	l, latest := &m.log, m.run.lastAttempt
	switch {
	case key == "[" && l.attempt == 0:
		l.attempt = latest - 1
	case key == "[":
		l.attempt = max(l.attempt-1, 1)
	case l.attempt != 0:
		l.attempt = (l.attempt + 1) % (latest + 1)
	}
	return nil
}

func (m *model) askSearch() {
	m.entry = &entry{label: "Search upwards for:", accept: func(m *model, text string) tea.Cmd {
		m.log.seek(text)
		return nil
	}}
}

func (l *logPane) seek(text string) {
	if l.sought, l.pattern = text, nil; text != "" {
		l.pattern = scrollback.Pattern(text)
	}
	l.pager.Search(text, true)
}

func nextMatch(m *model, key string) tea.Cmd {
	m.log.pager.Search(m.log.sought, key == "n")
	return nil
}

func (l *logPane) draw(m *model, height int) []string { return l.drawIn(m, m.width, height) }

func (l *logPane) drawIn(m *model, width, height int) []string {
	rows := l.rows(m.run.Roles, width, height-1)
	switch {
	case l.page.Err != nil:
		rows = wrap(" ", red.on(bare(l.page.Err.Error())), width)
	case len(rows) == 0 && !l.page.Loading:
		rows = []string{faint.on(" No output.")}
	}
	return append([]string{rule(l.title(m), l.remark(m), width)}, rows...)
}

func (l *logPane) title(m *model) string {
	whose, attempt, sought := m.run.name(l.page.Worker), "", ""
	if l.page.Worker == scrollback.AllWorkers {
		whose = "all ranks"
	}
	if l.page.Attempt != 0 {
		attempt = yellow.on(fmt.Sprintf("attempt %d of %d", l.page.Attempt, m.run.lastAttempt))
	}
	if l.sought != "" {
		sought = accent.on("/" + bare(l.sought))
	}
	return dotted(bold.on("log of "+whose), attempt, sought)
}

func (l *logPane) remark(m *model) string {
	switch page := l.page; {
	case page.Search.Running:
		return yellow.on(fmt.Sprintf("searching, at %d%%", page.Search.Percent))
	case page.Search.Missed && page.Search.Found:
		return yellow.on("no more matches")
	case page.Search.Missed:
		return yellow.on("no match")
	case page.Held && page.New > 0:
		return yellow.on("held, " + plural(page.New, "new line"))
	case page.Held:
		return yellow.on("held")
	case m.over() || m.paused():
		return ""
	}
	return faint.on("following")
}

// rows draws a held page from its top, and a followed one from its bottom.
func (l *logPane) rows(roles snapshot.Roles, width, height int) []string {
	lines, height := l.page.Lines, max(height, 0)
	if l.page.Held {
		lines = lines[:min(len(lines), height)]
	} else {
		lines = lines[max(len(lines)-height, 0):]
	}
	leads := l.leads(roles, lines, width)
	var rows []string
	var owners []int // the line of each row
	attempt := 0
	for i, line := range lines {
		if i > 0 && line.Attempt > attempt {
			rows = append(rows, yellow.on("── attempt "+number(line.Attempt)+" ──"))
		}
		attempt = max(attempt, line.Attempt)
		rows = append(rows, l.lineRows(line, leads[i], width)...)
		owners = append(owners, slices.Repeat([]int{i}, len(rows)-len(owners))...)
	}
	first, end := max(len(rows)-height, 0), len(rows)
	if l.page.Held {
		first, end = 0, min(height, len(rows))
	}
	if l.shown = nil; first < end {
		l.shown = lines[owners[first] : owners[end-1]+1]
	}
	return rows[first:end]
}

// leads returns what stands before each line: its time, and who printed it.
func (l *logPane) leads(roles snapshot.Roles, lines []scrollback.Line, width int) []string {
	leads := make([]string, len(lines))
	if l.page.Worker == scrollback.AllWorkers {
		widest := 0
		for i, line := range lines {
			leads[i] = clip(bare(printers(roles, line)), width/3)
			widest = max(widest, widthOf(leads[i]))
		}
		for i, line := range lines {
			s := []style{cyan, green, magenta, blue, yellow}[line.Worker%5]
			if line.Workers != nil {
				s = bold
			}
			leads[i] = s.on(fitRight("["+leads[i]+"]", widest+2)) + " "
		}
	}
	for i := 0; l.timed && i < len(lines); i++ {
		leads[i] = faint.on(lines[i].At.Format("15:04:05.000")) + " " + leads[i]
	}
	return leads
}

func printers(roles snapshot.Roles, line scrollback.Line) string {
	switch {
	case line.Workers == nil:
		return roles.Tag(line.Worker)
	case len(roles) == 1:
		return ranks.Format(line.Workers)
	}
	return roles.Label(line.Workers...)
}

func (l *logPane) lineRows(line scrollback.Line, lead string, width int) []string {
	room := max(width-widthOf(lead), 1)
	text := squeezeBar(strings.TrimRight(coloured(line.Text), " "), room)
	if l.pattern != nil && l.pattern.MatchString(ansi.Strip(text)) {
		s := reverse
		if l.page.Search.Found && l.page.Search.Match == line.Place {
			s += bold + yellow
		}
		text = l.pattern.ReplaceAllStringFunc(ansi.Strip(text), s.on)
	}
	if !l.wrapped {
		return []string{lead + clip(ansi.TruncateLeft(text, l.column, ""), room)}
	}
	return hang(lead, strings.Split(ansi.Hardwrap(text, room, true), "\n"))
}

func showsLog(merged bool) action {
	return does(func(m *model) {
		m.log.merged = merged
		m.visit(logView)
	})
}

func (m *model) toggleZoom() {
	switch {
	case m.view != logView:
		m.log.merged = false
		m.visit(logView)
	case slices.Contains(m.trail, mapView):
		m.visit(mapView)
	default:
		m.visit(tableView)
	}
}
