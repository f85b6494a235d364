package python

import "hash/crc32"

// A frame's variables are pointers in a row, with its stack of operands behind them.

// variables returns the address of a frame's first variable. The tests check
// these places against every version.
func (r reader) variables(frame uint64) uint64 {
	switch r.minor {
	case 9:
		return frame + 360
	case 10:
		return frame + 352
	case 14:
		return frame + 80
	}
	return frame + 72
}

// operandsField is where a frame points to its operands: up to 3.10 to the
// first, and from then on past the last, by an index or, in 3.14, a pointer.
const operandsField = 64

// variablesSum changes, with few exceptions, when a variable is given another object.
func (r reader) variablesSum(frame, code uint64) uint32 {
	const most = 64 * 8
	size := r.u64(frame+operandsField) - r.variables(frame)
	if r.minor >= 11 {
		names := r.u64(code + r.codeFile - 16) // co_localsplusnames
		size = 8 * r.u64(names+r.objectSize)
	}
	return crc32.ChecksumIEEE(r.bytes(r.variables(frame), min(size, most)))
}

// lastOperand returns the top of a suspended frame's stack.
func (r reader) lastOperand(frame uint64) uint64 {
	var end uint64
	switch r.minor {
	case 9:
		end = r.u64(frame + 72)
	case 10:
		end = r.u64(frame+operandsField) + 8*r.u32(frame+80)
	case 14:
		end = r.u64(frame + operandsField)
	default:
		end = r.variables(frame) + 8*r.u32(frame+operandsField)
	}
	return r.reference(end - 8)
}

// reference reads a frame's pointer to an object, which from 3.14 is tagged.
func (r reader) reference(address uint64) uint64 { return r.u64(address) &^ 3 }
