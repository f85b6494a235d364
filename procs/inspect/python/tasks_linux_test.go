package python

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const awaiting = `import asyncio, os, sys
async def inner(event):
    await event.wait()
async def child():
    await inner(asyncio.Event())
async def gathered():
    await asyncio.gather(child(), child())
async def main():
    print('{"pid": %d}' % os.getpid(), flush=True)
    asyncio.get_running_loop().add_reader(0, os._exit, 0)
    await asyncio.create_task(globals()[sys.argv[1]]())
asyncio.run(main())
`

func TestARestingEventLoopShowsItsTask(t *testing.T) {
	forEachPython(t, func(t *testing.T, python string) {
		for task, want := range map[string]string{
			"child":    "wait inner:3 child:5 main:11 ",
			"gathered": "gathered:7 main:11 ",
		} {
			in := start(t, exec.Command(python, "-c", awaiting, task)).open(t)
			require.Eventually(t, func() bool {
				threads, _ := in.Threads()
				var got string
				for i := 0; len(threads) > 0 && i < len(threads[0].Frames); i++ {
					if f := threads[0].Frames[i]; f.Suspended && f.File == "<string>" {
						got += fmt.Sprintf("%s:%d ", f.Function, f.Line)
					} else if f.Suspended {
						got += f.Function + " "
					}
				}
				return got == want
			}, patience, time.Millisecond, task)
		}
	})
}

const rebinding = `import os, sys
def rest():
    print('{"pid": %d}' % os.getpid(), flush=True)
    sys.stdin.readline()
    return
def last():
    sys.stdin.readline()
def turn(first, other):
    for item, pause in (first, rest), (first, last):
        pause()
def main():
    kept = object()
    turn(kept, None)
main()
`

func TestOnlyTheFrameThatSetsAVariableChangesItsSum(t *testing.T) {
	forEachPython(t, func(t *testing.T, python string) {
		s := start(t, exec.Command(python, "-c", rebinding))
		in := s.open(t)
		at := func(function string, line int) []Frame {
			awaitTop(t, in, Frame{Function: function, File: "<string>", Line: line})
			for { // it may still be decoding in a frame above
				threads, err := in.Threads()
				require.NoError(t, err)
				if frames := threads[0].Frames; len(frames) == 4 {
					return frames
				}
			}
		}
		before := at("rest", 4)
		s.advance(t)
		after := at("last", 7)
		require.NotEqual(t, before[1].Variables, after[1].Variables)
		require.NotZero(t, before[2].Variables)
		require.Equal(t, before[2:], after[2:])
	})
}
