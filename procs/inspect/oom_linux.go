package inspect

import (
	"path"
	"slices"
	"strings"
)

// OOMKills counts the processes that the kernel has killed for want of memory
// in this process's memory cgroup, or else on the host. It is 0 if unknown.
func OOMKills() int {
	cgroups, _ := readProc("/proc/self/cgroup")
	for _, file := range oomCounters(string(cgroups)) {
		text, _ := readProc(file)
		if count := value(text, "oom_kill "); count != "" {
			return int(decimal(count))
		}
	}
	return 0
}

// oomCounters lists the files that may hold the count, the most exact first.
// Ancestors serve where a cgroup has no memory controller of its own, and where
// a container sees its own cgroup as the root.
func oomCounters(cgroups string) []string {
	var files []string
	for line := range strings.Lines(cgroups) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		var mount, name string
		switch {
		case len(fields) < 3:
			continue
		case fields[1] == "":
			mount, name = "/sys/fs/cgroup", "memory.events"
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			mount, name = "/sys/fs/cgroup/memory", "memory.oom_control"
		default:
			continue
		}
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			files = append(files, path.Join(mount, group, name))
			if group == "/" {
				break
			}
		}
	}
	return append(files, "/proc/vmstat")
}
