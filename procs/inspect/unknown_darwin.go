package inspect

import (
	"errors"
	"net/netip"
)

// What follows needs /proc or sock_diag, so on macOS it answers "unknown".

// Getenv knows no variable.
func Getenv(int, string) string { return "" }

// FindSocket returns errors.ErrUnsupported.
func FindSocket(_, _ netip.AddrPort) (Socket, error) { return Socket{}, errors.ErrUnsupported }

// Holds knows of no holder.
func Holds(int, Socket) bool { return false }

// PortOwner knows of no owner.
func PortOwner(int) (pid int, ok bool) { return 0, false }

// OOMKills knows of no kill.
func OOMKills() int { return 0 }

// LibraryWatch sees no library.
type LibraryWatch struct{}

// Look sees no library.
func (*LibraryWatch) Look(int) Libraries { return Libraries{} }

// Sampler lists each worker's processes and measures nothing.
type Sampler struct{}

// NewSampler returns a Sampler.
func NewSampler() *Sampler { return &Sampler{} }

// Usage fills in only Processes.
func (*Sampler) Usage(trees map[int][]int) map[int]Usage {
	usages := make(map[int]Usage, len(trees))
	for id, roots := range trees {
		usages[id] = Usage{Processes: Tree(roots...)}
	}
	return usages
}

// Observe sees no process.
func (*Sampler) Observe(trees map[int][]int) map[int]Observation {
	observations := make(map[int]Observation, len(trees))
	for id := range trees {
		observations[id] = Observation{Unchanged: true}
	}
	return observations
}
