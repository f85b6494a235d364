package tui

import tea "github.com/charmbracelet/bubbletea"

type keyGroup struct {
	title    string
	bindings []binding
}

// keyTable lists every key. Hints appear in this order.
func keyTable() []keyGroup {
	return []keyGroup{
		{"The job", []binding{
			{"r", runViews, "restart", "restart the job, or run an ended one again (asks)", does((*model).askRestart), notRestartable, "restart"},
			{"R", runViews, "restart rank", "restart this rank, where its framework can take one back (asks)", does((*model).askRestartWorker), wholeJobOnly, "restart --rank R"},
			{"x", runViews, "stop", "stop the job with grace (asks)", does((*model).askStop), notStoppable, "stop"},
			{"X", runViews, "", "kill the job now (asks)", does((*model).askKill), ended, "stop --kill"},
			{"!", runViews, "", "send a signal to this rank (asks)", does((*model).askSignal), noProcess, "signal SIG --rank R"},
			{"+", runViews, "extend", "extend the running timeouts (asks)", does((*model).askExtend), noTimeout, "extend"},
		}},
		{"Moving", []binding{
			{"up down k j", anywhere, "", "move by a line", move, nil, ""},
			{"pgup pgdown", anywhere, "", "move by a page", move, nil, ""},
			{"g G home end", anywhere, "", "go to the start, or the end", move, nil, ""},
			{"esc", anywhere, "", "go back", does((*model).back), nil, ""},
		}},
		{"The screen", []binding{
			{"?", anywhere, "", "list the keys of this view", does((*model).toggleHelp), nil, ""},
			{"p", runViews, "", "pause the display, never the job", does((*model).togglePause), nil, ""},
			{"d", runViews, "detach", "detach: leave, and let the job go on", starts(detach), ended, ""},
			{"q", anywhere, "", "quit; asks whether to detach or stop while the job runs", starts((*model).quit), nil, ""},
			{"ctrl+c", anywhere, "", "ask to stop and quit; again confirms; a third time kills", starts((*model).interrupt), nil, "stop"},
			{"ctrl+z", anywhere, "", "suspend the screen, never the job", starts(func(*model) tea.Cmd { return tea.Suspend }), nil, ""},
			{"ctrl+l", anywhere, "", "redraw", starts(func(*model) tea.Cmd { return tea.ClearScreen }), nil, ""},
		}},
	}
}

func move(m *model, key string) tea.Cmd {
	m.current().move(m, map[string]motion{
		"up": {lines: -1}, "k": {lines: -1}, "down": {lines: 1}, "j": {lines: 1},
		"pgup": {pages: -1}, "pgdown": {pages: 1}, "left": {sideways: -1}, "right": {sideways: 1},
		"g": {end: -1}, "home": {end: -1}, "G": {end: 1}, "end": {end: 1},
	}[key])
	return nil
}
