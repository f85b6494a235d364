package tcpstore

import (
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/tracker/roster"
)

func count(n int) string { return string(binary.LittleEndian.AppendUint64(nil, uint64(n))) }

func message(o op, blobs ...string) string {
	text := string(byte(o))
	for _, blob := range blobs {
		text += count(len(blob)) + blob
	}
	return text
}

// play sends requests on a connection of their own, and waits for its end.
func play(t *testing.T, s *Server, requests ...string) {
	ours, theirs := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, ours) }()
	go func() {
		_, _ = io.WriteString(ours, "\x3c"+strings.Join(requests, "")) // the server may hang up first
		ours.Close()
	}()
	require.NoError(t, s.Serve(theirs))
}

func newServer(events *[]roster.Event) *Server {
	s := New(roster.Job{
		Addresses: []string{"a"},
		Owner:     func(net.Conn, roster.Hint) int { return 0 },
		Report:    func(e roster.Event) { *events = append(*events, e) },
	})
	s.budget.limit = 1 << 20
	return s
}

func TestAFullStoreFailsItsWriterAndCanBeEmptied(t *testing.T) {
	chunk := strings.Repeat("x", 10_000)
	for name, flood := range map[string]string{
		"append":      strings.Repeat(message(opAppend, "k", chunk), 200),
		"queue":       strings.Repeat(message(opQueuePush, "k", chunk), 200),
		"one request": message(opMultiSet) + count(200) + strings.Repeat(message(opSet, "k", chunk)[1:], 200),
	} {
		var events []roster.Event
		s := newServer(&events)
		play(t, s, message(opNumKeys), flood)
		require.Len(t, events, 2, name)
		assert.Equal(t, roster.Event{Kind: roster.Failed, Protocol: roster.Torch, Text: errFull.Error()}, events[1])
		assert.Less(t, s.budget.used.Load(), s.budget.limit+smallRequest, name)

		play(t, s, message(opDelete, "k"), strings.Repeat(message(opQueuePop, "k"), 200))
		assert.Zero(t, s.budget.used.Load(), name)
	}
}

func TestWaitsAndOverwritesLeaveNothingCharged(t *testing.T) {
	s := newServer(new([]roster.Event))
	waitForTwo := message(opWait) + count(3) + message(opWait, "a", "b", "b")[1:]
	play(t, s, waitForTwo, message(opSet, "a", "long value"), message(opSet, "a", "1"), message(opCancelWait),
		message(opBarrier, "a")+count(9), message(opDelete, "a"), waitForTwo)
	assert.Zero(t, s.budget.used.Load())
	assert.Empty(t, s.waiters)
	assert.Empty(t, s.barriers)
}
