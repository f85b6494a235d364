package group

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/tracker"
)

// count runs the group's shared counter up to a goal, through any recoveries.
func count(ctx context.Context, g *Group, reached func(round int) bool) error {
	round := 0
	attempt := func() (err error) {
		if round, err = AllReduce(ctx, g, "resume", round, func(a, b int) int { return max(a, b) }); err != nil {
			return err
		}
		for done := false; !done; round++ {
			if err := g.Admit(ctx); err != nil {
				return err
			}
			sum, err := AllReduce(ctx, g, "round", round, Add)
			if err != nil {
				return err
			}
			if sum != round*len(g.Members()) {
				return errors.New("a sum mixes two rounds, or lacks a member")
			}
			if done, err = Broadcast(ctx, g, "done", g.Leader(), reached(round)); err != nil {
				return err
			}
		}
		return g.Finish(ctx)
	}
	for {
		if err := attempt(); !g.CanRejoin(err) {
			return err
		}
		if err := g.Rejoin(ctx); err != nil {
			return err
		}
	}
}

// Lives are about as short as a rendezvous, so members die in every phase of one.
func TestRecoversFromDeathsAtAnyMoment(t *testing.T) {
	const size, livesEach = 7, 40
	for name, minWorkers := range map[string]int{"whole": 0, "with ramp-up": 2} {
		t.Run(name, func(t *testing.T) {
			ctx, j := patient(t), newJob(t, size, Config{Recover: true, MinWorkers: minWorkers})
			var settled atomic.Int32
			live := func(ctx context.Context, rank int) error {
				g, err := Join(ctx, j.configOf(rank))
				if err != nil {
					return err
				}
				defer g.Close()
				return count(ctx, g, func(int) bool { return settled.Load() == size && len(g.Members()) == size })
			}
			var members sync.WaitGroup
			for rank := range size {
				members.Go(func() {
					random := rand.New(rand.NewPCG(1, uint64(rank)))
					for range livesEach {
						life, cancel := context.WithTimeout(ctx, time.Duration(random.ExpFloat64()*float64(20*time.Millisecond)))
						err := live(life, rank)
						cancel()
						var timeout net.Error
						assert.True(t, errors.As(err, &timeout) && timeout.Timeout(), "rank %d died of %v", rank, err)
						j.Forget(rank)
					}
					settled.Add(1)
					assert.NoError(t, live(ctx, rank))
				})
			}
			members.Wait()
			assert.Zero(t, j.count(tracker.Refused)+j.count(tracker.Failed))
		})
	}
}

func TestAWorkerRestartedAfterTheEndLearnsIt(t *testing.T) {
	j := newJob(t, 3, Config{Recover: true})
	require.NoError(t, errors.Join(j.run(finish)...))
	j.Forget(1)
	require.ErrorIs(t, j.start(1, finish)(), ErrFinished)
}

func TestANeighbourOutOfReachIsNamed(t *testing.T) {
	for _, recovers := range []bool{false, true} {
		// Members listen on IPv4 loopback, so nothing answers at these addresses.
		j := newJobAt(t, "127.0.0.1", []string{"::1", "::1"}, Config{Recover: recovers})
		ctx, cancel := context.WithCancel(patient(t))
		errs := make(chan error)
		for rank := range 2 {
			go func() {
				_, err := Join(ctx, j.configOf(rank))
				errs <- err
			}()
		}
		assert.Regexp(t, `^rank \d cannot link to rank \d at \[::1\]:\d+: `, (<-errs).Error())
		cancel()
		<-errs
	}
}
