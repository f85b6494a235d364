package hostlist

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func readSlurm(getenv func(string) string) (List, error) {
	nodes := getenv("SLURM_JOB_NODELIST")
	if nodes == "" {
		return List{}, nil
	}
	names, err := expandList(nodes)
	for _, name := range names {
		err = cmp.Or(err, checkName(name))
	}
	if err != nil {
		return List{}, fmt.Errorf("SLURM_JOB_NODELIST=%.80q: %w", nodes, err)
	}
	list := List{Slurm: true}
	slots := slices.Repeat([]int{1}, len(names))
	if tasks := requestedTasks(getenv); tasks != "" {
		if slots, err = parseTasks(tasks, len(names)); err != nil {
			return List{}, fmt.Errorf("SLURM_TASKS_PER_NODE=%.80q does not fit SLURM_JOB_NODELIST=%.80q: %w", tasks, nodes, err)
		}
	} else if gpus := gpusPerNode(getenv); gpus > 1 {
		slots = slices.Repeat([]int{gpus}, len(names))
		list.Notes = []string{fmt.Sprintf("the allocation asks for no tasks, so each node has %d slots, one per GPU", gpus)}
	}
	// One task per node is how people ask for nodes on which a launcher starts
	// as many workers as it is told to, so it sets no limit.
	counted := slices.Max(slots) > 1
	for i, name := range names {
		if slots[i] > 0 {
			list.Hosts = append(list.Hosts, Host{Name: name, Slots: slots[i], Counted: counted})
		}
	}
	if list.Hosts == nil {
		return List{}, fmt.Errorf("the Slurm allocation has no task on any of %.80q", nodes)
	}
	return list, nil
}

// requestedTasks returns SLURM_TASKS_PER_NODE if it says what the user asked of
// the whole allocation. With no request Slurm fills it with the count of CPUs,
// and inside a step on fewer nodes it describes that step.
func requestedTasks(getenv func(string) string) string {
	asked := cmp.Or(getenv("SLURM_NTASKS"), getenv("SLURM_NTASKS_PER_NODE"), getenv("SLURM_NTASKS_PER_GPU")) != ""
	step := getenv("SLURM_STEP_NODELIST")
	if !asked && getenv("SLURM_JOB_CPUS_PER_NODE") != "" || step != "" && step != getenv("SLURM_JOB_NODELIST") {
		return ""
	}
	return getenv("SLURM_TASKS_PER_NODE")
}

// gpusPerNode returns the GPUs that each node is known to have, or 0.
func gpusPerNode(getenv func(string) string) int {
	request := getenv("SLURM_GPUS_PER_NODE") // "4", or "a100:2,v100:2"
	if request == "" && getenv("SLURM_GPUS") == "" {
		// --gres is per node too, while --gpus may be spread unevenly.
		request = getenv("SLURM_GPUS_ON_NODE")
	}
	total := 0
	for kind := range strings.SplitSeq(request, ",") {
		n, _ := number(kind[strings.LastIndexByte(kind, ':')+1:])
		total += n
	}
	return min(total, maxCount)
}

// parseTasks reads "2(x3),1" as 2, 2, 2, 1.
func parseTasks(text string, nodes int) ([]int, error) {
	var counts []int
	for run := range strings.SplitSeq(text, ",") {
		tasks, repeat, repeated := strings.Cut(strings.TrimSuffix(run, ")"), "(x")
		if !repeated {
			repeat = "1"
		}
		count, countOK := number(tasks)
		times, timesOK := number(repeat)
		switch {
		case !countOK || !timesOK || count > maxCount:
			return nil, fmt.Errorf("%.20q is not a count", run)
		case len(counts)+times > nodes:
			return nil, fmt.Errorf("it has more counts than the %d nodes", nodes)
		}
		counts = append(counts, slices.Repeat([]int{count}, times)...)
	}
	if len(counts) < nodes {
		return nil, fmt.Errorf("it has %d counts for %d nodes", len(counts), nodes)
	}
	return counts, nil
}
