package tui

import (
	"strings"
	"unicode/utf8"
)

const (
	ctrlC     = 0x03
	ctrlU     = 0x15
	deleteKey = 0x7f
)

// lineEditor does for a worker on pipes what a terminal would: it echoes, erases, and hands over whole lines.
type lineEditor struct{ line []byte }

func (e *lineEditor) feed(keys []byte) (echo string, send []byte) {
	for _, key := range keys {
		switch key {
		case '\r', '\n':
			echo, send, e.line = echo+"\n", append(append(send, e.line...), '\n'), nil
		case ctrlC:
			echo, send, e.line = echo+"^C", append(send, key), nil
		case ctrlU:
			echo += e.erase(len(e.line))
		case deleteKey, '\b':
			_, last := utf8.DecodeLastRune(e.line)
			echo += e.erase(last)
		default:
			if key >= ' ' {
				echo, e.line = echo+string([]byte{key}), append(e.line, key)
			}
		}
	}
	return echo, send
}

func (e *lineEditor) erase(bytes int) (echo string) {
	keep := len(e.line) - bytes
	echo, e.line = strings.Repeat("\b \b", widthOf(string(e.line[keep:]))), e.line[:keep]
	return echo
}
