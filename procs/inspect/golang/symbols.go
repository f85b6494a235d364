package golang

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"sort"
)

// debug/gosym is of no use here: it would load the whole table into the agent,
// and it gives an inlined call's line under its caller's name.

// moduleData is the start of runtime.moduledata.
type moduleData struct {
	Header                                 uint64
	Names, Units, Files, Values, Functions slice
	Index                                  slice // of indexEntry, by address
	_                                      [3]uint64
	Text, EndText                          uint64
	_                                      [4]uint64
	BSS, EndBSS                            uint64
	_                                      [10]uint64
	FunctionData                           uint64
}

// tableHeader is the start of runtime.pcHeader.
type tableHeader struct {
	Magic       uint32
	_           uint16
	Quantum     uint8 // the size of the shortest instruction
	PointerSize uint8
}

type indexEntry struct{ Start, Function uint32 }

// function is runtime._func. The offsets of its tables, and then of its data, follow it.
type function struct {
	Start, Name  uint32
	_            [3]uint32
	Files, Lines uint32
	TableCount   uint32
	Unit         uint32
	_            [7]byte
	DataCount    uint8
}

// inlinedCall is runtime.inlinedCall.
type inlinedCall struct{ _, Name, CallSite, _ uint32 }

// Which of a function's tables and data describe inlining.
const inlineTable, inlineData = 2, 3

func (p *Program) readTables(address uint64) bool {
	const magic = 0xfffffff1
	p.tables = read[moduleData](p.memory, address)
	header := read[tableHeader](p.memory, p.tables.Header)
	p.quantum = uint64(header.Quantum)
	return header.Magic == magic && header.PointerSize == 8
}

// callsBefore returns the call that returns to an address, then those that it
// was inlined into. It is nil for an address in no Go function.
func (p *Program) callsBefore(returnAddress uint64) []Frame {
	const remembered = 4096
	calls, known := p.calls[returnAddress]
	if !known {
		if len(p.calls) >= remembered {
			clear(p.calls)
		}
		calls = p.callsAt(returnAddress - 1)
		p.calls[returnAddress] = calls
	}
	return calls
}

func (p *Program) callsAt(pc uint64) []Frame {
	t := &p.tables
	entry := func(i int) indexEntry { return read[indexEntry](p.memory, t.Index.Data+8*uint64(i)) }
	next := sort.Search(int(min(t.Index.Len, math.MaxInt32)), func(i int) bool { return t.Text+uint64(entry(i).Start) > pc })
	if next == 0 || pc >= t.EndText {
		return nil
	}
	address := t.Functions.Data + uint64(entry(next-1).Function)
	f := read[function](p.memory, address)
	trailer := func(i uint32) uint32 { return read[uint32](p.memory, address+uint64(binary.Size(f))+4*uint64(i)) }

	var inlined uint32
	if f.TableCount > inlineTable && f.DataCount > inlineData {
		inlined = trailer(inlineTable)
	}
	var calls []Frame
	for offset := pc - t.Text - uint64(f.Start); len(calls) < mostFrames; {
		file := read[uint32](p.memory, t.Units.Data+4*(uint64(f.Unit)+uint64(p.value(f.Files, offset))))
		call, index := inlinedCall{Name: f.Name}, p.value(inlined, offset)
		if index >= 0 {
			call = read[inlinedCall](p.memory, t.FunctionData+uint64(trailer(f.TableCount+inlineData))+uint64(index*binary.Size(call)))
		}
		calls = append(calls, Frame{symbol: p.text(t.Names, call.Name), File: p.text(t.Files, file), Line: p.value(f.Lines, offset)})
		if index < 0 {
			return calls
		}
		offset = uint64(call.CallSite)
	}
	return nil
}

// value looks up an offset into a function in one of its tables, or returns -1.
// A table is pairs of varints: a change of the value, and how many instructions it then holds for.
func (p *Program) value(table uint32, offset uint64) int {
	const longest = 64 << 10
	if table == 0 {
		return -1
	}
	pairs := bufio.NewReaderSize(io.NewSectionReader(p.memory, int64(p.tables.Values.Data)+int64(table), longest), 512)
	for value, end := int64(-1), uint64(0); ; {
		change, _ := binary.ReadVarint(pairs)
		length, err := binary.ReadUvarint(pairs)
		if err != nil || length == 0 || change == 0 && end > 0 {
			return -1
		}
		if value, end = value+change, end+length*p.quantum; offset < end {
			return int(value)
		}
	}
}

func (p *Program) text(table slice, offset uint32) string {
	const longest = 1024
	if uint64(offset) >= table.Len {
		return ""
	}
	name, _, _ := bytes.Cut(p.memory.bytes(table.Data+uint64(offset), longest), []byte{0})
	return string(name)
}
