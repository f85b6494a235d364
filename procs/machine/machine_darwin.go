package machine

import "golang.org/x/sys/unix"

// Load is not read on macOS.
func Load() float64 { return 0 }

// Memory is the host's memory in bytes.
func Memory() int64 {
	size, _ := unix.SysctlUint64("hw.memsize")
	return int64(size)
}

// MemoryUsed is not read on macOS.
func MemoryUsed() int64 { return 0 }

// Nodes is empty, since macOS cannot pin a process.
func Nodes() [][]int { return nil }

// Pinned only calls fork.
func Pinned(_ []int, fork func() error) error { return fork() }
