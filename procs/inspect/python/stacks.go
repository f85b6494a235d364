package python

import (
	"errors"
	"fmt"
	"slices"
)

const (
	maxThreads = 8192 // of all interpreters, and those interpreters themselves
	// maxDepth bounds the frames that are followed; the outer end of a deeper stack is lost.
	maxDepth = 50_000
	// keptAtEachEnd is how many frames of a deep stack are kept at its top and at its bottom.
	keptAtEachEnd = 128
	// attempts is how often a part is read before it counts as unreadable.
	attempts = 24
)

// reader reads one interpreter's structures from one snapshot.
type reader struct {
	*snapshot
	*runtimeState
}

// threadState is one PyThreadState.
type threadState struct {
	address, interpreter uint64
	handle               uint64 // the pthread_t
	id                   int    // as the process sees it; 0 before 3.11
	frames               []Frame
}

// threads returns every thread state with its stack, the newest first.
func (r reader) threads() ([]threadState, error) {
	threads := r.listThreads()
	for attempt := 1; attempt < attempts && errors.Is(r.err, errTorn); attempt++ {
		r.refresh()
		threads = r.listThreads()
	}
	for i := 0; i < len(threads) && r.err == nil; i++ {
		r.settleStack(&threads[i])
	}
	return threads, r.err
}

// settleStack reads a stack from ever newer copies of the memory, until it
// holds no contradiction and gives no cause for doubt. A doubtful stack that is
// the same every time is real: a debugger can stop in a frame that is returning.
func (r reader) settleStack(t *threadState) {
	unchanged := true
	for attempt := range attempts {
		frames, doubtful := r.stack(t)
		unchanged = unchanged && r.err == nil && (attempt == 0 || slices.Equal(frames, t.frames))
		t.frames = frames
		if r.err == nil && !doubtful || r.err != nil && !errors.Is(r.err, errTorn) {
			return
		}
		r.refresh()
	}
	if !unchanged {
		t.frames = nil
		hasEnded := !slices.ContainsFunc(r.listThreads(), func(other threadState) bool { return other.address == t.address })
		r.require(hasEnded)
	}
}

func (r reader) listThreads() []threadState {
	var threads []threadState
	steps := 0
	follow := func(address uint64) bool {
		steps++
		return address != 0 && r.require(steps <= maxThreads)
	}
	for interpreter := r.u64(r.address + r.runtimeInterpreters); follow(interpreter); interpreter = r.u64(interpreter + r.interpreterNext) {
		for address := r.u64(interpreter + r.interpreterThreads); follow(address); address = r.u64(address + r.threadNext) {
			t := threadState{address: address, interpreter: interpreter, handle: r.u64(address + r.threadHandle)}
			if r.threadID != 0 {
				t.id = r.i32(address + r.threadID)
			}
			r.require(r.u64(address+r.threadInterpreter) == interpreter)
			threads = append(threads, t)
		}
	}
	return threads
}

// stack reads a thread's frames, innermost first. They are doubtful if they
// look as frames do that returned or yielded during the read.
func (r reader) stack(t *threadState) (frames []Frame, doubtful bool) {
	r.require(r.u64(t.address+r.threadInterpreter) == t.interpreter)
	chain, doubtful := r.chain(t.address)
	switch omitted := len(chain) - 2*keptAtEachEnd; {
	case len(chain) == maxDepth:
		marker := Frame{Function: fmt.Sprintf("(%d or more frames omitted)", maxDepth-keptAtEachEnd)}
		return append(r.appendFrames(nil, chain[:keptAtEachEnd]), marker), false
	case omitted > 1:
		frames = append(r.appendFrames(nil, chain[:keptAtEachEnd]), Frame{Function: fmt.Sprintf("(%d frames omitted)", omitted)})
		return r.appendFrames(frames, chain[len(chain)-keptAtEachEnd:]), doubtful
	}
	return r.withAwaits(r.appendFrames(nil, chain), chain), doubtful
}

func (r reader) appendFrames(frames []Frame, addresses []uint64) []Frame {
	frames = slices.Grow(frames, len(addresses))
	for _, address := range addresses {
		// From 3.13, a call of a class runs under a frame that tracebacks hide.
		if frame := r.frame(address); frame.Function != "__init__" || frame.File != "__init__" {
			frames = append(frames, frame)
		}
	}
	return frames
}

// chain returns the addresses of a thread's frames that run code.
func (r reader) chain(thread uint64) (chain []uint64, doubtful bool) {
	frame := r.u64(thread + r.threadFrame)
	if cframe := frame; r.threadIdleCFrame != 0 && cframe != 0 {
		frame = r.u64(cframe + r.cframeCurrent)
		doubtful = frame == 0 && cframe != thread+r.threadIdleCFrame // the C stack has been reused
	}
	var last, landmark uint64
	for steps := 1; frame != 0 && len(chain) < maxDepth && r.require(frame != landmark); steps++ {
		if steps&(steps-1) == 0 { // moving at powers of two, it ends up inside any cycle
			landmark = frame
		}
		if r.minor < 12 || r.u8(frame+r.frameOwner) < ownerEntry {
			chain = append(chain, frame)
		}
		if r.minor < 11 && r.u8(frame+r.frameState) != r.stateExecuting {
			doubtful = true
		}
		last, frame = frame, r.u64(frame+r.framePrevious)
	}
	return chain, doubtful || last != 0 && (len(chain) == 0 || !r.canBeOutermost(last))
}

// canBeOutermost tells a frame that C called from one that was cut off from its caller.
func (r reader) canBeOutermost(frame uint64) bool {
	switch {
	case r.minor < 11:
		return r.u64(frame+r.frameGenerator) == 0
	case r.minor == 11:
		return r.u8(frame+r.frameIsEntry) == 1 && r.u8(frame+r.frameOwner) != ownerGenerator
	}
	owner := r.u8(frame + r.frameOwner)
	return owner == ownerEntry || r.minor >= 14 && owner == ownerEntry+1
}
