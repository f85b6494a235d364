package family

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

// A thread's own table must not take in the pipe by which another fork learns of its exec.
func TestForksWithAndWithoutTheirOwnDescriptorsNeverWaitForEachOther(t *testing.T) {
	const rounds = 300
	program, kin := need.Program(t, "true"), Adopt(func() {})
	start := func() { assert.NoError(t, kin.Start(Child{Path: program, Args: []string{"true"}})) }
	apart := func() { kin.WithOnly(nil, start) }
	var all sync.WaitGroup
	for _, act := range []func(){start, start, apart, apart, func() { kin.AwaitBirths(); start() }} {
		all.Go(func() {
			for range rounds {
				act()
			}
		})
	}
	done := make(chan struct{})
	go func() {
		all.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(need.Patience):
		require.Fail(t, "the forks are deadlocked")
	}
}
