package python

// lineAt returns the source line of the instruction at a byte offset in a
// function that begins on line first. An instruction that the compiler gave no
// line gets that of the one before it.
func lineAt(minor uint64, table []byte, first, offset int) int {
	switch {
	case offset < 0: // the frame has not started
		return first
	case minor == 9:
		return lineFromStarts(table, first, offset)
	case minor == 10:
		return lineFromRanges(table, first, offset)
	}
	return lineFromLocations(table, first, offset)
}

// lineFromStarts reads pairs of the distance to the next line's start, and the step to that line.
func lineFromStarts(table []byte, line, offset int) int {
	for ; len(table) >= 2; table = table[2:] {
		if offset -= int(table[0]); offset < 0 {
			break
		}
		line += int(int8(table[1]))
	}
	return line
}

// lineFromRanges reads pairs of a range's length, and the step to its line.
func lineFromRanges(table []byte, line, offset int) int {
	const noLine = -128
	for ; len(table) >= 2 && offset >= 0; table = table[2:] {
		if step := int8(table[1]); step != noLine {
			line += int(step)
		}
		offset -= int(table[0])
	}
	return line
}

// lineFromLocations reads entries of varying size. Only an entry's first byte
// has the top bit; it holds the entry's form and how many code units it covers.
func lineFromLocations(table []byte, line, offset int) int {
	const sameLine, nextLine, lineAfterNext, withoutColumns, long = 10, 11, 12, 13, 14
	for i, head := range table {
		if head&0x80 == 0 {
			continue
		}
		switch form := int(head >> 3 & 0xf); form {
		case nextLine, lineAfterNext:
			line += form - sameLine
		case withoutColumns, long:
			line += signedVarint(table[i+1:])
		}
		if offset -= 2 * (int(head&7) + 1); offset < 0 {
			break
		}
	}
	return line
}

// signedVarint reads groups of six bits, lowest first, whose lowest bit is the sign.
func signedVarint(data []byte) int {
	const more, maxGroups = 0x40, 6
	value := 0
	for i, group := range data[:min(len(data), maxGroups)] {
		value |= int(group&(more-1)) << (6 * i)
		if group&more == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}
