package python

import (
	"errors"
	"fmt"
)

// layout says where one build of CPython keeps the fields that a stack is read
// from. A field that the version lacks is zero.
type layout struct {
	minor uint64

	runtimeInterpreters                 uint64
	interpreterNext, interpreterThreads uint64

	threadNext, threadInterpreter uint64
	threadHandle                  uint64 // the pthread_t
	threadID                      uint64 // from 3.11
	threadFrame                   uint64
	cframeCurrent                 uint64 // 3.11 and 3.12, where threadFrame leads to a _PyCFrame
	threadIdleCFrame              uint64 // the _PyCFrame of a thread that runs no Python

	framePrevious, frameCode   uint64
	frameInstruction           uint64 // an index up to 3.10, then a pointer
	frameState, stateExecuting uint64 // up to 3.10
	frameGenerator             uint64 // up to 3.10
	frameOwner                 uint64 // from 3.11
	frameIsEntry               uint64 // 3.11
	frameCopyIndex, codeCopies uint64 // free-threaded 3.14, where each thread runs its own copy of the bytecode

	codeName, codeFile, codeFirstLine, codeLines uint64
	codeBytecode                                 uint64 // from 3.11

	objectType, objectSize, bytesData uint64

	stringLength, stringState, stringKindShift uint64
	stringASCIIData, stringCompactData         uint64
}

const (
	ownerGenerator = 1
	ownerEntry     = 3 // and above: a marker of a call from C, with no code of its own
	copiesEntries  = 8
)

// runtimeState is a located interpreter.
type runtimeState struct {
	layout
	address       uint64 // of _PyRuntime
	codeType      uint64 // the address of PyCode_Type
	coroutineType uint64
	freeThreaded  bool
}

func unsupported(what string) error {
	return fmt.Errorf("stacks are read from CPython 3.9 to 3.14, and this is %s (%w)", what, errors.ErrUnsupported)
}

// identify finds the version and layout of the interpreter that the objects make up.
func identify(m *snapshot, objects scope) (runtimeState, error) {
	state := runtimeState{address: objects.lookup("_PyRuntime"), codeType: objects.lookup("PyCode_Type"), coroutineType: objects.lookup("PyCoro_Type")}
	var minor uint64
	// Before Py_Version, the functions that each release added tell them apart.
	switch version := objects.lookup("Py_Version"); {
	case version != 0:
		minor = m.u64(version) >> 16 & 0xff
	case objects.lookup("PyIter_Send") != 0:
		minor = 10
	case objects.lookup("PyCMethod_New") != 0:
		minor = 9
	}
	switch {
	case m.err != nil:
		return state, m.err
	case minor == 0:
		return state, unsupported("3.8 or older")
	case state.address == 0 || state.codeType == 0:
		return state, unsupported("a build that hides _PyRuntime or PyCode_Type")
	case minor == 13 || minor == 14:
		return state, state.readDebugOffsets(m, minor)
	}
	var known bool
	if state.layout, known = fixedLayout(minor); !known {
		return state, unsupported(fmt.Sprintf("3.%d", minor))
	}
	return state, nil
}

// readDebugOffsets fills the layout from the _Py_DebugOffsets that begins
// _PyRuntime: groups of 64-bit words, whose places change with the minor version.
func (s *runtimeState) readDebugOffsets(m *snapshot, minor uint64) error {
	word := func(index uint64) uint64 { return m.u64(s.address + 8*index) }
	cookie, version := string(m.bytes(s.address, 8)), word(1)
	const candidateOrFinal = 0xc0
	if m.err == nil && (cookie != "xdebugpy" || version&0xf0 < candidateOrFinal) {
		return unsupported(fmt.Sprintf("an alpha, beta or altered build of 3.%d", minor))
	}
	group := struct{ thread, frame, code, object, bytes, text uint64 }{19, 28, 34, 44, 64, 67}
	if minor == 14 {
		group.thread, group.frame, group.code, group.object, group.bytes, group.text = 22, 31, 39, 50, 74, 77
	}
	s.freeThreaded = word(2) != 0
	s.layout = layout{
		minor:               minor,
		runtimeInterpreters: word(5),
		interpreterNext:     word(8),
		interpreterThreads:  word(9),
		threadNext:          word(group.thread + 2),
		threadInterpreter:   word(group.thread + 3),
		threadFrame:         word(group.thread + 4),
		threadHandle:        word(group.thread + 5),
		threadID:            word(group.thread + 6),
		framePrevious:       word(group.frame + 1),
		frameCode:           word(group.frame + 2),
		frameInstruction:    word(group.frame + 3),
		frameOwner:          word(group.frame + 5),
		codeFile:            word(group.code + 1),
		codeName:            word(group.code + 2),
		codeLines:           word(group.code + 4),
		codeFirstLine:       word(group.code + 5),
		codeBytecode:        word(group.code + 9),
		objectType:          word(group.object + 1),
		objectSize:          word(group.bytes + 1),
		bytesData:           word(group.bytes + 2),
		stringState:         word(group.text + 1),
		stringLength:        word(group.text + 2),
		stringASCIIData:     word(group.text + 3),
		stringCompactData:   word(group.text+3) + 16,
		stringKindShift:     2,
	}
	if minor == 14 && s.freeThreaded {
		s.frameCopyIndex, s.codeCopies, s.stringKindShift = word(group.frame+7), word(group.code+10), 8
	}
	return m.err
}
