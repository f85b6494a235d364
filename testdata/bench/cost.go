package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"ranktop/procs/inspect"
)

// overhead returns a tool's own processes: all but the workers and sshd.
func (b *bench) overhead(workers []inspect.Process) []inspect.Process {
	return slices.DeleteFunc(b.spawned(), func(p inspect.Process) bool {
		return slices.Contains(workers, p) || strings.HasPrefix(inspect.Command(p.PID), "sshd")
	})
}

// memory is the processes' proportional set size, which counts a shared page once.
func memory(processes []inspect.Process) (bytes float64) {
	for _, p := range processes {
		if proc, err := procfs.NewProc(p.PID); err == nil {
			rollup, _ := proc.ProcSMapsRollup() // an ended process has none
			bytes += float64(rollup.Pss)
		}
	}
	return bytes
}

// busyTime sums the scheduler's account of each thread, as clock ticks are too coarse for 1%.
func busyTime(processes []inspect.Process) (total time.Duration) {
	for _, p := range processes {
		tasks, err := procfs.NewFS(fmt.Sprintf("/proc/%d/task", p.PID))
		if err != nil {
			continue
		}
		threads, _ := tasks.AllProcs() // an ended process has none
		for _, thread := range threads {
			stat, _ := thread.Schedstat()
			total += time.Duration(stat.RunningNanoseconds)
		}
	}
	return total
}

// coreShare is how much of one core the processes use over the next while.
func coreShare(processes []inspect.Process, while time.Duration) float64 {
	before := busyTime(processes)
	time.Sleep(while)
	return max(0, busyTime(processes)-before).Seconds() / while.Seconds()
}
