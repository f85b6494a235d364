package scrollback

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"ranktop/supervisor/logs"
	"ranktop/tui/screentext"
)

// SearchState is how a search stands.
type SearchState struct {
	Running bool
	Percent int // of the log, from its start, at which a running search reads
	Found   bool
	Match   Place // when Found
	Missed  bool  // there is no further match that way
}

// linesAboveMatch is the context that a page shows before a match.
const linesAboveMatch = 3

type search struct {
	text          string
	running       bool
	towards       direction
	from          Place // not itself a candidate
	edge          int
	continued     map[logs.Source]bool
	found, missed bool
	match         Place
}

func (s *search) state(total int) SearchState {
	state := SearchState{Running: s.running, Found: s.found, Match: s.match, Missed: s.missed}
	if s.running {
		state.Percent = 100 * s.edge / max(total, 1)
	}
	return state
}

// ignoresCase is true of a text without capitals, as in less -i and vim's smartcase.
func ignoresCase(text string) bool { return text == strings.ToLower(text) }

// Pattern finds within a line what a search for the text matches.
func Pattern(text string) *regexp.Regexp {
	pattern := regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD"))
	if ignoresCase(text) {
		pattern = "(?i)" + pattern
	}
	return regexp.MustCompile(pattern)
}

// matches agrees with Pattern, at many times its speed.
func (s *search) matches(line string) bool {
	if strings.Contains(line, "\x1b") {
		line = screentext.Bare(line)
	}
	if ignoresCase(s.text) {
		line = strings.ToLower(line)
	}
	return strings.Contains(line, s.text)
}

func (p *position) startSearch(text string, above bool) {
	s := &p.search
	if s.text != text {
		*s = search{text: text}
	}
	if text == "" {
		return
	}
	s.running, s.missed, s.towards, s.continued = true, false, newer, map[logs.Source]bool{}
	onPage := p.lines[indexAt(p.lines, p.top):]
	onPage = onPage[:min(len(onPage), p.view.Rows)]
	switch {
	case !p.held || len(onPage) == 0:
		s.from = Place{p.total - 1, math.MaxInt}
	case s.found && slices.ContainsFunc(onPage, func(l Line) bool { return l.Place == s.match }):
		s.from = s.match
	case above:
		s.from = onPage[len(onPage)-1].Place
		s.from.line++
	default:
		s.from = Place{p.top.chunk, p.top.line - 1}
	}
	if s.edge = max(s.from.chunk, 0); above {
		s.towards, s.edge = older, s.from.chunk+1
	}
}

func (p *position) searchBatch() error {
	s, limit := &p.search, 0
	if s.towards == newer {
		limit, s.continued = p.total, map[logs.Source]bool{}
	}
	if s.edge == limit {
		s.running, s.missed = false, true
		return nil
	}
	batch, edge, err := p.batch(s.edge, limit)
	if err != nil {
		return err
	}
	lines, err := p.reader.lines(batch, s.continued)
	if s.edge = edge; s.towards == older {
		slices.Reverse(lines)
	}
	for _, line := range lines {
		if line.Place.compare(s.from) == int(s.towards) && s.matches(line.Text) {
			s.found, s.match = true, line.Place
			p.jump(line.Place)
			p.shift = -linesAboveMatch
			break
		}
	}
	return err
}
