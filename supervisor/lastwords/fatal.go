package lastwords

import (
	"slices"
	"strings"
)

// Fatal is what Python and the C++ runtime say as a signal ends the process.
type Fatal struct {
	// At is the innermost frame in the user's own code.
	At Frame
	// Elsewhere is set when the signal struck a thread with no such frame. At is then the main thread's.
	Elsewhere bool
	// Thrown is the C++ exception that nothing caught, with its what().
	Thrown string
}

// withoutFatalDump cuts off what faulthandler prints at a fatal signal, and reads it.
func withoutFatalDump(lines []string) ([]string, Fatal) {
	start := slices.IndexFunc(lines, startsDump)
	if start < 0 {
		return lines, Fatal{Thrown: thrown(lines)}
	}
	fatal := Fatal{Thrown: thrown(lines[:start])}
	dump := lines[start+1:]
	if next := slices.IndexFunc(dump, startsDump); next >= 0 { // of another process
		dump = dump[:next]
	}
	var main Frame
	for i, line := range dump {
		switch {
		case strings.HasPrefix(line, "Current thread 0x"), strings.HasPrefix(line, "Stack (most recent call first)"):
			fatal.At = innermost(dump[i+1:])
			main = fatal.At
		case strings.HasPrefix(line, "Thread 0x"): // the oldest comes last
			main = innermost(dump[i+1:])
		}
	}
	if fatal.At.Line == 0 && main.Line > 0 {
		fatal.At, fatal.Elsewhere = main, true
	}
	return lines[:start+1], fatal
}

func startsDump(line string) bool { return strings.Contains(line, "Fatal Python error: ") }

// innermost returns the first user frame of the stack with which the lines start.
func innermost(lines []string) (at Frame) {
	for i := 0; i < len(lines) && isIndented(lines[i]) && at.Line == 0; i++ {
		at = userFrame(lines[i])
	}
	return at
}

// thrown reads libstdc++'s last report of an uncaught exception.
func thrown(lines []string) string {
	for i, line := range slices.Backward(lines) {
		_, kind, found := strings.Cut(line, "terminate called after throwing an instance of '")
		if !found {
			continue
		}
		kind, _, _ = strings.Cut(kind, "'")
		for _, next := range lines[i+1 : min(len(lines), i+shownLines)] { // other threads may write between
			if _, what, found := strings.Cut(next, "  what():  "); found && what != kind {
				return kind + ": " + withoutSourcePath(what)
			}
		}
		return kind
	}
	return ""
}

// withoutSourcePath drops a leading "[enforce fail at /build/…/pair.cc:456] ", which would push the message off the screen.
func withoutSourcePath(what string) string {
	if place, message, found := strings.Cut(what, "] "); found && strings.HasPrefix(place, "[") && strings.Contains(place, "/") {
		return message
	}
	return what
}
