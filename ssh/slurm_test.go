package ssh

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/ssh/hostlist"
	"ranktop/testdata/lab"
)

// inAllocation runs body as a subtest with the variables of a new allocation.
func inAllocation(t *testing.T, slurm *lab.Slurm, request string, body func(t *testing.T, d *testDialer)) {
	variables := slurm.Allocate(request)
	defer slurm.Cancel(variables["SLURM_JOB_ID"])
	t.Run(request, func(t *testing.T) {
		for name, value := range variables {
			t.Setenv(name, value)
		}
		body(t, newDialer(t, Options{Slurm: true}))
	})
}

func TestSrunCarriesAStream(t *testing.T) {
	lab.OnHead(t, 3, func(l *lab.Lab) {
		inAllocation(t, l.StartSlurm(), "-w lab[1-2] --ntasks-per-node=2", func(t *testing.T, d *testDialer) {
			t.Setenv("SLURM_LABELIO", "1")
			d.echoAll("", "lab1", "lab2")
			assert.Contains(t, d.fails(lab3, Ended, false), "srun said")

			stream, pid := d.start(lab1, "echo $$; exec sleep 600")
			stream.Kill()
			_, state := d.start(lab1, "kill "+pid+" && echo alive")
			assert.Equal(t, "alive", state, "the step outlives a killed srun, and the next one runs beside it")

			checkLastWords(t, l, d)
		})
	})
}

// slots describes the hosts of an allocation, with "+" if they take any number of workers.
func slots(t *testing.T, getenv func(string) string) string {
	list, err := hostlist.Read(hostlist.Source{Getenv: getenv})
	require.NoError(t, err)
	var text string
	for _, h := range list.Hosts {
		text += fmt.Sprintf("%s:%d ", h.Name, h.Slots)
	}
	if _, unlimited := hostlist.Capacity(list.Hosts, false); unlimited {
		text += "+"
	}
	return strings.TrimSpace(text)
}

func TestEachWayToAskSlurm(t *testing.T) {
	lab.OnHead(t, 2, func(l *lab.Lab) {
		slurm := l.StartSlurm()
		for _, c := range []struct{ request, slots, cpusAndGPUs string }{
			{"-N2", "lab1:1 lab2:1 +", "1"},
			{"-N2 --exclusive", "lab1:1 lab2:1 +", "8 0,1"},
			{"-N2 -n9", "lab1:8 lab2:1", "1"},
			{"-N2 --ntasks-per-node=2 -c3 --gpus-per-task=1", "lab1:2 lab2:2", "6 0,1"},
			{"-N2 --ntasks-per-node=2 --gpus=fake:4 --mem-per-cpu=200", "lab1:2 lab2:2", "2 0,1"},
			{"-N2 --ntasks-per-node=3 --gres=gpu:2 --mem=900", "lab1:3 lab2:3", "3 0,1"},
			{"-N2 --gpus-per-node=2 --cpus-per-gpu=2", "lab1:2 lab2:2", "4 0,1"},
			{"-N2 --gpus=4 --ntasks-per-gpu=1", "lab1:2 lab2:2", "2 0,1"},
		} {
			inAllocation(t, slurm, c.request, func(t *testing.T, d *testDialer) {
				assert.Equal(t, c.slots, slots(t, os.Getenv))
				_, got := d.start(lab2, "echo $SLURM_CPUS_ON_NODE $CUDA_VISIBLE_DEVICES")
				assert.Equal(t, c.cpusAndGPUs, got)
			})
		}

		job, output := slurm.Sbatch("-N2 --gres=gpu:2", "env")
		slurm.Wait(job)
		inBatch, err := os.ReadFile(output)
		require.NoError(t, err)
		assert.Equal(t, "lab1:2 lab2:2", slots(t, lookUpIn(inBatch)))

		inStep, err := slurm.Salloc("-N2 -n4", "srun", "-N1", "-n1", "env").Output()
		require.NoError(t, err)
		assert.Equal(t, "lab1:1 lab2:1 +", slots(t, lookUpIn(inStep)))
	})
}

// lookUpIn makes a Getenv of what env has printed.
func lookUpIn(env []byte) func(string) string {
	return func(name string) string {
		_, rest, _ := strings.Cut("\n"+string(env), "\n"+name+"=")
		value, _, _ := strings.Cut(rest, "\n")
		return value
	}
}

func FuzzParseJobGPUs(f *testing.F) {
	f.Add("Nodes=n[1- CPU_IDs=0 GRES=gpu:99999999999999999999(IDX:0)")
	f.Fuzz(func(t *testing.T, details string) {
		gpus := parseJobGPUs("  Nodes=known[1-2] CPU_IDs=0-5 Mem=600 GRES=gpu:a100:2(IDX:0-1),gpu:1(IDX:2)\n" + details)
		if !strings.Contains(details, "known") {
			require.Equal(t, []int{3, 3}, []int{gpus["known1"], gpus["known2"]})
		}
	})
}
