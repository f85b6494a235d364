package tracker_test

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/tracker"
	"ranktop/tracker/dmlc"
)

func (j *job) awaitStranger() tracker.Event {
	j.t.Helper()
	require.Eventually(j.t, func() bool { return len(j.strangers()) > 0 }, patience, tick)
	return j.strangers()[0]
}

func TestStrangersDisturbNobody(t *testing.T) {
	for name, c := range map[string]struct{ sends, did string }{
		"browser":          {"GET / HTTP/1.1\r\n\r\n", `sent unknown bytes "GET "`},
		"agent unexpected": {tracker.AgentMagic, `sent unknown bytes "rtop"`},
		"rabit command":    {classic(-1, -1, "0", "dance"), `unknown command "dance"`},
		"rabit length":     {dmlc.Magic + ints(-1, -1, 1<<30), "a length is 1073741824"},
		"rabit recover":    {classic(1, 2, "1", "recover"), "rank 1, which has not joined"},
		"xgboost json":     {dmlc.Magic + str(`{"rank":oops}`), "malformed"},
		"xgboost command":  {modern(0, -1, "0", `{"cmd":9}`), "unknown command 9"},
		"xgboost port":     {modern(0, -1, "0", `{"cmd":1,"port":70000}`), "port 70000"},
		"store magic":      {validate[:4] + "x", "wrong magic"},
		"store operation":  {validate + "\x63", "unknown operation 99"},
		"store length":     {validate + "\x03" + u64(1<<40), "the size of a key is 1099511627776"},
		"pmi":              {"cmd=barrier_in\n", `began with "barrier_in"`},
	} {
		t.Run(name, func(t *testing.T) {
			j := serve(t, 2)
			conn := j.dial(tracker.NoRank, c.sends)
			expectEnd(t, conn)
			stranger := j.awaitStranger()
			assert.Contains(t, stranger.Text, conn.LocalAddr().String())
			assert.Contains(t, stranger.Text, c.did)
			assert.Equal(t, tracker.NoRank, stranger.Rank)
			newGang(j).startAll()
		})
	}
}

func TestIdleConnectionsHoldNobodyUp(t *testing.T) {
	onFakeClock(t, 3, tracker.Config{}, func(t *testing.T, j *job) {
		j.dial(tracker.NoRank, "")
		expect(t, j.dial(tracker.NoRank, dmlc.Magic), dmlc.Magic)
		newGang(j).startAll()
		synctest.Wait()
		j.Close()
		strangers := j.seen(tracker.Stranger)
		require.Len(t, strangers, 2)
		for _, e := range strangers {
			assert.Contains(t, e.Text, "silent")
		}
	})
}

func TestASlowWorkerIsReportedAndStillServed(t *testing.T) {
	onFakeClock(t, 1, tracker.Config{}, func(t *testing.T, j *job) {
		conn := j.dial(0, "cm")
		assert.Contains(t, j.await(tracker.Stranger, 1)[0].Text, `stayed silent after "cm"`)
		say(t, conn, "d=initack pmiid=0\n")
		expect(t, conn, "cmd=initack\n")
	})
}

func TestAFloodOfStrangersIsCut(t *testing.T) {
	onFakeClock(t, 1, tracker.Config{}, func(t *testing.T, j *job) {
		for range 200 {
			expectEnd(t, j.dial(tracker.NoRank, "spam"))
		}
		assert.Len(t, j.seen(tracker.Stranger), 10)
		time.Sleep(5 * time.Second)
		expectEnd(t, j.dial(tracker.NoRank, "spam"))
		assert.Contains(t, j.await(tracker.Stranger, 11)[10].Text, "and 190 more strangers")
	})
}

func TestAdmitComesBeforeAnyReply(t *testing.T) {
	for _, opening := range []string{dmlc.Magic, validate + ping(1), "cmd=initack pmiid=0\n"} {
		j := serveOn(t, listen(t), 1, tracker.Config{Admit: func(net.Conn) error { return errors.New("another user") }})
		reply, _ := io.ReadAll(j.dial(0, opening)) // a reset is as good as a close
		assert.Empty(t, reply)
		assert.Contains(t, j.awaitStranger().Text, "not admitted: another user")
		assert.Empty(t, j.seen(tracker.Joined))
	}
}

func TestAgentTakesOverAfterTheMagic(t *testing.T) {
	taken := make(chan net.Conn, 1)
	j := serveOn(t, listen(t), 1, tracker.Config{
		Admit: func(net.Conn) error { return errors.New("not to be asked") },
		Agent: func(conn net.Conn) { taken <- conn },
	})
	j.dial(tracker.NoRank, tracker.AgentMagic+"hello")
	conn := <-taken
	defer conn.Close()
	expect(t, conn, "hello")
	j.requireCalm()
}

func TestCloseEndsEveryKindOfConnection(t *testing.T) {
	inAgent := make(chan struct{})
	j := serveOn(t, listen(t), 2, tracker.Config{Agent: func(conn net.Conn) {
		defer conn.Close()
		close(inAgent)
		_, _ = io.Copy(io.Discard, conn)
	}})
	conns := []net.Conn{
		j.dial(tracker.NoRank, tracker.AgentMagic),
		j.dial(0, classic(-1, -1, "0", "start")),
		j.dial(0, modern(0, -1, "0", `{"cmd":1,"port":1}`)),
		j.dial(0, "cmd=initack pmiid=0\ncmd=barrier_in\n"),
		j.dial(0, validate+ping(1)+waitFor("never")),
	}
	<-inAgent
	require.Eventually(t, func() bool { return len(j.Waits()) == 4 }, patience, tick)
	j.requireCalm()
	for _, conn := range conns {
		expectEnd(t, conn)
	}
	assert.Empty(t, j.Waits())
}

func TestCloseOnABusyHostKeepsTheLastPrintedLine(t *testing.T) {
	slowly := func(net.Conn) error {
		time.Sleep(500 * time.Millisecond)
		return nil
	}
	onFakeClock(t, 1, tracker.Config{Admit: slowly}, func(t *testing.T, j *job) {
		j.dial(0, classic(0, 1, "0", "print")+str("last words"))
		synctest.Wait()
		j.Close()
		assert.Equal(t, []tracker.Event{{Kind: tracker.Printed, Protocol: tracker.Rabit, Text: "last words"}}, j.events)
	})
}

// starvedListener fails as a process does that has run out of descriptors.
type starvedListener struct {
	net.Listener
	starved atomic.Bool
}

func (l *starvedListener) Accept() (net.Conn, error) {
	if l.starved.Load() {
		return nil, os.NewSyscallError("accept", syscall.EMFILE)
	}
	return l.Listener.Accept()
}

func TestRunningOutOfDescriptorsEvictsIdlers(t *testing.T) {
	t.Parallel()
	l := &starvedListener{Listener: listen(t)}
	j := serveOn(t, l, 2, tracker.Config{})
	idler := j.dial(tracker.NoRank, "")
	j.await(tracker.Stranger, 1)
	l.starved.Store(true)
	j.dial(tracker.NoRank, "the last that is accepted")
	expectEnd(t, idler)
	l.starved.Store(false)
	newGang(j).startAll()
}
