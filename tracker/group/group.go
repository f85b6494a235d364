// Package group gives Go workers named, typed collectives: [Broadcast],
// [Reduce] and [AllReduce]. Members find each other through a classic Rabit
// tracker and talk along the links of its tree.
//
// Every member calls the same collectives in the same order, from one
// goroutine at a time. Values travel as encoding/gob does, so only exported
// fields arrive.
package group

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

var (
	// ErrPeerLost reports that a member died or left during a collective.
	ErrPeerLost = errors.New("connection closed by peer")
	// ErrMismatch reports that two members called different collectives.
	ErrMismatch = errors.New("ranks disagree on the next collective")
	// ErrGrown reports that latecomers were admitted; see [Group.Admit].
	ErrGrown = errors.New("the group has grown")
	// ErrFinished tells a restarted or late member that the others have
	// completed the work without it.
	ErrFinished = errors.New("the group has already finished")

	errClosed = errors.New("the group is closed")
)

// A rendezvous brings members together.
type rendezvous interface {
	// connect returns fresh links to this member's neighbours.
	connect(ctx context.Context) (*tree, error)
	// admit lets waiting latecomers in and returns the new number of members.
	admit(ctx context.Context) (int, error)
	// finish records that the work is complete.
	finish(ctx context.Context) error
	close()
}

// A Group is one member's view of the workers and, if there is one, their master.
type Group struct {
	rendezvous rendezvous
	tree       *tree
	recovers   bool
	rank       int
	size       int
	workers    int
	members    []int
}

// Join returns once all members have joined, or with ramp-up, once enough have.
// The context bounds only the wait.
func Join(ctx context.Context, config Config) (*Group, error) {
	mesh, err := newMesh(config)
	if err != nil {
		return nil, err
	}
	g := &Group{rendezvous: mesh, recovers: config.Recover}
	if err := g.Rejoin(ctx); err != nil {
		mesh.close()
		return nil, err
	}
	g.size = mesh.size
	g.workers = config.workersOf(g.size)
	return g, nil
}

// Rank is this member's number. Workers come first, then the master.
func (g *Group) Rank() int { return g.rank }

// Size counts the workers and the master, whether present yet or not.
func (g *Group) Size() int { return g.size }

// Workers counts the workers, whether present yet or not.
func (g *Group) Workers() int { return g.workers }

// IsMaster reports whether this member is the master, which holds no share of the work.
func (g *Group) IsMaster() bool { return g.rank >= g.workers }

// Leader is the rank of the master, or 0 in a group without one.
func (g *Group) Leader() int { return leaderOf(g.workers, g.size) }

func leaderOf(workers, size int) int {
	if size > workers {
		return workers
	}
	return 0
}

// Members lists the ranks that are present, in order: all, except during ramp-up.
func (g *Group) Members() []int { return slices.Clone(g.members) }

// CanRejoin reports whether [Group.Rejoin] is the answer to a collective's error.
func (g *Group) CanRejoin(err error) bool {
	return errors.Is(err, ErrGrown) || g.recovers && errors.Is(err, ErrPeerLost)
}

// Rejoin waits until the group is whole again. A failed collective may have
// completed on some members and not on others, and a restarted member is just
// returning from [Join], so all must next agree on where to resume.
func (g *Group) Rejoin(ctx context.Context) error {
	if g.tree != nil {
		_ = g.tree.abandon(lost(g.rank))
	}
	for {
		tree, err := g.rendezvous.connect(ctx)
		if err != nil {
			return err
		}
		g.tree, g.rank = tree, tree.rank
		// Links come up one by one; only an answer from everybody proves the tree whole.
		members, err := AllReduce(ctx, g, "roll call", []int{g.rank}, func(a, b []int) []int { return append(a, b...) })
		if err == nil {
			g.members = members
		}
		if !g.CanRejoin(err) {
			return err
		}
	}
}

// Admit lets in the workers that have arrived since a ramp-up began. Only the
// leader's call has an effect. When there are any, Admit and the other members'
// next collective return [ErrGrown].
func (g *Group) Admit(ctx context.Context) error {
	if g.rank != g.Leader() || len(g.members) == g.size {
		return nil
	}
	admitted, err := g.rendezvous.admit(ctx)
	if err != nil || admitted == len(g.members) {
		return err
	}
	return g.tree.abandon(&fault{Kind: faultGrown})
}

// Finish waits until every member has called it, then records that the work is
// complete, so that a member which is restarted from now on gets [ErrFinished].
func (g *Group) Finish(ctx context.Context) error {
	if _, err := AllReduce(ctx, g, "finish", 0, Add); err != nil {
		return err
	}
	if err := g.rendezvous.finish(ctx); err != nil {
		return fmt.Errorf("telling the tracker that rank %d has finished: %w", g.rank, err)
	}
	return nil
}

// Close leaves the group. To members that are still at work, this one is lost.
func (g *Group) Close() {
	_ = g.tree.fail(errClosed)
	g.rendezvous.close()
}
