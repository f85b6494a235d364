package python

import (
	"encoding/binary"
	"strings"
)

const (
	maxStringLength = 4096 // characters; a longer name is cut
	maxLineTable    = 8 << 20
)

// frame describes the frame at an address.
func (r reader) frame(address uint64) Frame {
	code := r.reference(address + r.frameCode)
	if !r.require(r.u64(code+r.objectType) == r.codeType) {
		return Frame{}
	}
	frame := Frame{Function: r.text(r.u64(code + r.codeName)), File: r.text(r.u64(code + r.codeFile))}
	first, offset := r.i32(code+r.codeFirstLine), r.instructionOffset(address, code)
	table := r.u64(code + r.codeLines)
	if size := r.u64(table + r.objectSize); r.require(size <= maxLineTable) {
		frame.Line = lineAt(r.minor, r.bytes(table+r.bytesData, size), first, offset)
	}
	if r.err == nil {
		frame.Variables = r.variablesSum(address, code)
		r.forgiveTear()
	}
	return frame
}

// instructionOffset returns how many bytes into its code a frame is.
func (r reader) instructionOffset(frame, code uint64) int {
	const unit = 2
	switch r.minor {
	case 9:
		return r.i32(frame + r.frameInstruction)
	case 10:
		return unit * r.i32(frame+r.frameInstruction)
	}
	bytecode := code + r.codeBytecode
	if r.codeCopies != 0 {
		if index := r.u32(frame + r.frameCopyIndex); index != 0 {
			bytecode = r.u64(r.u64(code+r.codeCopies) + copiesEntries + 8*index)
		}
	}
	offset := int(r.u64(frame+r.frameInstruction) - bytecode)
	r.require(-unit <= offset && offset <= unit*int(r.u64(code+r.objectSize)))
	return offset
}

// text reads a str, which holds its characters in 1, 2 or 4 bytes each.
func (r reader) text(address uint64) string {
	state := r.u32(address+r.stringState) >> r.stringKindShift
	width, compact, ascii := state&7, state&8 != 0, state&16 != 0
	if !r.require(width == 1 || !ascii && (width == 2 || width == 4)) {
		return ""
	}
	start := address + r.stringCompactData
	switch {
	case !compact: // an instance of a subclass
		start = r.u64(start)
	case ascii:
		start = address + r.stringASCIIData
	}
	data := r.bytes(start, width*min(r.u64(address+r.stringLength), maxStringLength))
	if ascii {
		return string(data)
	}
	var text strings.Builder
	for ; len(data) > 0; data = data[width:] {
		var character [4]byte
		copy(character[:], data[:width])
		text.WriteRune(rune(binary.LittleEndian.Uint32(character[:])))
	}
	return text.String()
}
