package rendezvous

import (
	"net"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/procs/inspect"
	"ranktop/procs/wire"
	"ranktop/tracker"
)

var host = Host{Secret: []byte("the run's secret"), Holder: func(inspect.Socket, tracker.Hint) int { return 3 }}

func listen(t *testing.T, where wire.Listen) *Lead {
	lead, err := Listen(host, where)
	require.NoError(t, err)
	t.Cleanup(lead.Close)
	return lead
}

// connection returns both ends of one to a lead that is not open yet.
func connection(t *testing.T, lead *Lead) (client, server net.Conn) {
	client, err := net.Dial("tcp", hostPort("127.0.0.1", lead.Port()))
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	server, err = lead.listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	return client, server
}

// runOutOfDescriptors lasts until the test ends or relieve is called.
func runOutOfDescriptors(t *testing.T) (relieve func()) {
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	relieve = sync.OnceFunc(func() { assert.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) })
	t.Cleanup(relieve)
	return relieve
}

func TestOnlyAnOpenSocketIsVouchedFor(t *testing.T) {
	lead := listen(t, wire.Listen{})
	client, server := connection(t, lead)
	require.NoError(t, lead.admit(server))
	assert.Equal(t, 3, lead.owner(server, tracker.Hint{}))

	client.Close() // after which the kernel says that it is root's
	require.ErrorContains(t, lead.admit(server), "does not come from a host of this run")
}

func TestAShortageOfDescriptorsAdmitsNobodyUnchecked(t *testing.T) {
	lead := listen(t, wire.Listen{})
	_, server := connection(t, lead)
	synctest.Test(t, func(t *testing.T) {
		relieve := runOutOfDescriptors(t)
		require.EqualError(t, lead.admit(server), "its user cannot be looked up: too many open files")
		assert.Equal(t, tracker.NoRank, lead.owner(server, tracker.Hint{}))

		time.AfterFunc(handshakeTimeout, relieve)
		require.NoError(t, lead.admit(server))
	})
}

func TestAgentsAreGreetedAfterAShortageOfDescriptors(t *testing.T) {
	lead := listen(t, wire.Listen{Public: true})
	dialer := net.Dialer{Control: func(string, string, syscall.RawConn) error {
		time.AfterFunc(shortagePause, runOutOfDescriptors(t))
		return nil
	}}
	conn, err := dialer.Dial("tcp", hostPort("127.0.0.1", lead.Port()))
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, offerHandshake(conn, host.Secret))
}

func TestAHostMeetsOnlyTheLeadOfItsOwnRun(t *testing.T) {
	lead := listen(t, wire.Listen{Public: true})
	where := wire.Meet{Addresses: []string{"127.0.0.1"}, Port: lead.Port()}
	meet := func() {
		_, err := Meet(t.Context(), Host{Secret: []byte("another run's")}, where)
		require.ErrorContains(t, err, errStranger.Error())
		met, err := Meet(t.Context(), host, where)
		require.NoError(t, err)
		assert.Equal(t, wire.Met{Address: "127.0.0.1", Source: "127.0.0.1"}, met)
	}
	meet()
	lead.Open([]string{"127.0.0.1"}, nil)
	meet()
}

func TestTheTrackersPortCannotBeShared(t *testing.T) {
	for _, public := range []bool{false, true} {
		lead := listen(t, wire.Listen{Public: public})
		_, err := net.Listen("tcp", hostPort("127.0.0.1", lead.Port()))
		require.ErrorIs(t, err, syscall.EADDRINUSE)
	}
}
