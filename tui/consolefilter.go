package tui

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// consoleFilter passes what a line editor needs of a worker's output: text,
// colours, cursor movement and erasing. It writes each sequence afresh from its
// parsed numbers, so titles, the clipboard, modes and queries cannot get through,
// however they are cut into chunks.
type consoleFilter struct {
	terminal bool // otherwise only text passes
	parser   *ansi.Parser
	out      []byte
}

// editingFinals end the sequences that insert, move, erase, delete and colour.
const editingFinals = "@ABCDGHJKPXm"

func newConsoleFilter(terminal bool) *consoleFilter {
	f := &consoleFilter{terminal: terminal, parser: ansi.NewParser()}
	f.parser.SetHandler(ansi.Handler{Print: f.text, Execute: f.control, HandleCsi: f.sequence})
	return f
}

func (f *consoleFilter) clean(data []byte) []byte {
	f.out = nil
	for _, b := range data {
		if b == '\n' { // a sequence that never ends must not swallow the prompt
			f.parser.Reset()
		}
		f.parser.Advance(b)
	}
	return f.out
}

func (f *consoleFilter) text(r rune) {
	if !unicode.IsControl(r) {
		f.out = utf8.AppendRune(f.out, r)
	}
}

func (f *consoleFilter) control(b byte) {
	if b == '\n' && f.terminal {
		f.out = append(f.out, '\r')
	}
	if b == '\n' || b == '\t' || f.terminal && (b == '\r' || b == '\b' || b == '\a') {
		f.out = append(f.out, b)
	}
}

func (f *consoleFilter) sequence(cmd ansi.Cmd, params ansi.Params) {
	const eraseScrollback = 3
	first, _, _ := params.Param(0, 0)
	if !f.terminal || cmd.Prefix() != 0 || cmd.Intermediate() != 0 || strings.IndexByte(editingFinals, cmd.Final()) < 0 ||
		cmd.Final() == 'J' && first == eraseScrollback {
		return
	}
	f.out = append(f.out, "\x1b["...)
	for i, param := range params {
		if n := param.Param(-1); n >= 0 {
			f.out = strconv.AppendInt(f.out, int64(n), 10)
		}
		if i < len(params)-1 {
			f.out = append(f.out, map[bool]byte{false: ';', true: ':'}[param.HasMore()])
		}
	}
	f.out = append(f.out, cmd.Final())
}
