package launch

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"ranktop/procs/inspect/gpu"
	"ranktop/supervisor/job"
)

// Allot shares out one machine's cores, memory and GPUs among its posts. The
// notes say what was clamped, and who else holds a GPU.
func (l *Layout) Allot(machine int, posts []*Post) (notes []string, err error) {
	site := l.Sites[machine]
	for _, post := range posts {
		role := l.Plan.Cast[post.Role]
		if post.Memory = int64(role.Memory); site.Memory > 0 && post.Memory > site.Memory {
			post.Memory = site.Memory
			notes = append(notes, fmt.Sprintf("the %s role asks for %s of memory, clamped to the host's %s", role.Name, role.Memory, job.Size(site.Memory)))
		}
	}
	notes = append(slices.Compact(notes), l.allotCores(site.Nodes, posts)...)
	held, err := l.allotGPUs(machine, posts)
	return append(notes, held...), err
}

func (l *Layout) allotCores(nodes [][]int, posts []*Post) (notes []string) {
	posts = slices.DeleteFunc(slices.Clone(posts), func(p *Post) bool { return l.Plan.Cast[p.Role].Cores == 0 })
	if len(posts) == 0 {
		return nil
	}
	have := len(slices.Concat(nodes...))
	if have == 0 {
		return []string{"this host cannot pin workers to cores"}
	}
	wanted := make([]int, len(posts))
	for i, post := range posts {
		wanted[i] = l.Plan.Cast[post.Role].Cores
	}
	limit := fairLimit(wanted, have)
	if most := slices.Max(wanted); limit < most {
		notes = append(notes, fmt.Sprintf("%d cores a worker are clamped to %d, since the host has %d for %d workers", most, limit, have, len(posts)))
	}
	if len(posts) > have {
		notes = append(notes, fmt.Sprintf("%d workers have to share %d cores", len(posts), have))
	}
	var free [][]int
	for i, post := range posts {
		if len(slices.Concat(free...)) == 0 {
			free = slices.Clone(nodes)
		}
		post.Cores = takeCores(free, min(wanted[i], limit))
	}
	return notes
}

// fairLimit is the most cores that any worker may have for all to fit, and at least 1.
func fairLimit(wanted []int, have int) int {
	for limit := min(slices.Max(wanted), have); ; limit-- {
		sum := 0
		for _, n := range wanted {
			sum += min(n, limit)
		}
		if sum <= have || limit == 1 {
			return limit
		}
	}
}

// takeCores removes n cores from the first NUMA node that has them all, or else from several.
func takeCores(free [][]int, n int) (cores []int) {
	first := max(0, slices.IndexFunc(free, func(node []int) bool { return len(node) >= n }))
	for node := first; node < len(free) && len(cores) < n; node++ {
		taken := min(n-len(cores), len(free[node]))
		cores, free[node] = append(cores, free[node][:taken]...), free[node][taken:]
	}
	return cores
}

func (l *Layout) allotGPUs(machine int, posts []*Post) (notes []string, err error) {
	site, host := l.Sites[machine], l.Plan.Machines[machine]
	visible, visibleSet := "", site.VisibleGPUs != nil
	if visibleSet {
		visible = *site.VisibleGPUs
	}
	// Roles that ask alike share one list, which LOCAL_RANK indexes. A count keeps off what others were given.
	bySpec := map[string][]*Post{}
	for _, post := range posts {
		if role := l.Plan.Cast[post.Role]; role.GPUs != "" || l.Plan.Kind(post.Role) == 0 {
			bySpec[role.GPUs] = append(bySpec[role.GPUs], post)
		}
	}
	// So lists, which have no choice, come first.
	var lists, others []string
	for _, text := range slices.Backward(slices.Sorted(maps.Keys(bySpec))) {
		if spec, _ := gpu.ParseSpec(text); len(spec.Devices) > 0 {
			lists = append(lists, text)
		} else {
			others = append(others, text)
		}
	}
	inUse := map[int]bool{}
	for _, text := range append(lists, others...) {
		spec, _ := gpu.ParseSpec(text) // the plan has checked it
		excluded := host.ExcludedGPUs
		if spec.PerWorker > 0 {
			excluded = slices.AppendSeq(slices.Clone(excluded), maps.Keys(inUse))
		}
		shares, err := gpu.Assign(spec, site.GPUs, visible, visibleSet, host.GPUs, excluded, len(bySpec[text]))
		if err != nil {
			return nil, err
		}
		for i, post := range bySpec[text] {
			post.GPUs, post.gpuEnv = shares[i].Devices, shares[i].Env
			for _, index := range post.GPUs {
				inUse[index] = true
			}
		}
	}
	for _, device := range site.GPUs {
		if inUse[device.Index] && device.Held() {
			notes = append(notes, holders(device)...)
		}
	}
	return notes, nil
}

func holders(device gpu.Device) (notes []string) {
	size := func(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
	for _, holder := range device.Processes {
		user := ""
		if holder.User != "" {
			user = " of " + holder.User
		}
		notes = append(notes, fmt.Sprintf("GPU %d is in use: pid %d%s holds %s; choose others with --gpus", device.Index, holder.PID, user, size(holder.Memory)))
	}
	if len(notes) == 0 {
		notes = append(notes, fmt.Sprintf("GPU %d is in use: a process that this host hides holds %s; choose others with --gpus", device.Index, size(device.MemoryUsed)))
	}
	return notes
}
