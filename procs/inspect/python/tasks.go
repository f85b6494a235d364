package python

import (
	"slices"
	"strings"
)

// withAwaits takes the stack of a thread, and the addresses of its frames. If
// asyncio's event loop rests there, it puts the coroutines of the task that the
// loop was started for in the place of the loop's own frames. Should they be
// unreadable, the stack stays as it is.
func (r reader) withAwaits(frames []Frame, chain []uint64) []Frame {
	const runner = 3 // below select, _run_once and run_forever
	if r.err != nil || len(frames) <= runner || frames[0].Function != "select" ||
		frames[runner].Function != "run_until_complete" || !strings.HasSuffix(frames[runner].File, "asyncio/base_events.py") {
		return frames
	}
	awaits := r.awaits(r.reference(r.variables(chain[runner]) + 8)) // its argument after self
	if r.forgiveTear() || awaits == nil {
		return frames
	}
	slices.Reverse(awaits)
	return append(awaits, frames[runner:]...)
}

// awaits lists a task's coroutines, outermost first, and then those of the task that it awaits.
func (r reader) awaits(task uint64) (frames []Frame) {
	for field := r.coroutineField(task); field != 0; {
		before := len(frames)
		for next := r.u64(task + field); len(frames) < mostAwaits && r.isA(next, r.coroutineType); {
			address := r.suspendedFrame(next)
			if address == 0 {
				return frames
			}
			frame := r.frame(address)
			frame.Suspended = true
			frames, next = append(frames, frame), r.lastOperand(address)
		}
		awaited := r.u64(task + field - 8) // task_fut_waiter
		if len(frames) == before || !r.isA(awaited, r.u64(task+r.objectType)) {
			break
		}
		task = awaited
	}
	return frames
}

const mostAwaits = 64

// coroutineField finds task_coro by what it points to, since no header gives a
// task's layout. It is 0 for a future of another kind.
func (r reader) coroutineField(task uint64) uint64 {
	const first, last = 112, 168
	for field := uint64(first); field <= last; field += 8 {
		if r.isA(r.u64(task+field), r.coroutineType) {
			return field
		}
	}
	return 0
}

// suspendedFrame returns a coroutine's frame, or 0 unless it is at an await.
func (r reader) suspendedFrame(coroutine uint64) uint64 {
	const atAwait = 0xff // -1
	body := coroutine + r.objectType + 8
	if r.minor < 11 {
		if frame := r.u64(body); frame != 0 && r.i32(frame+r.frameInstruction) >= 0 {
			return frame
		}
		return 0
	}
	frame := body + 56
	if r.minor == 11 {
		frame += 8
	}
	if r.u8(frame-5) != atAwait { // cr_frame_state
		return 0
	}
	return frame
}

// isA reports whether a word, which need not be a pointer, points to an object of a type.
func (r reader) isA(word, kind uint64) bool {
	if r.err != nil || word == 0 || kind == 0 {
		return false
	}
	found := r.u64(word + r.objectType)
	return !r.forgiveTear() && found == kind
}
