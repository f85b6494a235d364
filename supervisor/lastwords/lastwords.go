// Package lastwords reads why a worker failed from the end of its output.
package lastwords

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"ranktop/procs/inspect"
)

// Reading is what the end of a worker's output says.
type Reading struct {
	// Exception is its last Python exception, such as "ValueError: bad shard".
	Exception string
	// Uncaught is set when nothing but the exception's own aftermath follows it.
	Uncaught bool
	// Outermost is set when it came up to a module's own code, as an uncaught one does.
	Outermost bool
	// At is the innermost frame in the user's own code, of the exception.
	At    Frame
	Fatal Fatal
	// LostPeer is set when it failed because another worker had.
	LostPeer bool
	// InCollective is set when the words are a framework's own, so the peer was a rank and no other server.
	InCollective bool
	// PortTaken is set when it could not bind a port.
	PortTaken bool
	// Lines are the last few that are worth showing.
	Lines []string
}

// Frame is a place in the source.
type Frame struct {
	File     string
	Line     int
	Function string
}

const (
	shownLines = 6
	// A message may go on for many lines, as XGBoost's stack traces do.
	maxMessageLines = 30
	maxLineBytes    = 400
)

// Read reads the ends of a worker's streams. code is its exit code, or 0 while it runs.
func Read(stdout, stderr string, code int) Reading {
	var r Reading
	lines, fatal := withoutFatalDump(split(stderr))
	chain := lastChain(lines)
	ending := lines[max(0, len(lines)-shownLines):]
	if len(lines) == 0 {
		out := split(stdout)
		ending = out[max(0, len(out)-shownLines):]
	}
	r.Fatal, r.LostPeer = fatal, slices.ContainsFunc(ending, mentionsLostPeer)

	// After an uncaught exception Python exits with 1, however much its exit handlers print.
	if n := len(chain); n > 0 && (len(lines)-chain[n-1].end <= maxMessageLines || code == 1 && chain[n-1].reachesTop(lines)) {
		// What is raised while handling a lost peer is fallout, and so is a peer lost while cleaning up.
		own := len(chain) - 1
		for own > 0 && chain[own].lostPeer && !chain[0].lostPeer {
			own--
		}
		t := chain[own]
		r.Exception, r.LostPeer = lines[t.end], chain[0].lostPeer
		r.Uncaught = !slices.ContainsFunc(aftermath(lines[chain[len(chain)-1].end+1:]), isNewTopic)
		r.Outermost = slices.ContainsFunc(chain, func(t traceback) bool { return t.reachesTop(lines) })
		r.At, ending = t.at, t.excerpt(lines)
	}
	r.InCollective = r.LostPeer && slices.ContainsFunc(ending, mentionsLostRank)
	r.PortTaken = slices.ContainsFunc(ending, mentionsTakenPort)
	r.Lines = slices.Clone(ending)
	return r
}

// split returns the lines that are not blank, as a terminal would show them,
// and without the "[rank2]: " that PyTorch puts before a traceback's.
func split(text string) []string {
	var lines []string
	var inGroup bool
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		line = ansi.Strip(line[strings.LastIndexByte(line, '\r')+1:])
		if tag, rest, found := strings.Cut(line, "]:"); found && strings.HasPrefix(tag, "[rank") && len(tag) < 12 {
			line = strings.TrimPrefix(rest, " ")
		}
		line, inGroup = ungroup(line, inGroup)
		if line = strings.ToValidUTF8(line[:min(len(line), maxLineBytes)], ""); strings.TrimLeft(line, " \t^~") != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// ungroup takes a line out of the box that Python draws around an exception
// group, such as a TaskGroup's, whose members then read as tracebacks in a row.
func ungroup(line string, inGroup bool) (string, bool) {
	drawn := strings.TrimLeft(line, " ")
	switch {
	case drawn == "+ Exception Group "+heading:
		return heading, true
	case inGroup && strings.HasPrefix(drawn, "+-"):
		return "", true
	case inGroup && strings.HasPrefix(drawn, "|"):
		return strings.TrimPrefix(drawn[1:], " "), true
	}
	return line, false
}

type traceback struct {
	start, end int // the heading, and the exception's line
	at         Frame
	atIndex    int
	lostPeer   bool
}

// reachesTop reports whether the exception came up to a module's own code.
func (t traceback) reachesTop(lines []string) bool {
	outermost := lines[t.start+1]
	return strings.HasSuffix(outermost, " in <module>") || strings.HasSuffix(outermost, " in _run_module_as_main")
}

// excerpt is the traceback's end, without the library frames below the user's last.
func (t traceback) excerpt(lines []string) []string {
	end := t.end
	if t.atIndex > 0 {
		for end = t.atIndex + 1; end < t.end && !strings.HasPrefix(strings.TrimSpace(lines[end]), `File "`); {
			end++
		}
	}
	return append(slices.Clone(lines[max(t.start, end-(shownLines-2)):end]), lines[t.end])
}

const heading = "Traceback (most recent call last):"

// lastChain returns the last traceback with those that led to it, oldest first.
func lastChain(lines []string) (chain []traceback) {
	for i := 0; i < len(lines); i++ {
		if !strings.HasSuffix(lines[i], heading) {
			continue
		}
		t := traceback{start: i, end: i + 1}
		for ; t.end < len(lines) && isIndented(lines[t.end]); t.end++ {
			if frame := userFrame(lines[t.end]); frame.Line > 0 {
				t.at, t.atIndex = frame, t.end
			}
		}
		before := lines[max(0, i-1)]
		if i = t.end - 1; t.end == len(lines) || isIgnoredException(before) {
			continue
		}
		for j := t.end; j < min(len(lines), t.end+shownLines) && !isLink(lines[j]) && !strings.HasSuffix(lines[j], heading); j++ {
			t.lostPeer = t.lostPeer || mentionsLostPeer(lines[j])
		}
		// A data loader passes its child's exception on under "Original Traceback".
		if !isLink(before) && !strings.HasPrefix(lines[t.start], "Original") {
			chain = nil
		}
		chain = append(chain, t)
	}
	return chain
}

func isLink(line string) bool {
	return strings.HasPrefix(line, "During handling of the above") || strings.HasPrefix(line, "The above exception was")
}

func isIndented(line string) bool { return unicode.IsSpace(rune(line[0])) }

// aftermath ends where the interpreter is seen to be shutting down.
func aftermath(lines []string) []string {
	if i := slices.IndexFunc(lines, isIgnoredException); i >= 0 {
		return lines[:i]
	}
	return lines
}

func isIgnoredException(line string) bool { return strings.HasPrefix(line, "Exception ignored") }

// isNewTopic tells a program that carries on from the noise of one that is exiting.
func isNewTopic(line string) bool {
	return !isIndented(line) && !containsAny(line, "stack trace", "terminate called", "fatal python error", "warning")
}

// userFrame reads `File "x.py", line 3, in f`, with or without the last comma.
func userFrame(line string) Frame {
	rest, isFrame := strings.CutPrefix(strings.TrimSpace(line), `File "`)
	file, rest, _ := strings.Cut(rest, `", line `)
	number, function, _ := strings.Cut(rest, " in ")
	n, err := strconv.Atoi(strings.TrimSuffix(number, ","))
	if !isFrame || err != nil || n < 1 || !inspect.UserCode(file) {
		return Frame{}
	}
	return Frame{File: file, Line: n, Function: function}
}

func containsAny(line string, phrases ...string) bool {
	line = strings.ToLower(line)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(line, phrase) })
}

func mentionsLostPeer(line string) bool {
	return mentionsLostRank(line) || containsAny(line,
		"connection reset", "connection closed", "connection refused", "connectionreseterror", "connectionabortederror",
		"connectionerror", "broken pipe", "brokenpipeerror", "peer closed", "lost peer")
}

func mentionsLostRank(line string) bool {
	// A check of gloo's own that fails, as on a mismatched collective, is a cause.
	return containsAny(line, "gloo/transport") && !containsAny(line, "enforce fail") || containsAny(line,
		"closed by peer", "connectfullmesh failed", "distnetworkerror", "failed to recv", // gloo and the TCPStore
		"ncclremoteerror", "remote process exited", "nccl communicator was aborted",
		"encountered eof", "allreduce failed", "allgather failed", "broadcast failed", // XGBoost
		"socket recv error", "socket send error", // LightGBM
		"process failed", // MPICH
	)
}

func mentionsTakenPort(line string) bool {
	return containsAny(line, "address already in use", "eaddrinuse") ||
		containsAny(line, "bind") && containsAny(line, "port") && containsAny(line, "fail", "can't", "cannot")
}
