package hostlist

import (
	"errors"
	"fmt"
	"strings"
)

var (
	errTooMany = fmt.Errorf("too many hosts: the limit is %d", maxNames)
	errTooLong = fmt.Errorf("a host name is longer than %d bytes", maxNameBytes)
)

// splitOutsideBrackets cuts text at each separator that no bracket encloses.
func splitOutsideBrackets(text string, separator byte) []string {
	var parts []string
	start, inside := 0, false
	for i := range len(text) {
		switch text[i] {
		case '[', ']':
			inside = text[i] == '['
		case separator:
			if !inside {
				parts, start = append(parts, text[start:i]), i+1
			}
		}
	}
	return append(parts, text[start:])
}

// expandList expands comma-separated patterns.
func expandList(patterns string) ([]string, error) {
	var all []string
	for _, pattern := range splitOutsideBrackets(patterns, ',') {
		names, err := expand(strings.TrimSpace(pattern), maxNames-len(all))
		if err != nil {
			return nil, err
		}
		all = append(all, names...)
	}
	return all, nil
}

// expand turns "r[1-2]n[01,07]" into at most limit names, as pdsh does: order,
// padding and repeats are kept, and the last group varies fastest.
func expand(pattern string, limit int) ([]string, error) {
	groups, err := parsePattern(pattern, limit)
	if err != nil {
		return nil, err
	}
	names := []string{""}
	for _, g := range groups {
		var longer []string
		for _, name := range names {
			if g.spans == nil {
				longer = append(longer, name+g.prefix)
			}
			for _, s := range g.spans {
				for n := s.first; n <= s.last; n++ {
					longer = append(longer, fmt.Sprintf("%s%s%0*d", name, g.prefix, s.width, n))
				}
			}
		}
		names = longer
	}
	return names, nil
}

// A group is plain text and the bracket that follows it, if any.
type group struct {
	prefix string
	spans  []span
}

type span struct{ first, last, width int }

// parsePattern checks the whole pattern and its size before any name is made.
func parsePattern(pattern string, limit int) ([]group, error) {
	var groups []group
	names, length := 1, 0
	for rest, more := pattern, true; more; {
		var g group
		g.prefix, rest, more = strings.Cut(rest, "[")
		if strings.Contains(g.prefix, "]") {
			return nil, errors.New(`bad range: "]" has no "["`)
		}
		length += len(g.prefix)
		if more {
			body, after, closed := strings.Cut(rest, "]")
			if !closed {
				return nil, fmt.Errorf(`bad range %.40q: "]" is missing`, "["+body)
			}
			count, width := 0, 0
			for text := range strings.SplitSeq(body, ",") {
				s, err := parseSpan(strings.TrimSpace(text))
				if err != nil {
					return nil, fmt.Errorf("bad range %.40q: %w", "["+body+"]", err)
				}
				if count += s.last - s.first + 1; count > limit {
					return nil, errTooMany
				}
				g.spans, width = append(g.spans, s), max(width, s.width)
			}
			names, length, rest = names*count, length+width, after
		}
		switch {
		case names > limit:
			return nil, errTooMany
		case length > maxNameBytes:
			return nil, errTooLong
		}
		groups = append(groups, g)
	}
	return groups, nil
}

func parseSpan(text string) (span, error) {
	if strings.Contains(text, "/") {
		return span{}, errors.New("ClusterShell's steps are not supported; list the numbers, as in [1,3,5]")
	}
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstOK := number(from)
	last, lastOK := number(to)
	switch {
	case !firstOK || !lastOK:
		return span{}, errors.New("write numbers, as in [01-04,07]")
	case last < first:
		return span{}, errors.New("put the smaller number first")
	}
	return span{first, last, len(from)}, nil
}
