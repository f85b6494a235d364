package roles

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/procs/ledger"
	"ranktop/testdata/need"
)

// oneModel checks that each of n ranks has printed the same hash.
func oneModel(t *testing.T, out string, n int) {
	t.Helper()
	hash := regexp.MustCompile(`model ([0-9a-f]+) rank`).FindStringSubmatch(out)
	require.NotNil(t, hash, out)
	for rank := range n {
		assert.Contains(t, out, fmt.Sprintf("[%d] model %s rank %[1]d of %[3]d\n", rank, hash[1], n))
	}
}

type recipe struct {
	environment string
	// job is the file of testdata/jobs that the recipe knows as name.
	name, job string
	// prints is what it must print, in place of one model on two ranks.
	prints string
}

var recipes = map[string]recipe{
	"PyTorch":                           {"ml", "train.py", "real/torch_ddp_worker.py", ""},
	"XGBoost":                           {"ml", "train.py", "real/xgb_worker.py", ""},
	"MPICH":                             {"", "solver.c", "real/mpi_allreduce.c", ""},
	"LightGBM":                          {"ml", "train.py", "real/lightgbm_worker.py", ""},
	"JAX":                               {"jax", "train.py", "real/jax_worker.py", ""},
	"TensorFlow":                        {"tf", "train.py", "real/tf_mirrored_worker.py", ""},
	"TensorFlow with parameter servers": {"tf", "train.py", "real/tf_ps_worker.py", `\[master\] counted 10 on /job:ps/`},
	"CatBoost":                          {"", "catboost", "standins/catboost", `\[master\] worker 1 at \S+ is rank 1`},
	"Parameter servers":                 {"", "train.py", "standins/pslite.py", `\[server 1\] sum 2`},
	"torchrun":                          {"ml", "train.py", "real/torch_ddp_worker.py", ""},
	"dmlc-submit":                       {"ml", "train.py", "real/xgb_worker.py", ""},
}

// acrossHosts changes a recipe as the manual says to.
var acrossHosts = strings.NewReplacer(
	"ranktop run", "ranktop run -H lab1,lab2",
	"--standalone --nproc_per_node=2", "-H lab1,lab2 --nnodes=2 --nproc_per_node=1",
	"--cluster local", "--cluster ssh -H lab1,lab2",
)

func TestTheManualsRecipes(t *testing.T) {
	t.Parallel()
	for _, heading := range regexp.MustCompile(`(?m)^### (.+)`).FindAllStringSubmatch(page(t, "frameworks.md"), -1) {
		r, known := recipes[heading[1]]
		require.True(t, known, "the recipe %q has no test", heading[1])
		t.Run(heading[1], func(t *testing.T) {
			everywhere(t, func(t *testing.T, s *site) {
				if r.environment != "" {
					s.activate(r.environment)
				} else if r.name == "solver.c" {
					need.Program(t, "mpicc.mpich")
				}
				s.copyIn(r.name, r.job)
				script := example(t, "frameworks.md", heading[1], "sh")
				if s.lab != nil {
					script = acrossHosts.Replace(script)
				}
				if out := s.shell(script).Exits(0).Stdout; r.prints == "" {
					oneModel(t, out, 2)
				} else {
					assert.Regexp(t, r.prints, out)
				}
				if s.lab != nil {
					assert.Equal(t, "lab2", s.Status("").Workers[1].Host)
				}
			})
		})
	}
}

// lightGBMSnippet trains with the manual's parameters, whose addresses are used as they come.
func lightGBMSnippet(t *testing.T) string {
	return `import os, lightgbm, numpy
x = numpy.random.RandomState(int(os.environ["RANK"])).normal(size=(200, 3))
params = {"num_threads": 1, "pre_partition": True}
` + example(t, "frameworks.md", "LightGBM", "python") + `lightgbm.train(params, lightgbm.Dataset(x, x[:, 0]), 2)`
}

func TestTheManualsLightGBMParameters(t *testing.T) {
	s := remote(t)
	s.activate("ml")
	out := s.run("--framework", "lightgbm", s.Write("train.py", lightGBMSnippet(t))).Exits(0).Stdout
	assert.Contains(t, out, "[1] [LightGBM] [Info] Local rank: 1, total number of machines: 2")
}

func TestAllOfLightGBMMovesWhenOnePortIsTaken(t *testing.T) {
	s := local(t)
	s.activate("ml")
	s.Write("train.py", lightGBMSnippet(t))
	run := s.start("-n", "2", "--framework", "lightgbm", s.Script("worker", "[ $RANK$RANKTOP_ATTEMPT != 01 ] || exec sleep 600\nawait taken; exec python train.py"))
	s.takePort(1)
	run.Wait().Exits(0).Says("starting all on other ports")
	assert.Equal(t, []int{2, 2}, attempts(s.Status("")))
}

func TestAJAXWorkerUsesAllItsGPUs(t *testing.T) {
	s := local(t)
	s.searchFirst(need.Testdata("bin"))
	s.Env = append(s.Env, "STUB_GPUS=4")
	s.Script("task", "echo ${CUDA_VISIBLE_DEVICES-all} ${JAX_LOCAL_DEVICE_IDS-by local rank}")
	for flags, want := range map[string][]string{
		"-n 1":                              {"[0] all 0,1,2,3"},
		"-n 2":                              {"[0] all by local rank", "[1] all by local rank"},
		"-n 2 --gpus 2":                     {"[0] 0,1 0,1", "[1] 2,3 0,1"},
		"-n 1 --env JAX_LOCAL_DEVICE_IDS=3": {"[0] all 3"},
	} {
		assert.Equal(t, want, sorted(s.run(strings.Fields(flags+" --framework jax ./task")...).Exits(0).Stdout), flags)
	}
}

func TestTheManualListsWhatAWorkerGets(t *testing.T) {
	s := local(t)
	s.shell("env -i PATH=/usr/bin RANKTOP_HOME=" + s.Home + " " + s.Binary + " run -n 2 env").Exits(0)
	var got, listed []string
	for name := range variablesIn(s.OK("logs", "--rank", "0").Stdout) {
		got = append(got, name)
	}
	general, _, _ := strings.Cut(section(t, "frameworks.md", "What a worker gets"), "Some frameworks")
	for _, cell := range regexp.MustCompile("(?m)^\\| (`[^|]+) \\|").FindAllStringSubmatch(general, -1) {
		listed = append(listed, strings.Split(strings.ReplaceAll(cell[1], "`", ""), ", ")...)
	}
	assert.ElementsMatch(t, append(listed, "PATH", "PWD", "RANKTOP_HOME", ledger.Marker), got)
}
