package hangs

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
)

func TestTheDemoHangs(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Run("demo", "--hang", "--on-hang", "stop", "--hang-timeout", "0").Exits(124).
		Says("hang  rank 2", "in loadNextBatch, show.go:", "wait for it in Reduce, descent.go:")
}

func TestAGoWorkerIsNamedWithItsLine(t *testing.T) {
	t.Parallel()
	worker := filepath.Join(t.TempDir(), "worker")
	output, err := exec.Command("go", "build", "-buildvcs=false", "-o", worker, "./testdata/goworker").CombinedOutput()
	require.NoError(t, err, "%s", output)
	source, err := os.ReadFile("testdata/goworker/main.go")
	require.NoError(t, err)

	for fault, kind := range map[string]snapshot.Kind{
		"deadlocks": snapshot.Hang, "sleeps": snapshot.Hang, "asks": snapshot.Input, "naps": snapshot.Stall, "ticks": snapshot.Stall,
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			h := harness.New(t)
			job := h.Start("run", "-n", "3", worker, fault)
			run := h.Await("", func(run *snapshot.Run) bool {
				v := run.Verdict
				return v != nil && v.Kind == kind && strings.Contains(v.Summary, "in meet, ") && strings.Contains(v.Summary, "in AllReduce, ")
			})
			culprit := culpritOf(t, run)
			require.Equal(t, 1, culprit.Rank)
			require.Contains(t, strings.Split(string(source), "\n")[culprit.Line-1], "// "+fault)
			if kind != snapshot.Stall {
				h.OK("stop")
				job.Wait().Exits(130)
				return
			}
			h.Touch("enough")
			require.NotContains(t, job.Wait().Exits(0).Stderr, "ranktop: hang")
		})
	}
}
