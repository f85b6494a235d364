package tui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"ranktop/supervisor/snapshot"
)

func (m *model) explain() {
	if m.run.odd != nobody {
		m.choose(m.run.odd)
	}
	m.visit(explainView)
}

func writeExplanation(m *model) (string, []string) {
	run, s := m.run, &sheet{width: m.width}
	s.add("waiting", dotted(bare(run.Waiting), m.timeLeft(run.Deadline)))
	v := run.Verdict
	if v == nil {
		if run.odd != nobody {
			s.add("stands out", run.name(run.odd)+": "+bare(run.oddReason))
		}
		s.add("verdict", "None: ranktop finds no hang or failure now.")
		s.add("ranks", stateCounts(run.states))
		s.add("last failure", m.setbackLine())
		return bold.on("why"), s.lines
	}
	s.lines = append(s.lines, verdictLines(v, m.width)...)
	s.gap()
	const mostCulprits = 16
	culprits := each(v.Culprits[:min(len(v.Culprits), mostCulprits)], func(c snapshot.Culprit) string {
		place := bare(strings.TrimPrefix(c.File, run.Workdir+"/"))
		if c.Line > 0 {
			place += ":" + number(c.Line)
		}
		return dotted(bold.on(run.name(c.ID)), bare(c.Host), accent.on(place))
	})
	if more := len(v.Culprits) - len(culprits); more > 0 {
		culprits = append(culprits, "and "+number(more)+" more")
	}
	s.add("to blame", culprits...)
	if !v.At.IsZero() {
		s.add("found", v.At.Local().Format("15:04:05")+", "+span(m.clock().Sub(v.At))+" ago")
	}
	s.add("evidence", each(v.Evidence, bare)...)
	s.add("log", bare(v.Log))
	s.section("last lines", slices.Concat(each(v.LastLines, func(line string) []string {
		return hang("  ", strings.Split(ansi.Hardwrap(coloured(line), max(m.width-2, 1), true), "\n"))
	})...))
	if run.stuck() {
		s.section("stacks", m.stackLines())
	}
	return bold.on("why"), s.lines
}

// verdictLines gives each sentence of the summary its own line, unless the whole fits in one.
func verdictLines(v *snapshot.Verdict, width int) []string {
	lead, summary := badge(string(v.Kind), verdictStyle(v.Kind)), withPlaces(bare(v.Summary))
	if width < narrow || widthOf(lead+summary) < width {
		return wrap("", lead+summary, width)
	}
	return wrapEach(lead, each(v.Sentences(), func(sentence string) string { return withPlaces(bare(strings.TrimRight(sentence, " "))) }), width-1)
}
