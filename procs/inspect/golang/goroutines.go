package golang

import (
	"encoding/binary"
	"path"
	"slices"
	"strings"
)

const (
	mostGoroutines = 512
	mostFrames     = 128
)

// Goroutine is what one goroutine is doing.
type Goroutine struct {
	Doing  Activity
	Thread int // the one that makes its system call or call into C
	// Frames has the innermost first, and leaves out the runtime's own, as
	// Python has none for C. A goroutine that is on a CPU has none.
	Frames []Frame
}

// Activity is a kind of thing that a goroutine does.
type Activity int

// The activities.
const (
	Running    Activity = iota
	Calling             // the kernel, or C
	Sleeping            // in time.Sleep
	Collective          // waiting in tracker/group
	Networking          // waiting in net or net/http
	Piping              // waiting on another kind of file
	Parked              // on a channel or lock
)

// g is the start of runtime.g.
type g struct {
	Low, High      uint64 // of its stack
	_              [4]uint64
	M              uint64
	SP, PC, Self   uint64
	_              [2]uint64
	BP             uint64
	CallSP, CallPC uint64
	CallBP         uint64
	_              [2]uint64
	Status         uint32
}

// Values of g.Status.
const (
	inSyscall = 3
	waiting   = 4
	scanned   = 0x1000 // a flag that the collector adds
)

// threadOffset is that of procid in runtime.m.
const threadOffset = 64

// Trainer returns the goroutine that trains: one that is in a collective, or
// else in iterate.Compute's work, or else the main one.
func (p *Program) Trainer() (Goroutine, bool) {
	if p.list == 0 {
		if p.list = p.findList(); p.list == 0 {
			return Goroutine{}, false
		}
	}
	all := read[slice](p.memory, p.list)
	chosen, ok := p.goroutine(read[uint64](p.memory, all.Data))
	for i := uint64(1); i < min(all.Len, mostGoroutines) && chosen.Doing != Collective; i++ {
		other, _ := p.goroutine(read[uint64](p.memory, all.Data+8*i))
		if slices.ContainsFunc(other.Frames, isUser) && (other.Doing == Collective || within(iteratePackage)(other.Frames[len(other.Frames)-1])) {
			chosen = other
		}
	}
	return chosen, ok
}

// findList finds runtime.allgs without a symbol: it is the variable that is a
// slice of goroutines, and a goroutine points to itself.
func (p *Program) findList() uint64 {
	const searched, mostTries = 1 << 20, 4096 // the linker puts small variables first
	isGoroutine := func(element uint64) bool {
		address := read[uint64](p.memory, element)
		return address != 0 && read[g](p.memory, address).Self == address
	}
	variables := p.memory.bytes(p.tables.BSS, int(min(p.tables.EndBSS-p.tables.BSS, searched)))
	word := func(at int) uint64 { return binary.LittleEndian.Uint64(variables[at:]) }
	for at, tries := 0, 0; at+24 <= len(variables) && tries < mostTries; at += 8 {
		s := slice{word(at), word(at + 8), word(at + 16)}
		if s.Len == 0 || s.Len > s.Cap || s.Cap > s.Data {
			continue
		}
		if tries++; isGoroutine(s.Data) && isGoroutine(s.Data+8*(s.Len-1)) {
			return p.tables.BSS + uint64(at)
		}
	}
	return 0
}

// goroutine is false if no goroutine of a known layout is at the address.
func (p *Program) goroutine(address uint64) (Goroutine, bool) {
	state := read[g](p.memory, address)
	if address == 0 || state.Self != address {
		return Goroutine{}, false
	}
	var found Goroutine
	var frames []Frame
	switch state.Status &^ scanned {
	case inSyscall:
		frames = p.unwind(state, state.CallPC, state.CallBP)
		found.Doing, found.Thread = Calling, int(read[uint32](p.memory, state.M+threadOffset))
	case waiting:
		frames = p.unwind(state, state.PC, state.BP)
		found.Doing = waitIn(frames)
	default:
		return Goroutine{}, true
	}
	if frames == nil { // it has moved on meanwhile, or else the layout is unknown
		return Goroutine{}, read[g](p.memory, address) != state
	}
	found.Frames = slices.DeleteFunc(frames, hidden)
	return found, true
}

// unwind follows the frame pointers. It returns nil unless they lead to where every goroutine starts.
func (p *Program) unwind(state g, pc, pointer uint64) []Frame {
	var frames []Frame
	for len(frames) < mostFrames {
		calls := p.callsBefore(pc)
		if calls == nil {
			return nil
		}
		if strings.HasPrefix(calls[0].symbol, "runtime.") {
			p.standard = path.Dir(path.Dir(calls[0].File))
		}
		if calls[0].symbol == "runtime.goexit" {
			break
		}
		if pointer < state.Low || pointer >= state.High {
			return nil
		}
		record := read[struct{ Caller, Return uint64 }](p.memory, pointer)
		frames, pointer, pc = append(frames, calls...), record.Caller, record.Return
	}
	for i, f := range frames {
		frames[i] = p.describe(f)
	}
	return frames
}

func waitIn(frames []Frame) Activity {
	called := frames
	if at := slices.IndexFunc(frames, isUser); at >= 0 {
		called = frames[:at]
	}
	switch {
	case slices.ContainsFunc(called, within(groupPackage)):
		return Collective
	case slices.ContainsFunc(called, within("time.Sleep")):
		return Sleeping
	case slices.ContainsFunc(called, within("net.", "net/")):
		return Networking
	case slices.ContainsFunc(called, within("internal/poll.")):
		return Piping
	}
	return Parked
}
