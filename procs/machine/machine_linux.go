package machine

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func sysinfo() (info unix.Sysinfo_t) {
	_ = unix.Sysinfo(&info) // fails only on a bad pointer
	return info
}

// Load is the load average over a minute.
func Load() float64 { return float64(sysinfo().Loads[0]*100>>16) / 100 }

// Memory is the host's memory in bytes.
func Memory() int64 {
	info := sysinfo()
	return int64(info.Totalram) * int64(info.Unit)
}

// MemoryUsed is the memory that a new process could not have.
func MemoryUsed() int64 {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return 0
	}
	info, err := fs.Meminfo()
	if err != nil || info.MemTotalBytes == nil || info.MemAvailableBytes == nil {
		return 0
	}
	return int64(*info.MemTotalBytes - *info.MemAvailableBytes)
}

// Nodes lists the CPUs that this process may use by NUMA node, a core's threads side by side.
func Nodes() [][]int {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return nil
	}
	var cpus []int
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return group("/sys/devices/system/cpu", cpus)
}

func group(sysfs string, cpus []int) [][]int {
	byNode, core := map[int][]int{}, map[int]int{}
	for _, cpu := range cpus {
		dir := filepath.Join(sysfs, "cpu"+strconv.Itoa(cpu))
		node := 0
		if links, _ := filepath.Glob(dir + "/node[0-9]*"); len(links) > 0 {
			node, _ = strconv.Atoi(strings.TrimPrefix(filepath.Base(links[0]), "node"))
		}
		first := cpu
		siblings, _ := os.ReadFile(dir + "/topology/thread_siblings_list")
		_, _ = fmt.Sscanf(string(siblings), "%d", &first)
		byNode[node], core[cpu] = append(byNode[node], cpu), first
	}
	var nodes [][]int
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		slices.SortStableFunc(byNode[node], func(a, b int) int { return cmp.Compare(core[a], core[b]) })
		nodes = append(nodes, byNode[node])
	}
	return nodes
}

// Pinned calls fork on a thread that is confined to the CPUs, so that the child is from its first instruction.
func Pinned(cpus []int, fork func() error) error {
	if len(cpus) == 0 {
		return fork()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, pinned unix.CPUSet
	for _, cpu := range cpus {
		pinned.Set(cpu)
	}
	if err := cmp.Or(unix.SchedGetaffinity(0, &before), unix.SchedSetaffinity(0, &pinned)); err != nil {
		return fmt.Errorf("cannot pin it to cores %v: %v", cpus, err) //nolint:errorlint // not the program's errno
	}
	defer func() { _ = unix.SchedSetaffinity(0, &before) }()
	return fork()
}
