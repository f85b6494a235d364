package tracker_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"ranktop/tracker"
	"ranktop/tracker/dmlc"
)

// A ghost is the request of a dead worker, which the tracker reads after Forget.

func TestASuccessorOutwaitsAGhost(t *testing.T) {
	onFakeClock(t, 2, tracker.Config{}, func(t *testing.T, j *job) {
		ghost := j.dial(tracker.NoRank, start("0"))
		j.await(tracker.Joined, 1)
		expect(t, j.dial(0, start("0")), dmlc.Magic)
		ghost.Close()
		j.await(tracker.Joined, 2)
		j.requireCalm()
	})
}

func TestAGhostAfterItsSuccessorIsNoRival(t *testing.T) {
	onFakeClock(t, 2, tracker.Config{}, func(t *testing.T, j *job) {
		j.dial(0, start("0"))
		j.await(tracker.Joined, 1)
		ghost := j.dial(tracker.NoRank, start("0"))
		expect(t, ghost, dmlc.Magic)
		ghost.Close()
		j.dial(1, start("1"))
		j.await(tracker.Joined, 2)
		j.requireCalm()
	})
}

func TestALiveRivalIsRefusedAfterHalfASecond(t *testing.T) {
	onFakeClock(t, 2, tracker.Config{}, func(t *testing.T, j *job) {
		j.dial(0, start("0"))
		j.await(tracker.Joined, 1)
		began := time.Now()
		expectEnd(t, j.dial(tracker.NoRank, start("0")))
		assert.Equal(t, 500*time.Millisecond, time.Since(began))
		assert.Len(t, j.seen(tracker.Refused), 1)
	})
}
