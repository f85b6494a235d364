package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

type row struct {
	title   string
	unit    unit
	targets []target
}

// unit writes a value, which is in seconds, bytes, a share of 1 or a count.
type unit func(float64) string

func seconds(v float64) string {
	if v < 1 {
		return figure(v*1e3) + " ms"
	}
	return figure(v) + " s"
}

func size(v float64) string {
	if v < 1<<20 {
		return figure(v/(1<<10)) + " KiB"
	}
	return figure(v/(1<<20)) + " MiB"
}

func share(v float64) string { return fmt.Sprintf("%.2f%%", 100*v) }

func perSecond(v float64) string { return figure(v) + "/s" }

func count(v float64) string { return humanize.Comma(int64(math.Round(v))) }

// figure keeps three digits, or all that come before the point.
func figure(v float64) string {
	if v >= 99.95 {
		return count(v)
	}
	return fmt.Sprintf("%.3g", v)
}

// samples are a row's values by tool, in the order of the rounds.
type samples map[tool][]float64

// median is NaN for a tool that has no value.
func (s samples) median(t tool) float64 {
	sorted := slices.Sorted(slices.Values(s[t]))
	if len(sorted) == 0 {
		return math.NaN()
	}
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

type table struct {
	title string
	lines []line
}

type line struct {
	work, target, result string
	cells                map[tool]string
}

// add makes an experiment's rows, and notes their samples in measured for later targets.
func (t *table) add(e experiment, outcomes map[tool]*outcome, measured map[string]samples) {
	for i, r := range e.rows {
		values, cells := samples{}, map[tool]string{}
		for tool, o := range outcomes {
			for _, round := range o.rounds {
				if !math.IsNaN(round[i]) {
					values[tool] = append(values[tool], round[i])
				}
			}
			cells[tool] = o.cell(values.median(tool), r.unit)
		}
		measured[r.title] = values
		var wanted, found []string
		for _, target := range r.targets {
			wanted, found = append(wanted, target.text), append(found, target.judge(values, measured).String())
		}
		t.lines = append(t.lines, line{r.title, strings.Join(wanted, "; "), strings.Join(found, "; "), cells})
	}
}

func (o *outcome) cell(median float64, write unit) string {
	trouble := "failed"
	if o.hangs > 0 {
		trouble = "hung"
	}
	switch failures := o.tries - len(o.rounds); {
	case len(o.rounds) == 0:
		return trouble
	case math.IsNaN(median):
		return ""
	case failures > 0:
		return fmt.Sprintf("%s (%d of %d %s)", write(median), failures, o.tries, trouble)
	}
	return write(median)
}

func (t table) String() string {
	columns := slices.DeleteFunc(slices.Clone(allTools), func(tool tool) bool {
		return !slices.ContainsFunc(t.lines, func(l line) bool { return l.cells[tool] != "" })
	})
	var text strings.Builder
	write := func(l line, cell func(tool) string) {
		fmt.Fprintf(&text, "| %s |", l.work)
		for _, tool := range columns {
			fmt.Fprintf(&text, " %s |", cell(tool))
		}
		fmt.Fprintf(&text, " %s | %s |\n", l.target, l.result)
	}
	fmt.Fprintf(&text, "### %s\n\n", t.title)
	write(line{work: "work", target: "target", result: "result"}, func(t tool) string { return string(t) })
	write(line{work: "---", target: "---", result: "---"}, func(tool) string { return "---:" })
	for _, l := range t.lines {
		write(l, func(t tool) string { return l.cells[t] })
	}
	return text.String()
}
