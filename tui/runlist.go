package tui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"ranktop/supervisor/runs"
)

// Browse lists live and past runs, and shows the one that the user opens, until the user leaves.
func Browse(o Options) error {
	m := newModel(o)
	m.runs, m.view = &runList{}, runsView
	return m.runProgram(func() tea.Cmd { return nil })
}

// runList is the view of all runs.
type runList struct {
	all       []listedRun
	selected  runs.Folder
	filter    string
	top, page int

	reading bool
	read    time.Time // zero when more are waiting to be read
	any     bool      // a first listing has come
}

const runListAge = 2 * time.Second

func (r *runList) renew(m *model) tea.Cmd {
	if r.reading || m.now.Sub(r.read) < runListAge {
		return nil
	}
	r.reading = true
	known := r.all
	fresh := !r.read.IsZero()
	return guarded(func() tea.Msg {
		all, complete, err := listRuns(known, fresh)
		return change(func(m *model) tea.Cmd {
			r.all, r.reading, r.any, r.read = all, false, true, time.Time{}
			if complete {
				r.read = m.now
			}
			if err != nil {
				m.complain("Cannot list the runs: " + err.Error())
			}
			return nil
		})
	})
}

// listed returns the runs that pass the filter, and the place of the selected one.
func (r *runList) listed() ([]listedRun, int) {
	listed := r.all
	for word := range strings.FieldsSeq(strings.ToLower(r.filter)) {
		listed = slices.DeleteFunc(slices.Clone(listed), func(l listedRun) bool {
			return !strings.Contains(strings.ToLower(l.folder.Name()+" "+string(l.State)+" "+l.command()), word)
		})
	}
	return listed, max(slices.IndexFunc(listed, func(l listedRun) bool { return l.folder == r.selected }), 0)
}

func (r *runList) move(_ *model, by motion) {
	if listed, at := r.listed(); len(listed) > 0 {
		r.selected = listed[by.from(at, r.page, len(listed))].folder
	}
}

func (m *model) askRunFilter() {
	m.entry = &entry{label: "Filter by name, state or command:", text: m.runs.filter,
		edited: func(m *model, text string) { m.runs.filter = text }, accept: func(*model, string) tea.Cmd { return nil }}
}

func (m *model) openRun() tea.Cmd {
	listed, at := m.runs.listed()
	if len(listed) == 0 {
		return nil
	}
	m.runs.selected = listed[at].folder
	return m.open(m.runs.selected)
}

func (r *runList) header() string {
	live, filter := 0, ""
	for _, run := range r.all {
		live += oneIf(!run.State.Over())
	}
	if r.filter != "" {
		filter = accent.on("/" + bare(r.filter))
	}
	return " " + bold.on("ranktop") + "  " + dotted(plural(len(r.all), "run"), number(live)+" live", filter)
}

func (r *runList) draw(m *model, height int) []string {
	listed, at := r.listed()
	if len(r.all) == 0 && r.any {
		return []string{"", "  No run so far. Start one:", "",
			"    " + accent.on("ranktop demo"), "    " + accent.on("ranktop run -n 4 train.py")}
	} else if len(listed) == 0 {
		return nil
	}
	nameWidth := 1
	for _, l := range listed {
		nameWidth = max(nameWidth, len(l.folder.Name()))
	}
	selected, s := listed[at], &sheet{width: m.width}
	r.selected = selected.folder
	s.add("command", selected.command())
	s.add("folder", bare(selected.Workdir))
	s.add("latest", selected.remark)
	const sheetHeight = 6
	r.page = max(height-1-widthIf(height >= 2*sheetHeight, sheetHeight), 1)
	lines := fitColumns([]column[listedRun]{
		{title: "RUN", width: min(nameWidth, max(m.width/3, 12)), cell: func(l listedRun) string { return bold.on(bare(l.folder.Name())) }},
		{title: "STATE", width: 10, cell: func(l listedRun) string {
			if l.Verdict != nil && !l.State.Over() {
				return (bold + verdictStyle(l.Verdict.Kind)).on(bare(string(l.Verdict.Kind)))
			}
			return stateStyle(string(l.State)).on(bare(string(l.State)))
		}},
		{title: "STARTED", width: 8, need: 1, right: true, cell: func(l listedRun) string {
			return ago(l.Started, m.now)
		}},
		{title: "TIME", width: 6, need: 3, right: true, cell: func(l listedRun) string { return elapsed(&l.Header, m.now) }},
		{title: "RANKS", width: 6, need: 2, right: true, cell: func(l listedRun) string { return nonZero(l.size) }},
		{title: "PROGRESS", width: 12, need: 4, cell: func(l listedRun) string { return l.progress }},
		{title: "COMMAND", width: 28, need: 6, cell: func(l listedRun) string { return faint.on(l.command()) }},
		{title: "LATEST", width: 10, need: 5, grows: true, cell: func(l listedRun) string { return cmp.Or(l.remark, bare(l.Waiting)) }},
	}, m.width).list(listed, at, &r.top, r.page, m.width)
	return append(append(exactly(lines, min(len(listed)+1, r.page)+1), rule(bold.on(bare(selected.folder.Name())), "", m.width)), s.lines...)
}
