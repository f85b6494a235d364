package progress

import "strings"

// count is a step and its total, which is 0 when unknown.
type count struct{ step, total int64 }

// findFraction finds a count that no word names: the last "[640/60000]" or
// "[640/60000 (1%)]", or a leading "[1,  2000]", or that before a bar of Keras.
func findFraction(text string) (found count, ok bool) {
	if c, rest, ok := cutPair(text, "/"); ok && (strings.HasPrefix(rest, " ━") || strings.HasPrefix(rest, " [=") ||
		strings.HasPrefix(rest, " [>") || strings.HasPrefix(rest, " [.")) {
		return c, true
	}
	if inner, bracketed := strings.CutPrefix(text, "["); bracketed {
		if c, rest, ok := cutPair(inner, ","); ok && strings.HasPrefix(rest, "]") {
			return count{step: c.total}, true // after the epoch
		}
	}
	for {
		before, inner, bracketed := strings.Cut(text, "[")
		if !bracketed {
			return found, ok
		}
		text = inner
		c, rest, isPair := cutPair(inner, "/")
		if isPair && c.step <= c.total && (strings.HasPrefix(rest, "]") || strings.HasPrefix(rest, " (")) && !namesCount(before) {
			found, ok = c, true
		}
	}
}

// namesCount reports whether the text ends in a word that says what is counted next.
func namesCount(text string) bool {
	text = strings.TrimRight(text, " :")
	word := strings.ToLower(text[strings.LastIndexAny(text, " \t")+1:])
	return counterSource(word) != noStep || isBookkeeping(word)
}

// cutPair reads two counts, which may be padded with spaces, and the link between them.
func cutPair(text, link string) (c count, rest string, ok bool) {
	first, rest, ok := cutCount(text)
	if rest, linked := strings.CutPrefix(rest, link); ok && linked {
		second, rest, ok := cutCount(rest)
		return count{first, second}, rest, ok
	}
	return count{}, "", false
}

func cutCount(text string) (n int64, rest string, ok bool) {
	text = strings.TrimLeft(text, " ")
	if rest = strings.TrimLeft(text, "0123456789"); rest == text {
		return 0, rest, false
	}
	n, ok = parseCount(text[:len(text)-len(rest)])
	return n, rest, ok
}
