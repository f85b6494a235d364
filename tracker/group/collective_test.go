package group

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/tracker"
)

func TestCollectivesWorkFromEveryRoot(t *testing.T) {
	for _, size := range []int{1, 2, 3, 6, 13} {
		j := newJob(t, size, Config{})
		errs := j.run(func(ctx context.Context, g *Group) error {
			assert.Equal(t, size, g.Size())
			for root := range size {
				got, err := Broadcast(ctx, g, "greeting", root, fmt.Sprint("from ", g.Rank()))
				assert.NoError(t, err)
				assert.Equal(t, fmt.Sprint("from ", root), got)

				sum, err := Reduce(ctx, g, "sum", root, g.Rank()+1, Add)
				assert.NoError(t, err)
				if g.Rank() == root {
					assert.Equal(t, size*(size+1)/2, sum)
				} else {
					assert.Zero(t, sum)
				}
			}
			letters, err := AllReduce(ctx, g, "letters", string(rune('a'+g.Rank())), func(a, b string) string { return a + b })
			assert.Equal(t, "abcdefghijklm"[:size], letters)
			return errors.Join(err, g.Finish(ctx))
		})
		require.NoError(t, errors.Join(errs...))
		assert.Equal(t, size, j.count(tracker.Joined))
		assert.Zero(t, j.count(tracker.Stranger))
	}
}

func TestSumsHaveTheSameBitsOnAnyTreeAndWithAMaster(t *testing.T) {
	for workers := 1; workers <= 12; workers++ {
		sums := make(chan []float64, 3*workers+1)
		member := func(ctx context.Context, g *Group) error {
			var own []float64
			random := rand.New(rand.NewPCG(7, uint64(g.Rank())))
			for len(own) < 100 && !g.IsMaster() {
				own = append(own, random.NormFloat64())
			}
			sum, err := AllReduce(ctx, g, "noise", own, AddVectors)
			sums <- sum
			return err
		}
		require.NoError(t, InProcess{Workers: workers}.Run(patient(t), member))
		require.NoError(t, errors.Join(newJob(t, workers, Config{}).run(member)...))
		require.NoError(t, errors.Join(newJob(t, workers+1, Config{Workers: workers}).run(member)...))
		close(sums)
		first := <-sums
		require.Len(t, first, 100)
		for sum := range sums {
			require.Equal(t, first, sum, "%d workers", workers)
		}
	}
}

func TestEveryRankHearsOfAMismatch(t *testing.T) {
	deviations := map[string]func(context.Context, *Group) error{
		`broadcast "bias" of int from rank 0`: func(ctx context.Context, g *Group) error {
			_, err := Broadcast(ctx, g, "bias", 0, 1)
			return err
		},
		`broadcast "model" of float64 from rank 0`: func(ctx context.Context, g *Group) error {
			_, err := Broadcast(ctx, g, "model", 0, 1.0)
			return err
		},
		`broadcast "model" of int from rank 1`: func(ctx context.Context, g *Group) error {
			_, err := Broadcast(ctx, g, "model", 1, 1)
			return err
		},
		`reduce "model" of int to rank 0`: func(ctx context.Context, g *Group) error {
			_, err := Reduce(ctx, g, "model", 0, 1, Add)
			return err
		},
	}
	for call, deviate := range deviations {
		for deviant := range 4 {
			for _, err := range newJob(t, 4, Config{}).run(func(ctx context.Context, g *Group) error {
				if g.Rank() == deviant {
					return deviate(ctx, g)
				}
				_, err := Broadcast(ctx, g, "model", 0, 1)
				return err
			}) {
				require.ErrorIs(t, err, ErrMismatch)
				assert.ErrorContains(t, err, fmt.Sprintf("rank %d called %s", deviant, call))
				assert.ErrorContains(t, err, `called broadcast "model" of int from rank 0`)
			}
		}
	}
}

func TestEveryRankNamesTheLostOne(t *testing.T) {
	errs := newJob(t, 7, Config{}).run(func(ctx context.Context, g *Group) error {
		if g.Rank() == 3 {
			return nil
		}
		_, err := AllReduce(ctx, g, "sum", 1, Add)
		assert.EqualError(t, err, `all-reduce "sum" of int: lost rank 3: connection closed by peer`)
		assert.False(t, g.CanRejoin(err))
		return nil
	})
	require.NoError(t, errors.Join(errs...))
}

func TestCancellingEndsACollective(t *testing.T) {
	released := make(chan struct{})
	err := InProcess{Workers: 2}.Run(patient(t), func(ctx context.Context, g *Group) error {
		if g.Rank() == 1 {
			<-released
			return nil
		}
		defer close(released)
		ctx, cancel := context.WithCancel(ctx)
		go cancel()
		_, err := AllReduce(ctx, g, "sum", 1, Add)
		return err
	})
	require.ErrorIs(t, err, context.Canceled)
}

func TestBadCallsAreNamed(t *testing.T) {
	require.NoError(t, InProcess{Workers: 1}.Run(patient(t), func(ctx context.Context, g *Group) error {
		_, err := Broadcast(ctx, g, "model", 5, 1)
		assert.ErrorContains(t, err, "the group has no rank 5")
		_, err = Broadcast(ctx, g, "model", 0, struct{ hidden int }{1})
		assert.ErrorContains(t, err, "no exported fields")
		return nil
	}))
}

func TestCombineLeavesTheCallersValueAlone(t *testing.T) {
	require.NoError(t, InProcess{Workers: 3}.Run(patient(t), func(ctx context.Context, g *Group) error {
		own := make([]int, 1<<18)
		own[5] = 1
		sum, err := AllReduce(ctx, g, "sum", own, AddVectors)
		assert.Equal(t, []int{1, 3}, []int{own[5], sum[5]})
		return err
	}))
}

func TestInProcessReportsTheCulpritAlone(t *testing.T) {
	err := InProcess{Workers: 4}.Run(patient(t), func(ctx context.Context, g *Group) error {
		if g.Rank() == 2 {
			return errors.New("no data")
		}
		return g.Finish(ctx)
	})
	require.EqualError(t, err, "rank 2: no data")
}
