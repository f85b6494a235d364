package ssh

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ranktop/ssh/hostlist"
)

// srunTransport starts a step that has all that the job has on one node. A gpus
// of 0 leaves the GPUs to Slurm.
func srunTransport(t Target, gpus int) transport {
	argv := []string{
		"srun", "--nodelist=" + t.Name, "--nodes=1", "--ntasks=1", "--job-name=ranktop",
		"--overlap", "--whole", "--mem=0", "--cpu-bind=none",
		"--unbuffered", "--mpi=none", "--export=ALL", "--quiet",
	}
	if gpus > 0 {
		argv = append(argv, "--gres=gpu:"+strconv.Itoa(gpus))
	}
	return transport{
		argv: append(argv, "sh"), env: slices.DeleteFunc(os.Environ(), shapesStep),
		check: "srun --overlap -N1 -n1 -w " + t.Name + " true",
	}
}

// shapesStep reports whether srun might take a variable for an option. Those that
// describe the job's tasks would shrink the agent's step or make it impossible,
// and others would label or redirect its output.
func shapesStep(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	findsJob := []string{"SLURM_JOB_ID", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTER_NAME", "SLURM_WORKING_CLUSTER", "SLURM_JWT"}
	return strings.HasPrefix(name, "SRUN_") || strings.HasPrefix(name, "SLURM_") && !slices.Contains(findsJob, name)
}

// askJobGPUs counts the job's GPUs on each node, unless it asked for them by the
// node. A step inherits the job's request: one by the job would fail on a single
// node, one by the task would give one task's share, and --exclusive alone, none.
func (d *Dialer) askJobGPUs() map[string]int {
	ctx, cancel := context.WithTimeout(d.closed, d.options.Timeout)
	defer cancel()
	// If this fails, so does srun, which says why.
	details, _ := exec.CommandContext(ctx, "scontrol", "--details", "show", "job", os.Getenv("SLURM_JOB_ID")).Output()
	if strings.Contains(string(details), "TresPerNode=") {
		return nil
	}
	return parseJobGPUs(string(details))
}

// parseJobGPUs reads lines such as "Nodes=n[1-2] CPU_IDs=0-5 Mem=600 GRES=gpu:a100:2(IDX:0-1)".
func parseJobGPUs(details string) map[string]int {
	nodeLine := regexp.MustCompile(`(?m)^\s*Nodes=(\S+) .*GRES(=\S*)`)
	gpuCount := regexp.MustCompile(`[=,]gpu(?::[^:(,]+)?:(\d+)\(`)
	gpus := map[string]int{}
	for _, line := range nodeLine.FindAllStringSubmatch(details, -1) {
		nodes, _ := hostlist.Read(hostlist.Source{List: line[1]}) // Slurm's ranges are pdsh's
		for _, kind := range gpuCount.FindAllStringSubmatch(line[2], -1) {
			count, _ := strconv.Atoi(kind[1])
			for _, node := range nodes.Hosts {
				gpus[node.Name] += count
			}
		}
	}
	return gpus
}
