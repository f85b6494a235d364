package control

import (
	"encoding/json"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/testdata/need"
)

func TestClientOfARunThatStandsStillIsLetGo(t *testing.T) {
	folder, feed := runs.Folder(t.TempDir()), &Feed{}
	feed.Publish(&snapshot.Run{Header: snapshot.Header{State: snapshot.RunRunning}})
	server, err := Serve(folder, feed, nil)
	require.NoError(t, err)
	defer server.Close()

	conn, err := send(folder, Request{Op: watch})
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(need.Patience)))
	var first snapshot.Update
	require.NoError(t, json.NewDecoder(conn).Decode(&first))
	require.Equal(t, snapshot.RunRunning, first.Header.State)

	require.NoError(t, conn.(*net.UnixConn).CloseWrite())
	_, err = io.ReadAll(conn)
	require.NoError(t, err, "the server closes its end")
}
