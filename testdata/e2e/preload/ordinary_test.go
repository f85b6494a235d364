package preload

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/need"
)

func writePortrait(t *testing.T, h *harness.Harness) {
	t.Helper()
	text, err := os.ReadFile("portrait.py")
	require.NoError(t, err)
	h.Write("portrait.py", string(text))
}

func TestAForkedWorkerIsOrdinary(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		environment  string
		flags, words []string
	}{
		"script":        {"py312", nil, []string{"portrait.py", "--shard", "{rank}", "", "caf\xe9"}},
		"module":        {"py39", []string{"--cores", "1"}, []string{"-Bum", "portrait", "{rank}"}},
		"buffered":      {"py314", []string{"--env", "PYTHONUNBUFFERED="}, []string{"-X", "dev", "-W", "ignore", "portrait.py"}},
		"sitecustomize": {"py313t", []string{"--env", "PYTHONPATH=site"}, []string{"./portrait.py"}},
	} {
		t.Run(name, func(t *testing.T) {
			h, _ := start(t)
			writePortrait(t, h)
			h.Write("site/sitecustomize.py", "MARK = 'theirs'\n")
			h.Write("heavy.py", heavy+"import sys\nprint('hello from heavy', file=sys.stderr)\n")
			warm := asCold(t, h, "heavy", slices.Concat([]string{"-n", "2"}, c.flags, []string{need.Python(t, c.environment)}, c.words)...).Exits(0)
			for _, want := range []string{"[1] rank 1 b'1' b'1\\n'", "[1] proc True", "[1] marker 1", "[1] leader True parent __agent", "[1] child of 1", "[1] at exit"} {
				require.Contains(t, warm.Stdout, want)
			}
			requireImports(t, h, 1+2) // the spawned children start cold
		})
	}
}

func TestAForkedWorkerHasItsTerminal(t *testing.T) {
	h, python := start(t)
	writePortrait(t, h)
	portrait := func(name string, flags ...string) []string {
		h.OK(slices.Concat([]string{"run", "--detach", "--name", name, "-n", "2", "--env", "PYTHONUNBUFFERED="}, flags, []string{python, "portrait.py"})...)
		h.OK("wait", name)
		return workersLines(h.OK("logs", name).Stdout)
	}
	warm := portrait("warm", "--preload", "heavy")
	require.Equal(t, portrait("cold"), warm)
	require.Contains(t, warm, "[1] <stdout> True True False utf-8")
}

func TestAForkedWorkerEndsAsAnyOther(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		code    int
		program string
		says    string
	}{
		"exit":      {7, "import sys\nsys.exit(7)", "code 7"},
		"exception": {1, "def step():\n    1 / 0\nstep()", "train.py:2"},
		"syntax":    {1, "def (", "SyntaxError"},
		"interrupt": {130, "raise KeyboardInterrupt", "KeyboardInterrupt"},
	} {
		t.Run(name, func(t *testing.T) {
			h, python := start(t)
			h.Write("train.py", c.program)
			asCold(t, h, "heavy", python, "train.py").Exits(c.code).Says(c.says)
		})
	}
	t.Run("segmentation fault", func(t *testing.T) {
		h, python := start(t)
		h.Write("train.py", "import ctypes\nctypes.string_at(0)")
		result := h.Run("run", "--preload", "heavy", python, "train.py").Exits(139).Says("[0] Fatal Python error", "train.py:2")
		require.NotContains(t, result.Stderr, "sitecustomize")
	})
}

func TestAForkedWorkersStackIsItsOwn(t *testing.T) {
	h, python := start(t)
	h.Write("train.py", "import time\ndef load_batch():\n    print('loading'); time.sleep(600)\nload_batch()")
	run := h.Start("run", "--preload", "heavy", python, "train.py")
	run.AwaitOutput("loading")
	h.Eventually(func() error {
		if why := h.OK("why").Stdout; !strings.Contains(why, "train.py:3") || strings.Contains(why, "sitecustomize") {
			return fmt.Errorf("why says:\n%s", why)
		}
		return nil
	})
	require.Equal(t, snapshot.Running, h.AwaitRunning("").Workers[0].State)
	h.OK("stop")
	run.Wait().Exits(130)
}

func TestRolesThatDifferShareNoImports(t *testing.T) {
	h, python := start(t)
	h.Write("heavy.py", heavy+"import os\nCOLOUR = os.environ['COLOUR']\n")
	h.Write("train.py", "import heavy\nprint(heavy.COLOUR)")
	h.Write("job.toml", fmt.Sprintf(`preload = ["heavy"]
framework = "none"
[[role]]
name = "worker"
n = 2
command = [%[1]q, "train.py"]
env = {COLOUR = "red"}
[[role]]
name = "judge"
n = 2
command = [%[1]q, "train.py"]
env = {COLOUR = "blue"}
[[role]]
name = "other"
n = 1
command = ["echo", "no Python"]
`, python))
	require.Equal(t, []string{"[0] red", "[1] red", "[judge 0] blue", "[judge 1] blue", "[other 0] no Python"}, workersLines(h.OK("run", "-f", "job.toml").Stdout))
	requireImports(t, h, 2)
}
