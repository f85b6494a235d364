package tui

import (
	"slices"
	"strings"

	"ranktop/supervisor/snapshot"
)

func keyHint(key, label string) string { return (bold + accent).on(key) + " " + label }

// favourites names the keys of most use in this view and at this moment, the best first.
func (m *model) favourites() []string {
	keys := map[viewID]string{
		tableView:    "enter l / r x d R e s L > b +",
		mapView:      "enter l e s r x d",
		logView:      "n / f [ w t y o F J",
		plotsView:    "right J S z",
		stacksView:   "s N y e",
		hostsView:    "b u e",
		timelineView: "e L",
		detailsView:  "J l + a ! R y",
		explainView:  "l s y r x",
		runsView:     "enter /",
	}[m.view]
	if m.view&(tableView|mapView) != 0 && m.run.Verdict != nil {
		keys = "e s " + keys
	}
	if m.view&(withRank&^plotsView) != 0 && m.run.Verdict != nil && m.run.Verdict.Kind == snapshot.Input {
		keys = "a " + keys
	}
	if m.view&runViews != 0 && m.stopping() {
		keys = "X " + keys
	}
	if m.view&runViews != 0 && m.paused() {
		keys = "p " + keys
	}
	return strings.Fields("A " + keys)
}

// hints lists the keys that work now, as many as fit beside those for help and leaving.
func (m *model) hints() string {
	const gap = "  "
	line, always := " ", keyHint("?", "help")+gap+keyHint("q", "quit")+" "
	if m.view&(tableView|runsView) == 0 || m.view == tableView && (m.runs != nil || m.table.filter != "") {
		always = keyHint("Esc", "back") + gap + always
	}
	bindings, favourites := bindingsIn(m.view), m.favourites()
	for i, key := range favourites {
		b, found := lookUp(bindings, key)
		if !found || b.refusal(m) != "" || slices.Index(favourites, key) < i {
			continue
		}
		if longer := line + keyHint(keyName(key), b.hint) + gap; widthOf(longer+always) < m.width {
			line = longer
		}
	}
	return spread(line, always, m.width)
}
