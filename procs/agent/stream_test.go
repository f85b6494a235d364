package agent

import (
	"bytes"
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/procs/wire"
	"ranktop/testdata/need"
)

func TestNoByteIsLostBetweenChatterAndAFlood(t *testing.T) {
	for name, terminal := range map[string]bool{"pipe": false, "terminal": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var ends stdio
			theirs, err := ends.open(terminal)
			require.NoError(t, err)
			defer ends.close()
			closeAll([]uintptr{theirs[0], theirs[2]})
			worker, stdout := os.NewFile(theirs[1], "stdout"), &ends.streams[wire.Stdout]

			var want, got bytes.Buffer
			var following sync.WaitGroup
			following.Go(func() {
				stdout.follow(func() {}, func(data []byte) { got.Write(data) })
			})
			write := func(text []byte) {
				want.Write(text)
				_, err := worker.Write(text)
				require.NoError(t, err)
			}
			for giveUp := time.Now().Add(need.Patience); !stdout.resting.Load(); time.Sleep(5 * time.Millisecond) {
				require.True(t, time.Now().Before(giveUp), "it never rests")
				write(fmt.Appendf(nil, "step %d\n", want.Len()))
			}
			write(bytes.Repeat([]byte("a flood\n"), 1<<17))
			require.NoError(t, worker.Close())
			following.Wait()
			require.True(t, bytes.Equal(want.Bytes(), got.Bytes()))
		})
	}
}

func TestATerminalTakesMoreThanEndsARest(t *testing.T) {
	var ends stdio
	theirs, err := ends.open(true)
	require.NoError(t, err)
	defer ends.close()
	defer closeAll(theirs)
	require.True(t, ends.terminal)
	require.NoError(t, syscall.SetNonblock(int(theirs[1]), true))
	for range 2 * chatterBytes {
		_, err := syscall.Write(int(theirs[1]), []byte{'x'})
		require.NoError(t, err)
	}
}

func TestASteadyWriterIsNeverMadeToWait(t *testing.T) {
	var ends stdio
	theirs, err := ends.open(false)
	require.NoError(t, err)
	defer ends.close()
	stdout := &ends.streams[wire.Stdout]
	var following sync.WaitGroup
	following.Go(func() { stdout.follow(func() {}, func([]byte) {}) })
	defer following.Wait()
	defer closeAll(theirs)
	for began := time.Now(); time.Since(began) < 3*chatterSpan; time.Sleep(time.Millisecond) {
		_, err := syscall.Write(int(theirs[1]), make([]byte, 1<<10))
		require.NoError(t, err)
		require.False(t, stdout.resting.Load())
	}
}
