package group

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
	"ranktop/tracker"
)

func (j *job) awaitWaits(want ...tracker.Wait) {
	j.t.Helper()
	require.EventuallyWithT(j.t, func(t *assert.CollectT) { assert.Equal(t, want, j.Waits()) }, need.Patience, time.Millisecond)
}

func TestRampUpStartsWithAQuorumAndAdmitsTheRest(t *testing.T) {
	const master = 5
	j := newJob(t, 6, Config{Workers: 5, MinWorkers: 2})
	var seen atomic.Value
	member := func(ctx context.Context, g *Group) error {
		return count(ctx, g, func(int) bool {
			if g.IsMaster() {
				seen.Store(g.Members())
			}
			return len(g.Members()) == g.Size()
		})
	}
	var waits []func() error
	enter := func(rank int, members ...int) {
		waits = append(waits, j.start(rank, member))
		if members != nil {
			require.Eventually(t, func() bool { return assert.ObjectsAreEqual(members, seen.Load()) }, need.Patience, time.Millisecond)
		}
	}
	enter(1)
	enter(3)
	enter(4)
	missing := []int{0, 2, master}
	j.awaitWaits(
		tracker.Wait{Rank: 1, What: "the rendezvous", Missing: missing},
		tracker.Wait{Rank: 3, What: "the rendezvous", Missing: missing},
		tracker.Wait{Rank: 4, What: "the rendezvous", Missing: missing})
	enter(master, 1, 3, 4, master)
	enter(0, 0, 1, 3, 4, master)
	enter(2, 0, 1, 2, 3, 4, master)
	for _, wait := range waits {
		require.NoError(t, wait())
	}
	assert.Equal(t, 6, j.count(tracker.Joined))
}

func TestALatecomerThatIsNeverAdmittedLearnsOfTheEnd(t *testing.T) {
	j := newJob(t, 2, Config{MinWorkers: 1})
	g, err := Join(patient(t), j.configOf(0))
	require.NoError(t, err)
	defer g.Close()
	latecomer := j.start(1, finish)
	j.awaitWaits(tracker.Wait{Rank: 1, What: "the next iteration"})
	require.NoError(t, g.Finish(patient(t)))
	require.ErrorIs(t, latecomer(), ErrFinished)
}
