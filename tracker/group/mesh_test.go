package group

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

func finish(ctx context.Context, g *Group) error { return g.Finish(ctx) }

func TestJoinsOverIPv6FromTheEnvironment(t *testing.T) {
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		need.Missing(t, "no IPv6 loopback: %v", err)
	}
	probe.Close()
	j := newJobAt(t, "::1", []string{"::1", "::1", "::1"}, Config{})
	_, port, _ := net.SplitHostPort(j.config.Tracker)
	t.Setenv("DMLC_TRACKER_URI", "::1")
	t.Setenv("DMLC_TRACKER_PORT", port)
	t.Setenv("DMLC_NUM_WORKER", "2")
	j.config, err = ConfigFromEnv()
	require.NoError(t, err)
	require.NoError(t, errors.Join(j.run(func(ctx context.Context, g *Group) error {
		assert.Equal(t, []int{3, 2, 2}, []int{g.Size(), g.Workers(), g.Leader()})
		return g.Finish(ctx)
	})...))
}

func TestOutsideRanktopTheErrorSaysHowToStart(t *testing.T) {
	t.Setenv("DMLC_TRACKER_URI", "")
	_, err := ConfigFromEnv()
	require.ErrorContains(t, err, "ranktop run")
}

func TestListensOnLoopbackWhenTheTrackerDoes(t *testing.T) {
	for tracker, want := range map[string]string{"127.0.0.1": "127.0.0.1", "::1": "::1", "localhost": "127.0.0.1", "lab1": "", "192.0.2.1": ""} {
		assert.Equal(t, want, listenHost(tracker), tracker)
	}
}

func TestStrangersNeitherDisturbNorJoin(t *testing.T) {
	ctx, j := patient(t), newJob(t, 2, Config{})
	m, err := newMesh(j.configOf(0))
	require.NoError(t, err)
	defer m.close()
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", m.listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	dial() // stays silent
	dial().Close()
	_, err = dial().Write(bytes.Repeat([]byte("GET / HTTP/1.1\r\n"), 10))
	require.NoError(t, err)
	asRank1 := purpose{From: 1, To: 0, Members: 2}
	_, err = handshake(ctx, dial(), "another run's secret", dialling, asRank1)
	require.ErrorIs(t, err, errStranger)

	// One that sends the member's own greeting and proof back to it.
	echo := dial()
	_, _ = io.Copy(echo, struct{ io.Reader }{echo})

	rank1 := j.start(1, finish)
	g := &Group{rendezvous: m}
	require.NoError(t, g.Rejoin(ctx))
	defer g.Close()
	require.NoError(t, g.Finish(ctx))
	require.NoError(t, rank1())
}

func FuzzTrackerReplies(f *testing.F) {
	valid, err := binary.Append(nil, binary.LittleEndian, []int32{1, 0, 2, 1, 0, 0, 0, 1, 0, 4, 0x74736f68, 9000, 0})
	require.NoError(f, err)
	f.Add(valid)
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n"))
	f.Fuzz(func(t *testing.T, reply []byte) {
		r := &request{in: bytes.NewReader(reply), out: bufio.NewWriter(io.Discard)}
		a := r.negotiate(1, func(int, int) bool { return false })
		require.LessOrEqual(t, max(len(a.neighbours), len(a.dial)), maxNeighbours)
		if bytes.Equal(reply, valid) {
			require.NoError(t, r.err)
			require.Equal(t, assignment{rank: 1, members: 2, neighbours: []int{0}, dial: map[int]string{0: "host:9000"}}, a)
		}
	})
}
