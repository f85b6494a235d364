package tracker_test

import (
	"fmt"
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"ranktop/tracker"
	"ranktop/tracker/dmlc"
)

func TestXGBoostLearnsItsNextInTheRing(t *testing.T) {
	const size = 12
	addresses := make([]string, size)
	for rank := range addresses {
		addresses[rank] = fmt.Sprintf("192.0.2.%d", rank)
	}
	j := serveOn(t, listen(t), size, tracker.Config{Addresses: addresses})
	// The second time nobody has said goodbye, which only a rank's owner may skip.
	for _, firstPort := range []int{5000, 6000} {
		conns := make([]net.Conn, size)
		for rank := size - 1; rank >= 0; rank-- {
			conns[rank] = j.dial(rank, modern(0, -1, strconv.Itoa(rank), fmt.Sprintf(`{"cmd":1,"error_port":1,"port":%d}`, firstPort+rank)))
		}
		for rank, conn := range conns {
			next := (rank + 1) % size
			expect(t, conn, dmlc.Magic+str(`{"world_size":12}`)+
				str(fmt.Sprintf(`{"host":"192.0.2.%d","port":%d,"rank":%d}`, next, firstPort+next, next)))
			expectEnd(t, conn)
		}
	}
	j.requireCalm()
}

func TestXGBoostMayHangUpBeforeItsShutdown(t *testing.T) {
	onFakeClock(t, 1, tracker.Config{}, func(t *testing.T, j *job) {
		conn := j.dial(0, dmlc.Magic+str(`{"rank":0,"task_id":"0","world_size":1}`))
		expect(t, conn, dmlc.Magic)
		conn.Close()
		j.requireCalm()
	})
}

func TestAWorldOf123IsNotTakenForJSON(t *testing.T) {
	j := serve(t, '{')
	j.dial(0, classic(7, '{', "7", "print")+str("hello"))
	assert.Equal(t, tracker.Event{Kind: tracker.Printed, Protocol: tracker.Rabit, Rank: 7, Text: "hello"}, j.await(tracker.Printed, 1)[0])
}
