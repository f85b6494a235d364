// Package screentext makes workers' text safe to show: whatever a worker
// prints, it cannot move the cursor, set the title or write the clipboard.
package screentext

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Coloured keeps one line's text, tabs and colours, and drops every other
// control character and escape sequence. A colour that it opens, it closes.
func Coloured(line string) string { return clean(line, true) }

// Bare is Coloured without the colours.
func Bare(line string) string { return clean(line, false) }

func clean(line string, colours bool) string {
	line = strings.ToValidUTF8(line, "\uFFFD")
	var out strings.Builder
	coloured := false
	for {
		at := strings.IndexFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\t' })
		if at < 0 {
			break
		}
		out.WriteString(line[:at])
		line = line[at:]
		if line[0] != ansi.ESC {
			line = strings.TrimLeftFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != ansi.ESC })
			continue
		}
		sequence, _, size, _ := ansi.DecodeSequence(line, ansi.NormalState, nil)
		if colours && isColour(sequence) {
			out.WriteString(sequence)
			coloured = true
		}
		line = strings.TrimLeftFunc(line[max(size, 1):], func(r rune) bool { return r == unicode.ReplacementChar })
	}
	if out.Len() == 0 {
		return strings.ToValidUTF8(line, "\uFFFD")
	}
	out.WriteString(line)
	if coloured {
		out.WriteString(ansi.ResetStyle)
	}
	return strings.ToValidUTF8(out.String(), "\uFFFD") // a sequence may end within a character
}

func isColour(sequence string) bool {
	parameters, isCSI := strings.CutPrefix(sequence, "\x1b[")
	return isCSI && strings.TrimLeft(parameters, "0123456789;:") == "m"
}

// Current is what a terminal would show of a line that a progress bar redraws
// with carriage returns: its last version that is not empty.
func Current(line string) string {
	line = strings.TrimRight(line, "\r")
	line = line[strings.LastIndexByte(line, '\r')+1:]
	if !strings.Contains(line, "\b") {
		return line
	}
	// Line editors and Keras step back and write over what was there.
	var cells []rune
	cursor := 0
	for i, piece := range strings.Split(line, ansi.EraseLineRight) {
		if i > 0 {
			cells = cells[:cursor]
		}
		for _, r := range ansi.Strip(piece) {
			switch {
			case r == '\b':
				cursor = max(0, cursor-1)
				continue
			case cursor == len(cells):
				cells = append(cells, r)
			default:
				cells[cursor] = r
			}
			cursor++
		}
	}
	return string(cells)
}
