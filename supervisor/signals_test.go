package supervisor

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/policy"
)

func TestAWrappersEchoOfAStopIsNoSecondStop(t *testing.T) {
	for _, first := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		var stops stopSignals
		now := time.Now()
		require.Equal(t, policy.StopAsked{Terminated: first == syscall.SIGTERM}, stops.request(now, first))
		require.Nil(t, stops.request(now.Add(time.Millisecond), syscall.SIGINT))
		require.Nil(t, stops.request(now.Add(400*time.Millisecond), syscall.SIGTERM))
		require.Equal(t, policy.StopAsked{}, stops.request(now.Add(600*time.Millisecond), syscall.SIGINT))
	}
}
