package ssh

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestASilentLoginKeepsOthersWaitingOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		only, silent, started := make(gate, 1), permits{patience: patience}, time.Now()
		require.NoError(t, silent.acquire(t.Context(), only))
		silent.renew()
		var next permits
		require.NoError(t, next.acquire(t.Context(), only))
		require.Equal(t, patience, time.Since(started))
	})
}
