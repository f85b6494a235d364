package ports

import (
	"fmt"
	"net"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPoolsShareNoPortAndEachAttemptGetsFreshOnes(t *testing.T) {
	var a, b Pool
	defer a.Release()
	defer b.Release()
	var all []int
	take := func(p *Pool) {
		taken, err := p.Take(150)
		require.NoError(t, err)
		all = append(all, taken...)
	}
	take(&a)
	b.block = (a.block+blocks-3)%blocks + 1 // as if both had begun at the same place
	take(&b)
	a.Release()
	take(&a)
	slices.Sort(all)
	require.Len(t, slices.Compact(all), 450)
}

func TestABusyPortIsNamedWithItsOwner(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	_, err = FirstOf(port, port, CheckListen)
	require.ErrorContains(t, err, fmt.Sprintf("port %d is in use by", port))
	require.ErrorContains(t, err, fmt.Sprintf("(pid %d)", os.Getpid()))
}
