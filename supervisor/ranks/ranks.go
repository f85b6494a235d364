// Package ranks writes sets of ranks the short way that every message uses.
package ranks

import (
	"slices"
	"strconv"
	"strings"
)

// Format writes ranks in order, with runs as ranges: "0-1,3".
func Format(ranks []int) string {
	sorted := slices.Compact(slices.Sorted(slices.Values(ranks)))
	var spans []string
	for first := 0; first < len(sorted); {
		last := first
		for last+1 < len(sorted) && sorted[last+1] == sorted[last]+1 {
			last++
		}
		span := strconv.Itoa(sorted[first])
		if last > first {
			span += "-" + strconv.Itoa(sorted[last])
		}
		spans = append(spans, span)
		first = last + 1
	}
	return strings.Join(spans, ",")
}
