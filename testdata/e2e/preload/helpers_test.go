// Package preload tests --preload, mostly by comparing forked workers with those that start cold.
package preload

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/harness"
	"ranktop/testdata/need"
)

// heavy stands for a module that is slow to import. It notes each import in the file "imports".
const heavy = `open("imports", "a").write("x")` + "\n"

// start returns a harness whose folder has heavy.py, and an interpreter without any packages.
func start(t *testing.T) (h *harness.Harness, python string) {
	t.Helper()
	t.Parallel()
	python = need.Python(t, "py312")
	h = harness.New(t)
	h.Env = []string{"PYTHONDONTWRITEBYTECODE=1"}
	h.Write("heavy.py", heavy)
	return h, python
}

func requireImports(t *testing.T, h *harness.Harness, want int) {
	t.Helper()
	require.Len(t, h.Read("imports"), want, "the number of imports")
}

// workersLines returns what the workers have printed, rank by rank.
func workersLines(output string) []string {
	lines := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool { return !strings.HasPrefix(line, "[") })
	tag := func(line string) string { return line[:strings.IndexByte(line, ']')] }
	slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(tag(a), tag(b)) })
	return lines
}

// asCold runs a job cold and with modules preloaded, which must come to the same.
func asCold(t *testing.T, h *harness.Harness, modules string, args ...string) harness.Result {
	t.Helper()
	cold := h.Run(append([]string{"run"}, args...)...)
	h.Write("imports", "")
	warm := h.Run(append([]string{"run", "--preload", modules}, args...)...).Exits(cold.Code)
	require.Equal(t, workersLines(cold.Stdout), workersLines(warm.Stdout))
	require.Equal(t, workersLines(cold.Stderr), workersLines(warm.Stderr))
	return warm
}
