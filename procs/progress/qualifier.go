package progress

import (
	"slices"
	"strings"
)

// role is what a word says about the metrics that follow it.
type role int

const (
	plainWord role = iota
	training       // they are of the training data, as unqualified ones are taken to be
	heldOut        // they are of other data, until the line says otherwise
	statistic      // the next one is an average or the like
)

func roleOf(lower string) role {
	switch lower {
	case "train", "training", "trn":
		return training
	case "val", "valid", "validate", "validating", "validation", "dev", "test", "testing", "eval", "evaluate", "evaluating", "evaluation":
		return heldOut
	case "best", "avg", "average", "averaged", "mean", "median", "min", "max", "final", "total", "running", "smoothed", "ema":
		return statistic
	}
	return plainWord
}

func (r role) namesData() bool { return r == training || r == heldOut }

// namer keeps the metrics of one line apart by the words before them.
type namer struct {
	heldOut  string   // the "Test" of "Test set: loss 0.3, acc 0.9"
	adjacent []string // the qualifiers right before the next word
	previous string   // the word right before it
	subject  string   // the "loss" of "loss: train 0.5, val 0.6"
}

// pass takes in a word that has no value. rest is what follows it.
func (n *namer) pass(word, lower, rest string) {
	const mostAdjacent = 3
	role := roleOf(lower)
	switch {
	case role == training:
		n.heldOut = ""
	case role == heldOut:
		n.heldOut = word
	case soundsLikeMetric(lower):
		n.subject = word
	}
	word = strings.TrimRight(word, ".")
	if rest = strings.TrimLeft(rest, " "); rest == "" || rest[0] < 'A' || !isNamePart(rune(rest[0])) {
		n.adjacent, n.previous = nil, ""
	} else if n.previous = word; role == plainWord || len(n.adjacent) == mostAdjacent {
		n.adjacent = nil
	} else {
		n.adjacent = append(n.adjacent, word)
	}
}

// skip takes in a word whose number is no metric.
func (n *namer) skip() { n.adjacent, n.previous = nil, "" }

// name makes the metric of a word and its value. earlier are those of the line so far.
func (n *namer) name(word string, value float64, earlier []metric) metric {
	defer n.skip()
	name := strings.Join(append(n.adjacent, word), "_")
	lower := strings.ToLower(name)
	if n.heldOut != "" && !isLearningRate(lower) && !hasPart(lower, func(part string) bool { return roleOf(part).namesData() }) {
		// A second loss on the line of a "val loss" is another one.
		if scoped := n.heldOut + "_" + name; !slices.ContainsFunc(earlier, func(m metric) bool { return m.name == scoped }) {
			name = scoped
		}
	}
	m := metric{name: name, value: value}
	if n.adjacent == nil {
		m.after = n.previous
	}
	return m
}

// tellApart gives namesakes the words before them, as in "policy loss 0.1, value loss 0.3".
func tellApart(metrics []metric) {
	if len(metrics) < 2 {
		return
	}
	uses := map[string]int{}
	for _, m := range metrics {
		uses[m.name]++
	}
	for i, m := range metrics {
		if uses[m.name] > 1 && m.after != "" {
			metrics[i].name = m.after + "_" + m.name
		}
	}
}

// headingOf returns the "Test" of a line such as "Test Error:", which is about the next.
func headingOf(text string) string {
	const longest = 40
	if text = strings.TrimSpace(text); len(text) <= longest && strings.HasSuffix(text, ":") {
		if word, _ := nextName(text); roleOf(strings.ToLower(word)) == heldOut {
			return word
		}
	}
	return ""
}
