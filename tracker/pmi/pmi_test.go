package pmi

import (
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/tracker/roster"
)

func TestEachJobHasANameOfItsOwn(t *testing.T) {
	name := func() string {
		reply, err := New(roster.Job{Addresses: []string{"a"}}).answer(map[string]string{"cmd": "get_my_kvsname"})
		require.NoError(t, err)
		return reply
	}
	require.NotEqual(t, name(), name())
}
