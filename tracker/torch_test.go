package tracker_test

import (
	"crypto/sha256"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/tracker"
)

const (
	validate = "\x00\xce\xf7\x85\x3c"
	gloo     = "/default_pg/0//cpu//0/"
)

func u64(n uint64) string          { return string(binary.LittleEndian.AppendUint64(nil, n)) }
func blob(text string) string      { return u64(uint64(len(text))) + text }
func ping(pid int) string          { return "\x0d" + ints(pid) }
func set(key, value string) string { return "\x01" + blob(key) + blob(value) }
func waitFor(key string) string    { return "\x06" + u64(1) + blob(key) }

// storeClient connects as a process would, and returns when requests have been applied.
func (j *job) storeClient(owner, pid int, requests string) net.Conn {
	conn := j.dial(owner, validate+ping(pid)+requests+ping(0))
	expect(j.t, conn, ints(pid, 0))
	return conn
}

func TestTorchRanksJoinOnceByTheirOwner(t *testing.T) {
	hints := make(chan tracker.Hint, 3)
	j := serveOn(t, listen(t), 2, tracker.Config{Owner: func(_ net.Conn, hint tracker.Hint) int {
		hints <- hint
		return 1
	}})
	j.storeClient(1, 4711, "")
	assert.Equal(t, tracker.Hint{Rank: tracker.NoRank, PID: 4711}, <-hints)
	j.storeClient(1, 4712, "")
	<-hints
	assert.Equal(t, []tracker.Event{{Kind: tracker.Joined, Protocol: tracker.Torch, Rank: 1}}, j.seen(tracker.Joined))

	j.Forget(1)
	expect(t, j.dial(1, validate+"\x04"+blob("init/")+u64(1)), u64(1)) // an older client sends no PING
	assert.Equal(t, tracker.Hint{Rank: tracker.NoRank}, <-hints)
	assert.Len(t, j.seen(tracker.Joined), 2)
}

func TestTorchWaitsNameEveryMissingRank(t *testing.T) {
	j := serve(t, 4)
	j.storeClient(tracker.NoRank, 1, set(gloo+"1", "address")+waitFor(gloo+"0"))
	j.storeClient(2, 2, waitFor("/ready"))
	j.storeClient(3, 3, "\x12"+blob("/epoch")+u64(4))
	assert.Equal(t, []int{1, 2, 3}, ranksOf(j.seen(tracker.Joined)))
	assert.Equal(t, []tracker.Wait{
		{Rank: 1, What: rendezvous, Missing: []int{0, 2, 3}},
		{Rank: 2, What: `store key "/ready"`},
		{Rank: 3, What: `store barrier "/epoch"`, Missing: []int{0, 1, 2}},
	}, j.Waits())
}

func TestTorchRankConflicts(t *testing.T) {
	for _, c := range []struct {
		owner          int
		requests, says string
	}{
		{1, set(gloo+"0", ""), "rank 1 uses rank 0 in init_process_group"},
		{1, set(gloo+"1", "") + waitFor(gloo+"2"), "its world size is above 2, but the job has 2 workers"},
		{tracker.NoRank, set(gloo+"0", ""), "(pid 11) uses rank 0 in init_process_group, which pid 10 has taken"},
	} {
		j := serve(t, 2)
		j.storeClient(0, 10, set(gloo+"0", ""))
		j.storeClient(c.owner, 11, c.requests)
		refusals := j.seen(tracker.Refused)
		require.Len(t, refusals, 1)
		assert.Contains(t, refusals[0].Text, c.says)
	}
}

func TestTorchGroupsWithRanksOfTheirOwnRaiseNoAlarm(t *testing.T) {
	j := serve(t, 2)
	j.storeClient(1, 11, set("/default_pg/0//1//cpu//0/0", "")+set("/team"+gloo+"0", "")+set(gloo+"1", "")+set(gloo+"0", ""))
	j.storeClient(0, 10, set("/default_pg/0//cuda//0", ""))
	j.storeClient(0, 10, set(gloo+"1", ""))
	j.requireCalm()

	lone := serve(t, 1)
	lone.storeClient(0, 10, set(gloo+"3", "")+waitFor(gloo+"1"))
	lone.requireCalm()
}

func TestACancelledWaitIsNeverAnsweredAfterwards(t *testing.T) {
	j := serve(t, 2)
	waiter, setter := j.storeClient(0, 1, ""), j.storeClient(1, 2, "")
	for i := range 2000 {
		key := u64(uint64(i))
		say(t, waiter, waitFor(key))
		say(t, setter, set(key, ""))
		say(t, waiter, "\x0c")
		var first [1]byte
		_, err := waiter.Read(first[:])
		require.NoError(t, err)
		if first[0] == 0 {
			expect(t, waiter, "\x01")
		}
		say(t, waiter, ping(-1))
		expect(t, waiter, ints(-1))
	}
}

func TestAClientThatStopsReadingHoldsNobodyUp(t *testing.T) {
	j := serve(t, 2)
	other := j.storeClient(0, 1, set("big", string(make([]byte, 8<<20))))
	deaf := j.storeClient(1, 2, waitFor("go"))
	say(t, deaf, "\x0a"+u64(4)+blob("big")+blob("big")+blob("big")+blob("big"))
	expect(t, deaf, u64(8<<20))
	say(t, other, set("go", "")+ping(7))
	expect(t, other, ints(7))
}

func TestRepliesLargerThanASocketsBufferArriveWhole(t *testing.T) {
	value := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	conn := serve(t, 1).storeClient(0, 1, set("big", string(value)))
	say(t, conn, "\x0a"+u64(2)+blob("big")+blob("big")+ping(7))
	want := blob(string(value)) + blob(string(value)) + ints(7)
	got := make([]byte, len(want))
	_, err := io.ReadFull(conn, got)
	require.NoError(t, err)
	assert.Equal(t, sha256.Sum256([]byte(want)), sha256.Sum256(got))
}

func TestSetsOutliveTheirConnection(t *testing.T) {
	j := serve(t, 2)
	conn := j.storeClient(0, 1, "")
	say(t, conn, set("a", "1")+set("b", "2"))
	conn.Close()
	reader := j.storeClient(1, 2, "")
	say(t, reader, waitFor("b"))
	expect(t, reader, "\x00")
}
