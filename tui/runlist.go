package tui

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"ranktop/supervisor/control"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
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

// listedRun keeps no workers, so a long history of big runs stays small.
type listedRun struct {
	snapshot.Header
	folder      runs.Folder
	size        int // workers
	progress    string
	remark      string
	journalTime time.Time
}

const (
	runListAge = 2 * time.Second
	// listingStint is how long runs are read before the list shows those that it has.
	listingStint = 50 * time.Millisecond
)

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

// listRuns reads new runs for one stint, and with refresh also those that may have changed. Live runs come first.
func listRuns(known []listedRun, refresh bool) (all []listedRun, complete bool, err error) {
	folders, err := runs.List()
	byFolder := map[runs.Folder]listedRun{}
	for _, run := range known {
		byFolder[run.folder] = run
	}
	complete = true
	var spent time.Duration
	for _, folder := range folders {
		run, found := byFolder[folder]
		switch {
		case !found && spent > listingStint:
			complete = false
			continue
		case !found:
			began := time.Now()
			run = listRun(folder)
			spent += time.Since(began)
		case refresh && (!run.State.Over() || !run.journalTime.Equal(journalTime(folder))):
			run = listRun(folder)
		}
		all = append(all, run)
	}
	slices.SortStableFunc(all, func(a, b listedRun) int { return oneIf(a.State.Over()) - oneIf(b.State.Over()) })
	return all, complete, err
}

func journalTime(folder runs.Folder) time.Time {
	if info, err := os.Stat(folder.Path(runs.JournalFile)); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

func listRun(folder runs.Folder) listedRun {
	listed := listedRun{folder: folder, journalTime: journalTime(folder)}
	run, err := control.Get(folder)
	if err != nil {
		listed.State, listed.remark = "unreadable", red.on(bare(err.Error()))
		return listed
	}
	listed.Header, listed.size = run.Header, len(run.Workers)
	if at := slices.IndexFunc(run.Workers, func(w worker) bool { return w.Step != nil }); at >= 0 {
		w := &run.Workers[at]
		listed.progress = "step " + number(*w.Step)
		if done, known := share(w); known {
			listed.progress = fmt.Sprintf("%s %3.0f%%", bar(done, 7, stateStyle(string(run.State))), 100*min(done, 1))
		}
		if len(w.Metrics) > 0 {
			name := slices.MinFunc(slices.Collect(maps.Keys(w.Metrics)), lossFirst)
			listed.remark = bare(name) + " " + reading(w.Metrics[name])
		}
	}
	if v := run.Verdict; v != nil {
		listed.remark = verdictStyle(v.Kind).on(bare(string(v.Kind))+": ") + bare(v.Summary)
	}
	return listed
}

func (l listedRun) command() string {
	if len(l.Roles) == 0 {
		return ""
	}
	return bare(commandLine(l.Roles[0].Command))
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
	return append(append(exactly(lines, r.page+1), rule(bold.on(bare(selected.folder.Name())), "", m.width)), s.lines...)
}
