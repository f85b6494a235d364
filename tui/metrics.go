package tui

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// lossFirst orders the names of metrics, the most telling first.
func lossFirst(a, b string) int {
	lowerA, lowerB := strings.ToLower(a), strings.ToLower(b)
	return cmp.Or(cmp.Compare(kindOrder(lowerA), kindOrder(lowerB)), cmp.Compare(qualifierOrder(lowerA), qualifierOrder(lowerB)), cmp.Compare(a, b))
}

func kindOrder(name string) int {
	switch {
	case name == "loss":
		return 0
	case strings.Contains(name, "loss"):
		return 1
	case name == "lr" || name == "learning_rate" || name == "epoch":
		return 3
	}
	return 2
}

// qualifierOrder puts what training has just measured before records and held-out data.
func qualifierOrder(name string) int {
	parts := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) })
	has := func(starts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool {
			return part != "value" && slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(part, start) })
		})
	}
	switch {
	case has("best", "min", "max"):
		return 4
	case has("val", "test", "eval", "dev"):
		return 3
	case has("avg", "average", "mean"):
		return 2
	case has("train", "trn", "learn"):
		return 0
	}
	return 1
}
