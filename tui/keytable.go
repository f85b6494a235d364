package tui

import tea "github.com/charmbracelet/bubbletea"

type keyGroup struct {
	title    string
	bindings []binding
}

// keyTable lists every key.
func keyTable() []keyGroup {
	return []keyGroup{
		{"Runs", []binding{
			{"enter", runsView, "open", "open this run", starts((*model).openRun), nil, "attach RUN"},
			{"/", runsView, "filter", "filter by name, state or command", does((*model).askRunFilter), nil, ""},
		}},
		{"Finding out", []binding{
			{"e", runViews, "why", "explain the wait or failure, and select the suspect", does((*model).explain), nil, "why"},
			{"a", withRank, "type", "type into this rank, as for pdb; Ctrl-] leaves", starts((*model).openConsole), noProcess, "console --rank R"},
			{"enter", withRank &^ detailsView, "details", "show this rank's command, processes, timeouts and attempts", opens(detailsView), noWorker, "describe --rank R"},
			{"l", runViews, "log", "show this rank's log", showsLog(false), noWorker, "logs --rank R"},
			{"L", runViews, "all logs", "show the logs of all ranks, merged", showsLog(true), nil, "logs"},
			{"s", runViews &^ stacksView, "stacks", "read the stacks of all ranks, grouped", opens(stacksView), nil, "why"},
			{"s", stacksView, "read again", "read the stacks again", opens(stacksView), ended, "why"},
			{"N", stacksView, "native", "add the stacks of native programs; eu-stack or gdb stops each for a moment", does((*model).toggleNative), ended, "why --native"},
			{"y", documents, "copy", "copy the text", does((*model).copyDocument), nil, ""},
		}},
		{"The job", []binding{
			{"r", runViews, "restart", "restart the job, or run an ended one again (asks)", does((*model).askRestart), notRestartable, "restart"},
			{"R", withRank, "restart rank", "restart this rank, where its framework can take one back (asks)", does((*model).askRestartWorker), wholeJobOnly, "restart --rank R"},
			{"x", runViews, "stop", "stop the job with grace (asks)", does((*model).askStop), notStoppable, "stop"},
			{"X", runViews, "kill", "kill the job now (asks)", does((*model).askKill), ended, "stop --kill"},
			{"!", withRank, "signal", "send a signal to this rank (asks)", does((*model).askSignal), noProcess, "signal SIG --rank R"},
			{"+", runViews, "extend", "extend the running timeouts; in details, this rank's (asks)", does((*model).askExtend), noTimeout, "extend TIME"},
			{"A", runViews, "answer", "answer a question from ssh that was put off with Esc", does((*model).askPrompt), noPrompt, ""},
		}},
		{"The table", []binding{
			{"/", tableView, "filter", "filter by ranks, host, role, state or last line", does((*model).askFilter), nil, ""},
			{"> <", tableView, "sort", "sort by the next, or the previous column", stepSort, nil, ""},
			{"I", tableView, "", "invert the order", does((*model).invertSort), nil, ""},
			{"b", tableView, "group", "group by host, by role, or not at all", does((*model).stepGrouping), nil, ""},
		}},
		{"Logs", []binding{
			{"n N", logView, "next", "go to the next match above, or below", nextMatch, noSearch, ""},
			{"/", logView, "search", "search upwards; capitals make it exact", does((*model).askSearch), nil, ""},
			{"f", withLog, "follow", "hold the log, or follow it again", does((*model).toggleFollow), nil, "logs -f"},
			{"[ ]", withLog, "attempt", "show an earlier attempt, or a later one; after the last, all", stepAttempt, oneAttempt, "logs --attempt N"},
			{"w", withLog, "wrap", "wrap long lines", toggles(func(m *model) *bool { return &m.log.wrapped }), nil, ""},
			{"t", withLog, "times", "show when each line came", toggles(func(m *model) *bool { return &m.log.timed }), nil, "logs -t"},
			{"F", logView, "fold", "fold equal lines of several ranks into one, or not", toggles(func(m *model) *bool { return &m.log.unfolded }), notMerged, ""},
			{"z", withLog, "zoom", "zoom: give the log the whole screen, or go back", does((*model).toggleZoom), nil, ""},
			{"y", withLog, "copy", "copy the lines on the screen, and show the log's path", does((*model).copyLog), nil, ""},
			{"o", withLog, "pager", "open the log in $PAGER", starts((*model).openPager), noWorker, "logs 2>&1 | less"},
		}},
		{"Plots", []binding{
			{"right left", plotsView, "metric", "show the next metric, or the previous", move, nil, ""},
			{"S", plotsView, "scale", "switch between a linear and a logarithmic scale", toggles(func(m *model) *bool { return &m.plots.logarithmic }), nil, ""},
			{"z", plotsView, "zoom", "zoom: one plot only, or as many as fit", toggles(func(m *model) *bool { return &m.plots.zoomed }), nil, ""},
		}},
		{"Hosts", []binding{
			{"b", hostsView, "blacklist", "blacklist this host (asks)", does((*model).askBlacklist), hostIs(false), "blacklist HOST"},
			{"u", hostsView, "take back", "take this host back (asks)", does((*model).askReadmit), hostIs(true), "readmit HOST"},
		}},
		{"Moving", []binding{
			{"up down k j", anywhere, "", "move by a line", move, nil, ""},
			{"pgup pgdown", anywhere, "", "move by a page", move, nil, ""},
			{"g G home end", anywhere, "", "go to the start, or the end, where a log follows again", move, nil, ""},
			{"left right", mapView | logView | documents, "", "move sideways", move, nil, ""},
			{"J K", withRank, "next rank", "select the next rank, or the previous", stepRank, noWorker, ""},
			{"1 2 3 4 5 6 7", runViews, "", "go to a tab", switchTab, nil, ""},
			{"tab shift+tab", runViews, "", "go to the next tab, or the previous", switchTab, nil, ""},
			{"esc", anywhere, "back", "clear the search or filter, else go back", does((*model).back), nil, ""},
		}},
		{"The screen", []binding{
			{"?", anywhere, "", "list the keys of this view", does((*model).toggleHelp), nil, ""},
			{"p", runViews, "pause", "pause the display, never the job", does((*model).togglePause), nil, ""},
			{"d", runViews, "detach", "detach: leave, and let the job go on", starts(detach), ended, ""},
			{"q", anywhere, "", "quit; while the job runs, asks whether to detach or stop", starts((*model).quit), nil, ""},
			{"ctrl+c", anywhere, "", "ask to stop and quit; again confirms; a third time kills", starts((*model).interrupt), nil, "stop"},
			{"ctrl+z", anywhere, "", "suspend the screen, never the job", starts(func(*model) tea.Cmd { return lendTerminal(suspend) }), nil, ""},
			{"ctrl+l", anywhere, "", "redraw", does((*model).refresh), nil, ""},
		}},
	}
}
