package roles

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

func TestWorkersGetWhatTorchrunGivesThem(t *testing.T) {
	s := local(t)
	s.activate("ml")
	s.Write("pkg/show.py", `import os, sys
with open(f"{os.environ['LAUNCHER']}-{os.environ['RANK']}", "w") as out:
    for name, value in {**os.environ, "arguments": sys.argv[1:], "python": sys.prefix}.items():
        print(f"{name}={value!r}", file=out)
`)
	const line = `--nproc_per=2 --rdzv-backend c10d --rdzv_endpoint localhost:0 --rdzv-id job-17 --role Trainer -m pkg.show --nnodes 9 '${local_rank}' 'a b'`
	s.shell("unset OMP_NUM_THREADS; export PET_MAX_RESTARTS=3 PET_NPROC_PER_NODE=5\n" +
		"LAUNCHER=theirs torchrun --local-addr 127.0.0.1 " + line + "\nLAUNCHER=ours ranktop torchrun " + line).Exits(0)
	for rank := range 2 {
		theirs, ours := variablesIn(s.Read(fmt.Sprint("theirs-", rank))), variablesIn(s.Read(fmt.Sprint("ours-", rank)))
		require.Equal(t, fmt.Sprintf("['--nnodes', '9', '%d', 'a b']", rank), theirs["arguments"])
		for _, name := range []string{"LAUNCHER", "MASTER_PORT", "TORCHELASTIC_ERROR_FILE"} {
			require.Contains(t, ours, name)
			ours[name] = theirs[name]
		}
		delete(theirs, "TORCHELASTIC_SIGNALS_TO_HANDLE") // torchrun's note to itself
		maps.DeleteFunc(ours, func(name, _ string) bool { return theirs[name] == "" })
		assert.Equal(t, theirs, ours)
	}
}

func TestEveryFlagOfTorchrunIsKnown(t *testing.T) {
	s := local(t)
	out, err := exec.Command(need.Python(t, "ml"), "-c", `from torch.distributed.run import get_args_parser
for action in get_args_parser()._actions:
    for name in action.option_strings:
        print(name, "" if action.nargs == 0 else "1")`).Output()
	require.NoError(t, err)
	require.Greater(t, len(lines(string(out))), 50)
	manual := section(t, "frameworks.md", "torchrun")
	for _, flag := range lines(string(out)) {
		words := strings.Fields(flag)
		// A flag that is unknown, or takes the wrong number of words, would keep --help from being reached.
		result := s.OK(append(append([]string{"torchrun"}, words...), "--help")...)
		assert.Contains(t, result.Stdout, "Usage:", flag)
		if name := words[0]; len(name) > 2 && !strings.Contains(name, "_") && name != "--help" && name != "--module" {
			assert.Contains(t, manual, "`"+name)
		}
	}
}

const printPlace = `echo $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK/$GROUP_WORLD_SIZE $(hostname) $MASTER_ADDR:$MASTER_PORT`

var twoByTwo = []string{
	"[0] 0/4 0/2 0/2 lab1 10.77.0.1:29511", "[1] 1/4 1/2 0/2 lab1 10.77.0.1:29511",
	"[2] 2/4 0/2 1/2 lab2 10.77.0.1:29511", "[3] 3/4 1/2 1/2 lab2 10.77.0.1:29511",
}

func TestATorchrunLineForTwoNodesIsStartedOnceAndRestartsOnItsPort(t *testing.T) {
	s := remote(t)
	s.Script("task", "[ $TORCHELASTIC_RESTART_COUNT = 1 ] && "+printPlace)
	out := s.shell("ranktop torchrun -H lab1,lab2 --nnodes=2 --nproc_per_node=2 --node_rank=0 --master_addr=lab1 --master_port=29511 " +
		"--max_restarts 1 --name pasted --log-dir 'my logs' --no-python ./task").Exits(0).Stdout
	assert.Equal(t, twoByTwo, sorted(out))
	link, err := os.Readlink(s.Path("my logs", "pasted"))
	require.NoError(t, err)
	assert.DirExists(t, filepath.Join(link, "logs"))
}

func TestPastedLinesInsideSlurm(t *testing.T) {
	s := remote(t)
	s.Wrap = s.lab.StartSlurm().Command
	s.Script("task", printPlace)
	s.copyIn("train.py", "standins/pslite.py")
	const line = "ranktop torchrun --nnodes 2 --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint lab1:29511 --no-python ./task"
	s.Script("static", "exec ranktop torchrun --nnodes $SLURM_NNODES --node-rank $SLURM_PROCID --nproc-per-node 2 --master-addr lab1 --master-port 29511 --no-python ./task")
	allocated := func(command string) string {
		return s.shell("salloc --quiet -N2 --ntasks-per-node=1 " + command).Exits(0).Stdout
	}
	assert.Equal(t, twoByTwo, sorted(allocated(line)))
	assert.Equal(t, twoByTwo, sorted(allocated("srun "+line)))
	s.shell("sbatch -N2 --ntasks-per-node=1 --error=err --output=out --wrap '" + line + "; touch ended'").Exits(0)
	s.AwaitFile("ended")
	assert.Equal(t, twoByTwo, sorted(s.Read("out")), s.Read("err"))
	assert.Equal(t, twoByTwo, sorted(allocated("srun ./static")))
	assert.Equal(t, []string{"[0] lab1", "[0] lab2"}, sorted(allocated("srun ranktop torchrun --standalone --no-python hostname")))

	assert.Contains(t, allocated("ranktop dmlc-submit --cluster slurm --num-workers 3 --num-servers 2 --jobname sums train.py"), "[server 1] sum 3")
	assert.Equal(t, []string{"lab1", "lab1", "lab2", "lab1", "lab2", "lab1"}, hosts(s.Status("sums")))
}

func TestDMLCSubmitReadsItsHostFileAndItsCommandAsBashDoes(t *testing.T) {
	s := remote(t)
	s.Write("hosts", "lab1:22\nlab2 slots=1\n")
	s.Env = append(s.Env, "AWS_SECRET_ACCESS_KEY=opensesame", "DMLC_SUBMIT_CLUSTER=ssh")
	out := s.OK("dmlc-submit", "--host-file", "hosts", "--num-workers", "3", "--env", "A=b", "echo", "$DMLC_JOB_CLUSTER", "$A", "${AWS_SECRET_ACCESS_KEY:0:4}").Stdout
	assert.Equal(t, []string{"[0] ssh b open", "[1] ssh b open", "[2] ssh b open"}, sorted(out))
	assert.ElementsMatch(t, []string{"lab1", "lab1", "lab2"}, hosts(s.Status("")))
}

func TestDMLCSubmitRetriesOneWorker(t *testing.T) {
	s := local(t)
	s.Env = append(s.Env, "PATH=/usr/bin")
	s.Script("task", "[ $DMLC_NUM_ATTEMPT = $DMLC_TASK_ID ]")
	s.OK("dmlc-submit", "--cluster", "local", "--num-workers", "3", "--local-num-attempt", "2", "task")
	assert.Equal(t, []int{1, 2, 3}, attempts(s.Status("")))
}
