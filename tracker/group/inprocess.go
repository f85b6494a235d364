package group

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
)

// InProcess describes a group of goroutines, for unit tests. It needs no
// tracker and no sockets, and its collectives give the same bits as those of a
// real group. It has neither recovery nor ramp-up.
type InProcess struct {
	Workers int
	Master  bool
}

// Run calls member once for each rank, concurrently, and waits for all. It
// returns their errors, less those of members that only lost a failed peer.
func (p InProcess) Run(ctx context.Context, member func(context.Context, *Group) error) error {
	if p.Workers < 1 {
		return fmt.Errorf("a group needs at least one worker, not %d", p.Workers)
	}
	size := p.Workers
	if p.Master {
		size++
	}
	errs := make([]error, size)
	var running sync.WaitGroup
	for rank, t := range pipedTrees(size) {
		running.Go(func() {
			g := &Group{rendezvous: piped{t}, size: size, workers: p.Workers}
			defer g.Close()
			if errs[rank] = g.Rejoin(ctx); errs[rank] == nil {
				errs[rank] = member(ctx, g)
			}
		})
	}
	running.Wait()

	var causes, victims []error
	for rank, err := range errs {
		if errors.Is(err, ErrPeerLost) {
			victims = append(victims, fmt.Errorf("rank %d: %w", rank, err))
		} else if err != nil {
			causes = append(causes, fmt.Errorf("rank %d: %w", rank, err))
		}
	}
	if len(causes) == 0 {
		causes = victims
	}
	return errors.Join(causes...)
}

// pipedTrees links the ranks as a binary heap.
func pipedTrees(size int) []*tree {
	conns := make([]map[int]net.Conn, size)
	parents := make([]int, size)
	conns[0], parents[0] = map[int]net.Conn{}, noParent
	for rank := 1; rank < size; rank++ {
		parent := (rank - 1) / 2
		up, down := net.Pipe()
		conns[rank], parents[rank] = map[int]net.Conn{parent: up}, parent
		conns[parent][rank] = down
	}
	trees := make([]*tree, size)
	for rank := range trees {
		trees[rank] = newTree(rank, parents[rank], conns[rank])
	}
	return trees
}

// piped is the rendezvous of a member whose only tree was made in advance.
type piped struct{ tree *tree }

func (p piped) connect(context.Context) (*tree, error) { return p.tree, p.tree.err }
func (piped) admit(context.Context) (int, error)       { return 0, errors.ErrUnsupported }
func (piped) finish(context.Context) error             { return nil }
func (piped) close()                                   {}
