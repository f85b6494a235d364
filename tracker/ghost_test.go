package tracker_test

import (
	"testing"

	"ranktop/tracker"
	"ranktop/tracker/dmlc"
)

// A ghost is the request of a dead worker, which the tracker reads after Forget.

func TestASuccessorOutwaitsAGhost(t *testing.T) {
	j := serve(t, 2)
	ghost := j.dial(tracker.NoRank, start("0"))
	j.await(tracker.Joined, 1)
	expect(t, j.dial(0, start("0")), dmlc.Magic)
	ghost.Close()
	j.await(tracker.Joined, 2)
	j.requireCalm()
}

func TestAGhostAfterItsSuccessorIsNoRival(t *testing.T) {
	j := serve(t, 2)
	j.dial(0, start("0"))
	j.await(tracker.Joined, 1)
	ghost := j.dial(tracker.NoRank, start("0"))
	expect(t, ghost, dmlc.Magic)
	ghost.Close()
	j.dial(1, start("1"))
	j.await(tracker.Joined, 2)
	j.requireCalm()
}
