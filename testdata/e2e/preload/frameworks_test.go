package preload

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

func TestTheModelIsThatOfAColdStart(t *testing.T) {
	t.Parallel()
	for module, job := range map[string]string{"torch": "torch_ddp_worker.py", "xgboost": "xgb_worker.py"} {
		t.Run(module, func(t *testing.T) {
			h, _ := start(t)
			model := func(flags ...string) []string {
				args := append(append([]string{"run", "-n", "2", "--env", "STEPS=3"}, flags...), need.Python(t, "ml"), need.Testdata("jobs", "real", job))
				return regexp.MustCompile(`model \w+`).FindAllString(h.OK(args...).Stdout, -1)
			}
			warm := model("--preload", module)
			require.Len(t, warm, 2)
			require.Equal(t, model(), warm)
		})
	}
}

const draw = `import random, sys, numpy
torch = sys.modules.get("torch")
print(random.random(), numpy.random.rand(), torch.rand(1, dtype=torch.float64).item() if torch else "")
`

func TestEachWorkerDrawsItsOwnNumbers(t *testing.T) {
	h, _ := start(t)
	// With two threads OpenBLAS has a pool, which a fork must neither trip over nor lose.
	h.Write("draw.py", draw+`assert "torch._dynamo" in sys.modules
assert torch.get_num_threads() == 2
assert (numpy.ones((300, 300)) @ numpy.ones((300, 300))).sum() == (torch.ones(300, 300) @ torch.ones(300, 300)).sum()`)
	lines := workersLines(h.OK("run", "-n", "2", "--env", "OMP_NUM_THREADS=2", "--preload", "torch,numpy.random", need.Python(t, "ml"), "draw.py").Stdout)
	first, second := strings.Fields(lines[0]), strings.Fields(lines[1])
	require.Len(t, first, 4)
	for i := range first {
		require.NotEqual(t, first[i], second[i])
	}
}

func TestASeedThatAnImportChoseIsKept(t *testing.T) {
	h, _ := start(t)
	h.Write("seeds.py", "import random, numpy, torch\nrandom.seed(1)\nnumpy.random.seed(2)\ntorch.manual_seed(3)")
	h.Write("draw.py", "import seeds\n"+draw)
	require.Contains(t, asCold(t, h, "seeds", need.Python(t, "ml"), "draw.py").Stdout, "[0] 0.134364244")
}
