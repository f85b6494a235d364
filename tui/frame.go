package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
)

const (
	leastHeightForTabs = 14
	// Below narrow columns, no room is spent on indents or on what can be inferred.
	narrow = 66
)

func (m *model) View() string {
	lines := m.top()
	height := max(m.height-len(lines)-1, 1)
	lines = append(lines, exactly(m.current().draw(m, height), height)...)
	bottom := m.bottom() // a long notice covers the view's last lines, so that nothing moves
	lines = exactly(append(lines[:len(lines)+1-len(bottom)], bottom...), m.height)
	if m.dialog != nil {
		m.dialog.drawOver(lines, m.width)
	}
	for i := range lines {
		lines[i] = m.display.adapt(clip(lines[i], m.width))
	}
	return strings.Join(lines, "\n")
}

// top is what stands above every view of a run.
func (m *model) top() []string {
	if m.folder == "" {
		return []string{m.runs.header()}
	}
	lines := []string{m.header()}
	if m.height >= leastHeightForTabs {
		lines = append(lines, spread(m.tabBar(), m.outlook(), m.width))
	}
	banner := m.banner()
	if m.roomy() && len(banner) > 0 {
		lines = append(lines, "")
	}
	if lines = append(lines, banner...); m.roomy() {
		lines = append(lines, "")
	}
	return lines
}

// roomy screens get blank lines between their parts.
func (m *model) roomy() bool {
	return m.height >= 30 || m.height >= 20 && m.view == tableView && len(m.table.rows) <= m.height/4
}

// outlook is how far the job is, going by a typical worker.
func (m *model) outlook() string {
	w := m.run.typical
	if w == nil || m.run.State != snapshot.RunRunning {
		return ""
	}
	done, known := share(w)
	if !known {
		return ""
	}
	return dotted(percent(done), m.run.timeToGo(w)) + " "
}

func (m *model) header() string {
	run := m.run
	left := " " + bold.on(bare(run.Name)) + "  " + (bold + stateStyle(string(run.State))).on(bare(string(run.State)))
	if run.ExitCode != nil && *run.ExitCode != 0 {
		left += faint.on(" exit " + number(*run.ExitCode))
	}
	if m.paused() {
		left += " " + (reverse + yellow).on(" display paused ")
	}
	facts := []string{elapsed(&run.Header, m.clock()), labelled("attempt", nonZero(run.Attempt))}
	if t := run.Tracker; t != nil {
		if t.Joined > 0 {
			facts = append(facts, fmt.Sprintf("%d/%d joined", t.Joined, t.Size))
		}
		facts = append(facts, faint.on(bare(cmp.Or(t.Protocol, "tracker")+" "+t.Address)))
	}
	if run.MaxRestarts > 0 && run.MaxRestarts < job.Unlimited {
		facts = append(facts, faint.on(fmt.Sprintf("%d of %d restarts used", run.Restarts, run.MaxRestarts)))
	}
	for ; len(facts) > 0; facts = facts[:len(facts)-1] {
		if line := left + "  " + dotted(slices.Clone(facts)...); widthOf(line) < m.width {
			return line
		}
	}
	return left
}

func (m *model) timeLeft(deadline *snapshot.Deadline) string {
	if deadline == nil {
		return ""
	}
	return countdown(deadline, m.clock()) + " left"
}

func (m *model) bottom() []string {
	switch {
	case m.entry != nil:
		return []string{m.entry.draw(m.width)}
	case m.now.Before(m.notice.until):
		const mostLines = 3
		lines := wrap(" ", m.notice.style.on(bare(m.notice.text)), m.width)
		return lines[:min(len(lines), mostLines)]
	}
	return []string{m.hints()}
}
