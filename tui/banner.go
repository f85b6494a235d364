package tui

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"ranktop/supervisor/snapshot"
)

// setbackTime is how long the banner says why the job has restarted. The why view always does.
const setbackTime = time.Minute

// banner says what is wrong or awaited, whichever view or filter is on.
func (m *model) banner() []string {
	var lines []string
	if m.view == explainView {
		return append(m.silenceLines(), m.promptLines()...)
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
	if run := m.run; m.view&(tableView|mapView) != 0 && run.Verdict == nil && !run.State.Over() && m.clock().Sub(run.setback.Ended) < setbackTime {
		lines = append(lines, " "+yellow.on("▲ ")+m.setbackLine())
	}
	lines = append(lines, m.silenceLines()...)
	if waiting := dotted(bare(m.run.Waiting), m.timeLeft(m.run.Deadline)); waiting != "" {
		lines = append(lines, " "+yellow.on("○ ")+waiting)
	}
	if m.run.DroppedBytes > 0 {
		lines = append(lines, yellow.on(" "+size(m.run.DroppedBytes)+" of output could not be stored: is the disk full?"))
	}
	return append(lines, m.promptLines()...)
}

// silenceLines names the hosts that do not answer, and the time until the first is given up.
func (m *model) silenceLines() []string {
	const mostNames = 3
	if len(m.run.silent) == 0 || m.run.State.Over() {
		return nil
	}
	names := slices.Sorted(maps.Keys(m.run.silent))
	var soonest *snapshot.Deadline
	for _, h := range m.run.silent {
		if h.Deadline != nil && (soonest == nil || h.Deadline.At.Before(soonest.At)) {
			soonest = h.Deadline
		}
	}
	who := bare(strings.Join(names, ", "))
	if len(names) > mostNames {
		who = plural(len(names), "host")
	}
	line := " " + yellow.on("▲ ") + "no word from " + who
	if soonest != nil {
		line += "; giving up in " + remaining(soonest, m.clock())
	}
	return []string{line}
}

// setbackLine says why the job was last restarted, or is empty.
func (m *model) setbackLine() string {
	s := m.run.setback
	if s.Number == 0 {
		return ""
	}
	return fmt.Sprintf("%s failed %s in attempt %d: %s", m.run.name(s.worker), ago(s.Ended, m.clock()), s.Number, bare(s.Reason))
}
