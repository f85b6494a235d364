package agent

import (
	"context"
	"slices"
	"time"

	"ranktop/procs/inspect"
	"ranktop/procs/inspect/gpu"
	"ranktop/procs/inspect/nccl"
)

const gpuInterval = 2 * time.Second

// watchGPUs has a goroutine of its own, since nvidia-smi can take seconds on a busy host.
func (a *agent) watchGPUs() {
	for pause := roundInterval / 2; ; {
		time.Sleep(pause)
		asked := time.Now()
		devices, _ := gpu.Query(context.Background()) // without an answer the columns go blank
		a.gpus.Store(&devices)
		a.countCollectives()
		pause = max(gpuInterval, 20*time.Since(asked))
	}
}

// countCollectives asks NCCL, on the tracker's host alone since one answer covers the job.
func (a *agent) countCollectives() {
	var counts map[int]int64
	if address := a.nccl.Load(); address != nil && a.lead.Load() != nil {
		ranks, _ := nccl.Counts(context.Background(), *address) // nothing listens until the first collective
		a.members.mu.Lock()
		size := len(a.members.refs)
		a.members.mu.Unlock()
		counts = worldCounts(ranks, size)
	}
	a.collectives.Store(&counts)
}

// worldCounts sums over the communicators that span the job, whose ranks are the job's.
func worldCounts(ranks []nccl.Rank, size int) map[int]int64 {
	members := map[string]int{}
	for _, rank := range ranks {
		if rank.Rank != nccl.Others && !rank.Missing {
			members[rank.Communicator]++
		}
	}
	counts := map[int]int64{}
	for _, rank := range ranks {
		if members[rank.Communicator] == size && rank.Rank != nccl.Others {
			counts[rank.Rank] += rank.Collectives
		}
	}
	return counts
}

// heldBy sums the memory that the processes hold on each device.
func heldBy(processes []inspect.Process, devices []gpu.Device) map[int]int64 {
	var held map[int]int64
	for _, device := range devices {
		for _, holder := range device.Processes {
			if slices.ContainsFunc(processes, func(p inspect.Process) bool { return p.PID == holder.PID }) {
				if held == nil {
					held = map[int]int64{}
				}
				held[device.Index] += max(holder.Memory, 0)
			}
		}
	}
	return held
}
