// Package inspect reads facts about processes from the kernel. It never stops
// a process, connects to it or loads code into it, unless a function says so.
package inspect

// Process names one process for good: a later one with the same pid has
// another Start.
type Process struct {
	PID   int
	Start uint64 // in the system's own unit; only for comparing
}

// Alive reports whether the process has yet to exit.
func (p Process) Alive() bool {
	now, ok := Find(p.PID)
	return ok && now == p
}

// Tree returns the living among the roots and their descendants, parents first.
func Tree(roots ...int) []Process {
	var tree []Process
	walk(roots, func(pid int) []int {
		if p, ok := Find(pid); ok {
			tree = append(tree, p)
		}
		return Children(pid)
	})
	return tree
}

// walk visits each of the roots, and of the pids that visits return, once.
func walk(roots []int, visit func(pid int) []int) {
	seen := make(map[int]bool, len(roots))
	queue := append([]int(nil), roots...)
	for i := 0; i < len(queue); i++ {
		if pid := queue[i]; pid > 0 && !seen[pid] {
			seen[pid] = true
			queue = append(queue, visit(pid)...)
		}
	}
}
