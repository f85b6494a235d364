package tracker_test

import (
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"

	"ranktop/tracker"
)

func (j *job) pmiClient(rank int) net.Conn {
	conn := j.dial(tracker.NoRank, fmt.Sprintf("cmd=initack pmiid=%d\n", rank))
	expect(j.t, conn, fmt.Sprintf("cmd=initack\ncmd=set size=%d\ncmd=set rank=%d\ncmd=set debug=0\n", j.size, rank))
	return conn
}

func TestPMIBarrierNamesWhoHoldsItUp(t *testing.T) {
	j := serve(t, 2)
	zero, one := j.pmiClient(0), j.pmiClient(1)
	for round := range 3 {
		say(t, one, fmt.Sprintf("cmd=put kvsname=x key=k value=a=%d\ncmd=barrier_in\n", round))
		j.awaitWaits(tracker.Wait{Rank: 1, What: "a PMI barrier", Missing: []int{0}})
		say(t, zero, "cmd=barrier_in\ncmd=get kvsname=x key=k\n")
		expect(t, zero, fmt.Sprintf("cmd=barrier_out\ncmd=get_result rc=0 msg=success value=a=%d\n", round))
		expect(t, one, "cmd=put_result rc=0 msg=success\ncmd=barrier_out\n")
	}
	say(t, one, "cmd=finalize\n")
	expect(t, one, "cmd=finalize_ack\n")
	j.pmiClient(1)
	assert.Equal(t, []int{1}, ranksOf(j.seen(tracker.Left)))
	j.requireCalm()
}

func TestPMISpawnFailsWithTheWayOut(t *testing.T) {
	j := serve(t, 1)
	say(t, j.pmiClient(0), "mcmd=spawn\nnprocs=1\nendcmd\n")
	assert.Contains(t, j.await(tracker.Failed, 1)[0].Text, "MPI_Comm_spawn needs mpiexec")
}
