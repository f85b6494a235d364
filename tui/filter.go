package tui

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// matcher requires every word of a filter: a list of ranks, or else part of a worker's texts.
func (d *digest) matcher(filter string) func(*worker) bool {
	var tests []func(*worker) bool
	for word := range strings.FieldsSeq(strings.ToLower(filter)) {
		if spans, isList := rankSpans(word); isList {
			tests = append(tests, func(w *worker) bool {
				return slices.ContainsFunc(spans, func(s [2]int) bool { return s[0] <= w.Rank && w.Rank <= s[1] })
			})
			continue
		}
		tests = append(tests, func(w *worker) bool {
			texts := [...]string{w.Host, w.Role, string(w.State), d.status(w), w.Note, w.LastLine}
			return slices.ContainsFunc(texts[:], func(text string) bool { return strings.Contains(strings.ToLower(text), word) })
		})
	}
	return func(w *worker) bool {
		return !slices.ContainsFunc(tests, func(test func(*worker) bool) bool { return !test(w) })
	}
}

// rankSpans reads "0-3,7", and also the half-typed "0-3," and "4-".
func rankSpans(list string) (spans [][2]int, ok bool) {
	for part := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
		from, to, isRange := strings.Cut(part, "-")
		first, err := strconv.Atoi(from)
		last := first
		if isRange && to == "" {
			last = math.MaxInt
		} else if isRange && err == nil {
			last, err = strconv.Atoi(to)
		}
		if err != nil {
			return nil, false
		}
		spans = append(spans, [2]int{first, last})
	}
	return spans, true
}
