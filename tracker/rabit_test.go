package tracker_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/tracker"
	"ranktop/tracker/dmlc"
)

const rendezvous = "the rendezvous"

func TestEveryWorkerGetsItsRankAndLinks(t *testing.T) {
	for _, size := range []int{1, 2, 3, 12, 33, 4096} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			g := newGang(serve(t, size))
			for _, rank := range rand.New(rand.NewPCG(1, 2)).Perm(size) {
				g.spawn(rank, "start")
			}
			g.workers.Wait()
			assert.Equal(t, upTo(size), ranksOf(g.seen(tracker.Joined)))
			assert.Empty(t, g.Waits())
			assert.Empty(t, g.seen(tracker.Refused))
		})
	}
}

func TestJoinsAndWaitsShowBeforeAllHaveArrived(t *testing.T) {
	g := newGang(serve(t, 4))
	g.spawn(3, "start")
	quitter := g.ask(0, "start")
	assert.Equal(t, []int{0, 3}, ranksOf(g.await(tracker.Joined, 2)))
	g.awaitWaits(
		tracker.Wait{Rank: 0, What: rendezvous, Missing: []int{1, 2}},
		tracker.Wait{Rank: 3, What: rendezvous, Missing: []int{1, 2}},
	)
	quitter.conn.Close()
	g.awaitWaits(tracker.Wait{Rank: 3, What: rendezvous, Missing: []int{0, 1, 2}})
	g.Forget(0)
	for rank := range 3 {
		g.spawn(rank, "start")
	}
	g.workers.Wait()
	g.requireCalm()
}

func expectRank(t *testing.T, conn net.Conn, rank int) {
	t.Helper()
	expect(t, conn, dmlc.Magic+ints(rank))
}

func start(id string) string { return classic(-1, -1, id, "start") }

func TestTheOwnerOutranksTheTaskID(t *testing.T) {
	j := serve(t, 2)
	first, second := j.dial(1, start("0")), j.dial(0, start("1"))
	expectRank(t, first, 1)
	expectRank(t, second, 0)
}

func TestWorkersWithoutANumberTakeWhatIsLeftAndKeepIt(t *testing.T) {
	j := serve(t, 4)
	pear, apple := j.dial(tracker.NoRank, start("pear")), j.dial(tracker.NoRank, start("apple"))
	nameless, zero := j.dial(tracker.NoRank, start("NULL")), j.dial(tracker.NoRank, start("0"))
	for rank, conn := range []net.Conn{zero, nameless, apple, pear} {
		expectRank(t, conn, rank)
	}
	j.Forget(2)
	j.Forget(3)
	expectRank(t, j.dial(tracker.NoRank, start("pear")), 3)
	expectRank(t, j.dial(tracker.NoRank, start("plum")), 2)
	expectEnd(t, j.dial(tracker.NoRank, start("fig")))
	assert.Contains(t, j.await(tracker.Refused, 1)[0].Text, "would be worker number 5, but the job has 4")
}

func TestConflictingClaimsAreRefusedWithBothValues(t *testing.T) {
	for _, c := range []struct {
		owner       int
		sends, says string
	}{
		{tracker.NoRank, start("0"), `task id "0" and claims rank 0, which a live worker with task id "0" has taken`},
		{1, start("0"), `rank 1 has task id "0", which rank 0 has taken`},
		{0, start("twin"), `rank 0 has task id "twin" and claims rank 0, which a live worker`},
		{1, classic(-1, 8, "1", "start"), "rank 1 claims world size 8, but the job has 2 workers"},
		{1, classic(0, -1, "1", "start"), "rank 1 claims to be rank 0"},
		{1, classic(5, -1, "1", "start"), "rank 1 claims rank 5, but the job has 2 workers"},
		{tracker.NoRank, classic(0, 2, "1", "recover"), `task id "1" and claims rank 0, which task id "0" has taken`},
	} {
		g := newGang(serve(t, 2))
		g.spawn(0, "start")
		g.await(tracker.Joined, 1)
		expectEnd(t, g.dial(c.owner, c.sends))
		refusal := g.await(tracker.Refused, 1)[0]
		assert.Contains(t, refusal.Text, c.says)
		assert.Equal(t, c.owner, refusal.Rank)
		g.spawn(1, "start")
		g.workers.Wait()
	}
}

func TestRequestsKeepTheirOrder(t *testing.T) {
	onFakeClock(t, 1, tracker.Config{}, func(t *testing.T, j *job) {
		g := newGang(j)
		var want []tracker.Event
		for round := range 100 {
			g.startAll()
			line := fmt.Sprintf("[%d]\ttrain-logloss:0.5", round)
			for _, request := range []string{classic(0, 1, "0", "print") + str(line+"\n"), classic(0, 1, "0", "shutdown")} {
				conn := g.dial(0, dmlc.Magic)
				expect(t, conn, dmlc.Magic)
				say(t, conn, request[len(dmlc.Magic):])
				conn.Close()
			}
			want = append(want,
				tracker.Event{Kind: tracker.Joined, Protocol: tracker.Rabit},
				tracker.Event{Kind: tracker.Printed, Protocol: tracker.Rabit, Text: line},
				tracker.Event{Kind: tracker.Left, Protocol: tracker.Rabit})
		}
		g.await(tracker.Left, 100)
		g.Close()
		assert.Equal(t, want, g.events)
	})
}

func TestRecoveryInAnyOrder(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		g := newGang(serve(t, 2+random.IntN(14)))
		g.startAll()
		for range 3 {
			dead := map[int]bool{random.IntN(g.size): true, random.IntN(g.size): true}
			for _, rank := range random.Perm(g.size) {
				command := "recover"
				if dead[rank] {
					g.Forget(rank)
					command = "start"
				}
				m := g.ask(rank, command)
				m.readAssignment()
				if random.IntN(2) == 0 {
					m.negotiate()
					g.workers.Go(m.accept)
				} else {
					g.workers.Go(func() { m.negotiate(); m.accept() })
				}
			}
			g.workers.Wait()
		}
		g.requireCalm()
	}
}

// listening returns a job that has formed, and its rank 0, which has recovered
// and now waits to be dialled.
func listening(t *testing.T, size int) (*gang, *member) {
	g := newGang(serve(t, size))
	g.startAll()
	m := g.ask(0, "recover")
	m.readAssignment()
	m.negotiate()
	return g, m
}

func TestAWorkerThatDiesWhileItNegotiatesWedgesNobody(t *testing.T) {
	g := newGang(serve(t, 3))
	g.startAll()
	frozen := g.ask(1, "recover")
	frozen.readAssignment()
	frozen.dialPeers()
	g.spawn(0, "recover")
	g.spawn(2, "recover")
	g.Forget(1)
	g.spawn(1, "start")
	g.workers.Wait()
	g.requireCalm()
}

func TestADialThatWasNeverReportedIsNoFailure(t *testing.T) {
	g, zero := listening(t, 2)
	doomed := g.ask(1, "recover")
	doomed.readAssignment()
	require.Zero(t, doomed.dialPeers())
	zero.accept()
	g.Forget(1)

	heir := g.ask(1, "start")
	heir.readAssignment()
	heir.negotiate()
	g.awaitWaits(tracker.Wait{Rank: 1, What: "its Rabit links", Missing: []int{0}})
	g.spawn(0, "recover")
	heir.accept()
	g.workers.Wait()
	g.requireCalm()
}

func TestADeadListenerIsNotReportedAsUnreachable(t *testing.T) {
	g, zero := listening(t, 2)
	zero.stopListening()
	one := g.ask(1, "recover")
	one.readAssignment()
	require.Equal(t, 1, one.dialPeers())
	one.send(1)
	g.Forget(0)
	g.spawn(0, "start")
	one.negotiate()
	one.accept()
	g.workers.Wait()
	g.requireCalm()
}

func TestAnUnreachablePeerIsNamed(t *testing.T) {
	t.Parallel()
	g, zero := listening(t, 2)
	zero.stopListening()
	one := g.ask(1, "recover")
	one.readAssignment()
	for len(g.seen(tracker.Failed)) == 0 && one.in.Err == nil {
		if failures := one.dialPeers(); failures > 0 {
			one.send(failures)
		}
	}
	assert.Equal(t, []tracker.Event{{
		Kind: tracker.Failed, Protocol: tracker.Rabit, Rank: 1,
		Text: fmt.Sprintf("rank 1 cannot reach rank 0 at 127.0.0.1:%d", zero.port),
	}}, g.await(tracker.Failed, 1))
}
