package iterate

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// A Report says how far the group has come.
type Report struct {
	// Step counts the completed iterations, of Total, which is zero when unknown.
	Step, Total int
	Metrics     map[string]float64
}

// ToRanktop prints reports as the lines from which ranktop fills its table,
// such as "@ranktop step=12 total=100 loss=0.31".
func ToRanktop(w io.Writer) func(Report) {
	return func(r Report) {
		line := fmt.Appendf(nil, "@ranktop step=%d", r.Step)
		if r.Total > 0 {
			line = fmt.Appendf(line, " total=%d", r.Total)
		}
		for _, name := range slices.Sorted(maps.Keys(r.Metrics)) {
			line = fmt.Appendf(line, " %s=%g", fieldName(name), r.Metrics[name])
		}
		fmt.Fprintf(w, "%s\n", line)
	}
}

// fieldName keeps a metric's name from being read as other fields, or as one of the line's own.
func fieldName(metric string) string {
	if metric == "step" || metric == "total" || metric == "rows" {
		return metric + "_"
	}
	return strings.Map(func(r rune) rune {
		if r == '=' || unicode.IsSpace(r) {
			return '_'
		}
		return r
	}, metric)
}
