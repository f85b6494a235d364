package tui

import (
	"slices"
	"strings"
	"time"

	"ranktop/supervisor/snapshot"
)

// timeline lists the run's events in order, and follows the newest until it is scrolled.
type timeline struct {
	held       bool
	top, shown int // the sequence number of the first event on the screen, and how many there are
}

func (t *timeline) move(m *model, by motion) {
	events := m.run.Events
	if len(events) == 0 {
		return
	}
	at := by.from(len(events)-len(m.run.EventsAfter(t.top-1)), t.shown-1, len(events))
	t.top, t.held = events[at].Seq, at+t.shown < len(events)
}

func (t *timeline) draw(m *model, height int) []string {
	events, room := m.run.Events, max(height-1, 1)
	var lines []string
	if t.shown = 0; t.held {
		for events = m.run.EventsAfter(t.top - 1); t.shown < len(events) && len(lines) < room; t.shown++ {
			lines = append(lines, m.eventLines(events[t.shown])...)
		}
	} else {
		for _, event := range slices.Backward(events) {
			more := m.eventLines(event)
			if len(lines)+len(more) > room && t.shown > 0 {
				break
			}
			lines, t.top, t.shown = append(more, lines...), event.Seq, t.shown+1
		}
	}
	remark := ""
	if t.held {
		remark = yellow.on("held, " + number(len(events)-t.shown) + " below")
	}
	return append([]string{rule(bold.on(plural(m.run.LastEvent(), "event")), remark, m.width)}, lines...)
}

func (m *model) eventLines(e snapshot.Event) []string {
	sign, s := "·", plain
	switch e.Level {
	case snapshot.Detail:
		s = faint
	case snapshot.Info:
		sign = "●"
	case snapshot.Warning:
		sign, s = "▲", yellow
	case snapshot.Error:
		sign, s = "×", red
	}
	when := e.At.Local().Format(time.TimeOnly)
	if m.width >= narrow {
		when += fitRight("+"+span(e.At.Sub(m.run.Started)), 9)
	}
	if m.run.Attempt > 1 {
		when += "  " + fit("#"+number(e.Attempt), len(number(m.run.Attempt))+1)
	}
	return wrapEach(" "+faint.on(when)+" "+s.on(sign)+" ", each(bareLines(e.Text), func(line string) string {
		return s.on(strings.TrimLeft(line, " ")) // plain output's indent would only cost room here
	}), m.width-1)
}
