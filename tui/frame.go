package tui

import (
	"cmp"
	"fmt"
	"math"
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
	lines = exactly(append(lines, m.bottom()), m.height)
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
	outlook := fmt.Sprintf("%.0f%%", math.Floor(100*min(done, 1)))
	if left := m.run.leftCell(w); left != "" {
		outlook = dotted(outlook, left+" left")
	}
	return outlook + " "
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

// banner says what is wrong or awaited, whichever view or filter is on.
func (m *model) banner() []string {
	var lines []string
	if m.view == explainView {
		return m.promptLines()
	}
	if v := m.run.Verdict; v != nil {
		lines = verdictLines(v, m.width)
		if most := min(max(m.height/4, 2), 4); len(lines) > most {
			lines = lines[:most]
			lines[most-1] = clip(lines[most-1], m.width-1) + "…"
		}
	}
	if run := m.run; run.Verdict == nil && run.odd != nobody && run.oddity(run.Worker(run.odd)) > behind {
		lines = append(lines, " "+oddMark()+" "+run.name(run.odd)+": "+bare(run.oddReason))
	}
	if waiting := dotted(bare(m.run.Waiting), m.timeLeft(m.run.Deadline)); waiting != "" {
		lines = append(lines, " "+yellow.on("○ ")+waiting)
	}
	if m.run.DroppedBytes > 0 {
		lines = append(lines, yellow.on(" "+size(m.run.DroppedBytes)+" of output could not be stored: is the disk full?"))
	}
	return append(lines, m.promptLines()...)
}

func (m *model) timeLeft(deadline *snapshot.Deadline) string {
	if deadline == nil {
		return ""
	}
	return countdown(deadline, m.clock()) + " left"
}

func (m *model) bottom() string {
	switch {
	case m.entry != nil:
		return m.entry.draw(m.width)
	case m.now.Before(m.notice.until):
		return " " + m.notice.style.on(bare(m.notice.text))
	}
	return m.hints()
}
