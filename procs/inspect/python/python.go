// Package python reads the stacks of a running CPython 3.9 to 3.14 from its
// memory, without stopping it or loading anything into it.
package python

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
)

// ErrNotPython says that a process holds no CPython. A later Open can succeed:
// a shell may exec one, and a program may load libpython.
var ErrNotPython = errors.New("not a Python process")

var errNeedsLinux = fmt.Errorf("reading Python stacks needs Linux (%w)", errors.ErrUnsupported)

// Frame is one call in a stack. Function and File are the process's own text,
// as a traceback gives them. In a stack of more than 257 frames, one Frame with
// no File stands for the middle.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	// Variables is a checksum of which objects the function's variables hold.
	Variables uint32 `json:"variables,omitempty"`
	// Suspended marks a coroutine that a resting asyncio event loop will resume.
	Suspended bool `json:"suspended,omitempty"`
}

// Thread is one thread's stack.
type Thread struct {
	// ID is the kernel's id, as in /proc/PID/task, or 0 if it is unknown.
	ID int `json:"id"`
	// Main marks the process's first thread; in a forked child, the one that forked.
	Main bool `json:"main"`
	// Frames has the innermost first.
	Frames []Frame `json:"frames"`
}

// Interpreter is the CPython in one process. It holds nothing that needs
// closing, and is for one goroutine at a time.
type Interpreter struct {
	process process
	state   runtimeState
	hints   []uint64    // the blocks that the last call read
	ids     map[int]int // see process.threadIDs; 0 for a number that is no thread's
}

// Open finds the interpreter in a process. Its error, like that of Threads,
// matches ErrNotPython, os.ErrPermission (and names the remedy),
// errors.ErrUnsupported or os.ErrProcessDone where one of them is the cause.
func Open(pid int) (*Interpreter, error) {
	if runtime.GOOS != "linux" {
		return nil, errNeedsLinux
	}
	p := process(pid)
	state, err := locate(p)
	if err != nil {
		return nil, p.explain(err)
	}
	return &Interpreter{process: p, state: state}, nil
}

// Threads returns the main thread, then the others that are running Python
// code, oldest first. There are none while the interpreter starts or ends.
//
// The stack of a waiting thread is exact. That of a running one is checked, but
// its innermost frames can come from moments some microseconds apart.
func (in *Interpreter) Threads() ([]Thread, error) {
	threads, err := in.read()
	if errors.Is(err, errTorn) { // perhaps it has executed another program
		var state runtimeState
		if state, err = locate(in.process); err == nil {
			in.state = state
			threads, err = in.read()
		}
	}
	if err != nil {
		return nil, in.process.explain(err)
	}
	return threads, nil
}

func (in *Interpreter) read() ([]Thread, error) {
	m := takeSnapshot(in.process, in.hints)
	defer m.release()
	states, err := reader{m, &in.state}.threads()
	if err != nil {
		return nil, err
	}
	var threads []Thread
	places := map[uint64]int{}
	for _, state := range states {
		// A thread that entered a subinterpreter has a state in each.
		if place, seen := places[state.handle]; seen {
			threads[place].Frames = append(threads[place].Frames, state.frames...)
			continue
		}
		id := in.threadID(m, state)
		if main := id == int(in.process); main || len(state.frames) > 0 {
			places[state.handle] = len(threads)
			threads = append(threads, Thread{ID: id, Main: main, Frames: state.frames})
		}
	}
	in.hints = m.appendUsed(in.hints[:0])
	slices.Reverse(threads)
	if place := slices.IndexFunc(threads, func(t Thread) bool { return t.Main }); place > 0 {
		main := threads[place]
		threads = slices.Insert(slices.Delete(threads, place, place+1), 0, main)
	}
	return threads, nil
}

// threadID falls back on the id in glibc's thread descriptor, since CPython
// records none before 3.11, and early 3.11 keeps the parent's after a fork.
func (in *Interpreter) threadID(m *snapshot, state threadState) int {
	if id := in.existingThread(state.id); id != 0 {
		return id
	}
	offset := uint64(0x2d0)
	if runtime.GOARCH == "arm64" {
		offset = 0xd0
	}
	id := m.i32(state.handle + offset)
	m.err = nil // the descriptor goes with its thread
	return in.existingThread(id)
}

// existingThread translates an id from the process's memory, or returns 0.
func (in *Interpreter) existingThread(inner int) int {
	id, known := in.ids[inner]
	if !known && inner > 0 {
		if in.ids == nil || len(in.ids) > 2*maxThreads {
			in.ids = map[int]int{}
		}
		maps.Copy(in.ids, in.process.threadIDs())
		id = in.ids[inner]
		in.ids[inner] = id
	}
	return id
}
