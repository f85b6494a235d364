package lastwords_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/harness"
	"ranktop/testdata/need"
)

func TestAMismatchedCollectiveOfRealGlooGetsItsLine(t *testing.T) {
	h := harness.New(t)
	// Only the rank that is sent more than it expects aborts.
	result := h.Run("run", "-n", "2", need.Python(t, "ml"), h.Write("train.py", `import resource, torch, torch.distributed as dist
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
dist.init_process_group("gloo")
if dist.get_rank() == 1:
    dist.all_reduce(torch.ones(1))
dist.all_reduce(torch.ones(17))
`)).Exits(134)
	verdict := h.Status("").Verdict
	require.Equal(t, []int{1, 5}, []int{verdict.Culprits[0].Rank, verdict.Culprits[0].Line}, "%s", result)
	require.Regexp(t, `its main thread was in <module>, train.py:5\nC\+\+ code threw gloo::EnforceNotMet: op.preamble.length`,
		strings.Join(verdict.Evidence, "\n"))
}
