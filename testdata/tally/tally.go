package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// test is a test or subtest. Without a name it is its package.
type test struct{ Package, Test string }

// event is a line of `go test -json`.
type event struct {
	test
	Action, Output string
	Elapsed        float64
}

type tally struct {
	out io.Writer
	// running holds the output of those that have not ended.
	running         map[test]string
	passed, skipped int
	failed          []test
	skips           map[string][]test // by reason
}

func newTally(out io.Writer) *tally {
	return &tally{out: out, running: map[test]string{}, skips: map[string][]test{}}
}

func (t *tally) read(events io.Reader) {
	for lines := bufio.NewReader(events); ; {
		line, err := lines.ReadBytes('\n')
		if e := (event{}); json.Unmarshal(line, &e) == nil {
			t.count(e)
		} else {
			fmt.Fprintf(t.out, "%s", line)
		}
		if err != nil {
			return
		}
	}
}

func (t *tally) count(e event) {
	switch e.Action {
	case "build-output":
		fmt.Fprint(t.out, e.Output)
	case "output":
		if !strings.HasPrefix(e.Output, "=== ") {
			t.running[e.test] += e.Output
		}
	case "pass", "skip", "fail":
		if e.Test == "" {
			t.packageEnded(e)
		} else {
			t.testEnded(e)
		}
		delete(t.running, e.test)
	}
}

func (t *tally) testEnded(e event) {
	switch e.Action {
	case "pass":
		t.passed++
	case "skip":
		t.skipped++
		why := reason(t.running[e.test])
		t.skips[why] = append(t.skips[why], e.test)
	default:
		t.fail(e.test)
	}
}

func (t *tally) fail(failed test) {
	t.failed = append(t.failed, failed)
	fmt.Fprint(t.out, t.running[failed])
	delete(t.running, failed)
}

func (t *tally) packageEnded(e event) {
	switch e.Action {
	case "pass":
		fmt.Fprintf(t.out, "ok    %-40s %5.1fs\n", e.Package, e.Elapsed)
	case "fail":
		// After a panic or a timeout, tests are left that never ended.
		for unended := range t.running {
			if unended.Package == e.Package && unended.Test != "" {
				t.fail(unended)
			}
		}
		if slices.ContainsFunc(t.failed, func(failed test) bool { return failed.Package == e.Package }) {
			fmt.Fprint(t.out, t.running[e.test])
		} else {
			t.fail(e.test)
		}
	}
}

// logged matches a line of t.Log or t.Skip.
var logged = regexp.MustCompile(`(?m)^\s+\S+\.go:\d+: (.+)$`)

func reason(output string) string {
	if all := logged.FindAllStringSubmatch(output, -1); all != nil {
		return all[len(all)-1][1]
	}
	return "no reason given"
}

func (t *tally) summarise() {
	for _, why := range slices.Sorted(maps.Keys(t.skips)) {
		fmt.Fprintf(t.out, "\nSkipped: %s\n", why)
		suites := map[string]int{}
		for _, skipped := range t.skips[why] {
			suites[skipped.Package]++
		}
		for _, suite := range slices.Sorted(maps.Keys(suites)) {
			fmt.Fprintf(t.out, "  %3d in %s\n", suites[suite], suite)
		}
	}
	if len(t.failed) > 0 {
		fmt.Fprintln(t.out, "\nFailed:")
	}
	for _, failed := range t.failed {
		fmt.Fprintf(t.out, "  %s %s\n", failed.Package, cmp.Or(failed.Test, "(outside any test)"))
	}
	fmt.Fprintf(t.out, "\n%d passed, %d failed, %d skipped\n", t.passed, len(t.failed), t.skipped)
}
