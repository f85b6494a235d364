package tui

import (
	"fmt"

	"ranktop/supervisor/snapshot"
)

// gpuUse is the mean, in percent.
func gpuUse(gpus []snapshot.GPU) int {
	sum := 0
	for _, gpu := range gpus {
		sum += gpu.Utilization
	}
	return sum / max(len(gpus), 1)
}

func gpuCell(w *worker) string {
	if len(w.GPUs) == 0 {
		return ""
	}
	return number(gpuUse(w.GPUs)) + "%"
}

func gpuMemory(w *worker) (sum int64) {
	for _, gpu := range w.GPUs {
		sum += gpu.MemoryUsed
	}
	return sum
}

func gpuLine(gpu snapshot.GPU) string {
	return fmt.Sprintf("%s %s %3d%%  %s", bold.on(number(gpu.Index)), bar(float64(gpu.Utilization)/100, progressWidth, green), gpu.Utilization,
		dotted(usedOf(gpu.MemoryUsed, gpu.MemoryTotal), faint.on(bare(gpu.Name))))
}
