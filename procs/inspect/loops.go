package inspect

import (
	"math"
	"regexp"
	"strings"
	"sync"
)

// Python's loops are read by their indentation and by the look of their lines.

// statement returns the depth and first word of a line of Python, unless the
// line cannot start a statement.
func statement(line string) (depth int, keyword string, ok bool) {
	code := strings.TrimLeft(line, " \t")
	keyword, _, _ = strings.Cut(strings.TrimSpace(strings.TrimPrefix(code, "async ")), " ")
	return len(line) - len(code), strings.TrimSuffix(keyword, ":"), keyword != "" && keyword[0] != '#' && keyword[0] != ')'
}

// enclosingLoop returns the index of the loop that holds the last line, or -1.
func enclosingLoop(lines []string) int {
	within := math.MaxInt
	for i := len(lines) - 1; i >= 0 && within > 0; i-- {
		depth, keyword, ok := statement(lines[i])
		if !ok || depth >= within {
			continue
		}
		switch within = depth; keyword {
		case "for", "while":
			return i
		case "def", "class":
			return -1
		}
	}
	return -1
}

// loop is what the body of a loop holds.
type loop struct {
	head   string
	breaks bool
	body   Body
}

// loopAround reads the innermost loop that holds the line with this index.
func loopAround(lines []string, at int) loop {
	head := enclosingLoop(lines[:at+1])
	if head < 0 {
		return loop{}
	}
	l := readLoop(lines[head:])
	// A sleep that is followed by a fresh start skips the work.
	skips := at+1 < len(lines) && strings.TrimSpace(lines[at+1]) == "continue" && strings.Contains(lines[at], "sleep(")
	if skips && l.body == Works && strings.HasPrefix(l.head, "while ") {
		l.body = Asks
	}
	return l
}

// readLoop reads the loop that starts at the first line.
func readLoop(lines []string) loop {
	outer, _, _ := statement(lines[0])
	l := loop{head: shorten(lines[0]), body: Waits}
	var open int // brackets
	var retries, tried, works bool
	handler := math.MaxInt // the depth of the except clause that a line is in
	for i, line := range lines {
		depth, keyword, ok := statement(line)
		code := strings.TrimSpace(idioms().inert.ReplaceAllString(line, ""))
		continues := open > 0
		open = max(0, open+strings.Count(code, "(")+strings.Count(code, "[")+strings.Count(code, "{")-
			strings.Count(code, ")")-strings.Count(code, "]")-strings.Count(code, "}"))
		if ok && i > 0 && depth <= outer {
			works = works || continues // a long string has upset the count
			break
		}
		if !ok || continues || i == 0 {
			continue
		}
		if depth <= handler {
			handler = math.MaxInt
		}
		switch keyword {
		case "except":
			handler, retries = depth, tried
		case "break", "return":
			l.breaks, tried = true, tried || handler == math.MaxInt && insideTry(lines[:i+1])
		}
		switch body := bodyOf(keyword, code); {
		case body == Works && handler == math.MaxInt:
			works = true
		case body != Waits:
			l.body = Asks
		}
	}
	switch {
	case works && retries: // it ends as soon as it gets through
		l.body = Asks
	case works || idioms().steps.MatchString(lines[0]):
		l.body = Works
	}
	return l
}

// insideTry reports whether the last line is directly under a try.
func insideTry(lines []string) bool {
	own, _, _ := statement(lines[len(lines)-1])
	for i := len(lines) - 2; i >= 0; i-- {
		if depth, keyword, ok := statement(lines[i]); ok && depth < own {
			return keyword == "try"
		}
	}
	return false
}

// bodyOf judges one statement. Whatever is not known to be part of waiting is work.
func bodyOf(keyword, code string) Body {
	is := idioms()
	switch keyword {
	case "if", "elif", "while":
		if is.steps.MatchString(code) {
			return Works
		}
		return Waits
	case "else", "try", "finally", "break", "continue", "pass", "raise", "assert", "return":
		return Waits
	case "except", "with", "for":
		return Asks
	}
	target, value := "", code
	if match := is.assignment.FindStringSubmatch(code); match != nil {
		target, value = match[1], match[2]
	}
	callee, _, calls := strings.Cut(value, "(")
	switch {
	case target == "" && (!calls && keyword != "yield" && keyword != "await" || is.idles.MatchString(callee)):
		return Waits
	case is.steps.MatchString(value):
		return Works
	case is.counts.MatchString(target), calls && is.asks.MatchString(callee), is.answers.MatchString(target):
		return Asks
	}
	return Works
}

var idioms = sync.OnceValue(func() (is struct{ inert, assignment, idles, counts, asks, answers, steps *regexp.Regexp }) {
	is.inert = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|#.*`)
	is.assignment = regexp.MustCompile(`^([\w.,*\[\] ]+?) *[-+*/|]?= *([^=].*)?$`)
	is.idles = regexp.MustCompile(`(?i)sleep|wait\w*$|pause|back_?off|print|\blog|_log|warn|std(out|err)`)
	is.counts = regexp.MustCompile(`(?i)attempt|retr(y|ies)|tries|wait|elapsed|delay|back_?off|sleep|\bnow$`)
	is.asks = regexp.MustCompile(`(?i)exists|\bis_?[a-z]|ready|status|poll|health|\bping|describe|\b(glob|listdir|stat|len|refresh|reload)$`)
	is.answers = regexp.MustCompile(`(?i)^(status|ready|found|alive)$`)
	is.steps = regexp.MustCompile(`(?i)(\b|_)(next|step|advance|tick|pop\w*|read(line)?)\(`)
	return is
})
