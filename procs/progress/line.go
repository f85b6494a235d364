// Package progress reads steps and metrics from what a worker prints.
package progress

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Marker starts a line in which a worker states its progress exactly.
const Marker = "@ranktop"

// source is what kind of text gave a step. A line may hold several, and a job
// may print several kinds of line; the highest counts.
type source int

const (
	noStep source = iota
	epochWord
	fraction // a count that no word names
	bar      // tqdm, or a boosting round
	stepWord
	marked
)

const (
	maxMetrics   = 32
	maxNameBytes = 48
	maxStep      = 1 << 53
)

// line is what one line says.
type line struct {
	source      source
	step, total int64  // total is 0 when unknown
	fraction    *count // which the reader may take for the step
	rows        *int64
	metrics     []metric
	heading     string // qualifies the metrics of the next line
}

type metric struct {
	name  string
	value float64
	after string // the word before the name
}

func (l *line) offer(from source, step, total int64) {
	if from > l.source {
		l.source, l.step, l.total = from, step, total
	}
}

// parseLine reads a line, under the heading that the one before it may have been.
func parseLine(text, heading string) line {
	if strings.Contains(text, "\x1b") {
		text = ansi.Strip(text)
	}
	if _, fields, found := strings.Cut(text, Marker+" "); found {
		return parseMarked(fields)
	}
	l := line{heading: headingOf(text)}
	text = l.readBar(l.readRound(text))
	names := namer{heldOut: heading}
	var unsure []metric
	for word, rest := nextName(text); word != ""; word, rest = nextName(rest) {
		lower := strings.ToLower(word)
		namesData := roleOf(lower).namesData()
		if namesData {
			rest = strings.TrimPrefix(rest, ")") // "loss (val): 0.3"
		}
		number, assigned, after := nextNumber(rest)
		// The number in timm's "Train: 3 [50/1251]" or "Test: [0/48]" is no value.
		stated := strings.HasPrefix(rest, "=") || assigned && l.source == bar
		if number == "" || namesData && isWhole(number) && !stated {
			names.pass(word, strings.TrimRight(lower, "."), rest)
			continue
		}
		rest = after
		value, isValue := parseValue(number, after)
		switch from := counterSource(lower); {
		case from != noStep:
			l.readCounter(from, number, after)
			if heading != "" && names.heldOut == heading { // training has gone on
				names.heldOut = ""
			}
		case !isValue:
		case namesData && names.subject != "":
			l.metrics = append(l.metrics, metric{name: word + "_" + names.subject, value: value})
		case soundsLikeMetric(lower):
			l.metrics = append(l.metrics, names.name(word, value, l.metrics))
		case assigned && !isBookkeeping(lower):
			unsure = append(unsure, names.name(word, value, unsure))
		}
		names.skip()
	}
	// Without a metric, "[1/3]" may count files to compile. A pass over held-out data has a count of its own.
	if len(l.metrics) > 0 && l.source < fraction && names.heldOut == "" {
		if c, found := findFraction(text); found {
			l.fraction = &c
		}
	}
	// Any name=number is a metric beside a step, but elsewhere it is likelier a setting.
	if l.source != noStep || l.fraction != nil {
		l.metrics = append(l.metrics, unsure...)
	}
	tellApart(l.metrics)
	l.metrics = slices.DeleteFunc(l.metrics, func(m metric) bool { return len(m.name) > maxNameBytes })
	return l
}

func (l *line) readCounter(from source, number, after string) {
	if step, ok := parseCount(number); ok {
		l.offer(from, step, totalAfter(after))
	}
	// PyTorch's ImageNet example and its many descendants print "Epoch: [3][10/5005]".
	if inner, found := strings.CutPrefix(after, "]["); found {
		number, _, after := nextNumber(inner)
		if step, ok := parseCount(number); ok {
			l.offer(stepWord, step, totalAfter(after))
		}
	}
}

// parseValue takes "Accuracy: 9900/10000" for a share.
func parseValue(number, after string) (float64, bool) {
	value, err := strconv.ParseFloat(number, 64)
	if strings.HasPrefix(after, "/") && isWhole(number) {
		if total := totalAfter(after); total > 0 {
			value /= float64(total)
		}
	}
	return value, err == nil && !hasUnit(after)
}

func isWhole(number string) bool { return strings.Trim(number, "0123456789") == "" }

func parseMarked(fields string) line {
	var l line
	var total int64
	for field := range strings.FieldsSeq(fields) {
		name, text, _ := strings.Cut(field, "=")
		count, isCount := parseCount(strings.TrimSuffix(text, ".0")) // as Python prints n / 2
		switch value, err := strconv.ParseFloat(text, 64); {
		case name == "step" && isCount:
			l.offer(marked, count, 0)
		case name == "total" && isCount:
			total = count
		case name == "rows" && isCount:
			l.rows = &count
		case err == nil && isMetricName(name):
			l.metrics = append(l.metrics, metric{name: name, value: value})
		}
	}
	l.total = total
	return l
}

// isMetricName keeps names short, and fit for a screen and for JSON.
func isMetricName(name string) bool {
	unfit := func(r rune) bool { return r == unicode.ReplacementChar || !unicode.IsPrint(r) }
	return name != "" && len(name) <= maxNameBytes && !strings.ContainsFunc(name, unfit)
}

// readRound takes the round off a line of XGBoost or LightGBM ("[12]\t…") or CatBoost ("12:\t…").
func (l *line) readRound(text string) string {
	head, rest, found := strings.Cut(text, "\t")
	if !found || head == "" {
		return text
	}
	number := strings.TrimSuffix(head, ":")
	if open := strings.LastIndexByte(head, '['); open >= 0 && strings.HasSuffix(head, "]") {
		number = head[open+1 : len(head)-1]
	}
	step, ok := parseCount(number)
	if !ok || number == head || !strings.Contains(rest, ":") {
		return text
	}
	l.offer(bar, step, 0)
	return strings.ReplaceAll(rest, "'s ", "-") // LightGBM writes "valid_0's l2: 0.25"
}

// readBar takes the count from tqdm's "… 12/100 [00:01<00:09, 9it/s, loss=1]" or "12it [00:01, …]".
func (l *line) readBar(text string) string {
	for from := 0; ; {
		open := strings.Index(text[from:], " [")
		if open < 0 {
			return text
		}
		open += from
		from = open + 2
		clock, _, _ := strings.Cut(text[from:min(len(text), from+12)], "<")
		clock, _, _ = strings.Cut(clock, ",")
		if len(clock) < len("00:00") || !strings.Contains(clock, ":") || strings.Trim(clock, "0123456789:") != "" {
			continue
		}
		count := text[strings.LastIndexAny(text[:open], " |")+1 : open]
		done, all, _ := strings.Cut(strings.TrimSuffix(count, "it"), "/")
		if step, ok := parseCount(done); ok && done != count {
			total, _ := parseCount(all)
			l.offer(bar, step, total)
			label := text[:open-len(count)]
			if percent := strings.Index(label, "%|"); percent >= 0 {
				label = strings.TrimRight(label[:percent], "0123456789")
			}
			return label + "; " + text[from+len(clock):]
		}
	}
}

func isNamePart(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-/@.", r)
}

// nextName finds the next word that starts with a letter.
func nextName(text string) (name, rest string) {
	for {
		start := strings.IndexFunc(text, isNamePart)
		if start < 0 {
			return "", ""
		}
		text = text[start:]
		end := strings.IndexFunc(text, func(r rune) bool { return !isNamePart(r) })
		if end < 0 {
			return "", ""
		}
		if name, text = text[:end], text[end:]; name[0] >= 'A' {
			return name, text
		}
	}
}

// nextNumber reads the number that follows a name, and whether = or : stands between.
func nextNumber(text string) (number string, assigned bool, rest string) {
	value := strings.TrimLeft(text, "'\" =:[#")
	assigned = strings.ContainsAny(text[:len(text)-len(value)], "=:")
	value = strings.TrimPrefix(value, "tensor(")
	for _, word := range []string{"nan", "inf", "-inf"} {
		if len(value) >= len(word) && strings.EqualFold(value[:len(word)], word) && !hasUnit(value[len(word):]) {
			return word, assigned, value[len(word):]
		}
	}
	end := 0
	for end < len(value) && (isDigit(value[end]) || strings.IndexByte("+-.eE", value[end]) >= 0 || isThousands(value[end:])) {
		end++
	}
	number = strings.TrimRight(value[:end], "+-.eE")
	return strings.ReplaceAll(number, ",", ""), assigned, value[len(number):]
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// isThousands recognises the ",000" of "12,000".
func isThousands(text string) bool {
	return len(text) >= 4 && text[0] == ',' && strings.Trim(text[1:4], "0123456789") == "" &&
		(len(text) == 4 || !isDigit(text[4]))
}

func hasUnit(after string) bool {
	return after != "" && (after[0] == ':' || after[0]|0x20 >= 'a' && after[0]|0x20 <= 'z')
}

// parseCount returns 0 for what is no count.
func parseCount(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n >= maxStep {
		return 0, false
	}
	return n, true
}

// totalAfter reads the "/100" or " of 100" after a step.
func totalAfter(text string) int64 {
	text = strings.TrimLeft(text, " ")
	for _, link := range []string{"/", "of "} {
		if rest, found := strings.CutPrefix(text, link); found {
			number, _, _ := nextNumber(rest)
			total, _ := parseCount(number)
			return total
		}
	}
	return 0
}

func counterSource(name string) source {
	switch name {
	case "step", "global_step", "train_step", "iter", "iteration", "round", "batch":
		return stepWord
	case "epoch":
		return epochWord
	}
	return noStep
}

func soundsLikeMetric(name string) bool {
	return isLearningRate(name) || hasPart(name, func(part string) bool {
		switch part {
		case "acc", "accuracy", "auc", "rmse", "mae", "mse", "ppl", "perplexity", "lr", "reward", "f1":
			return true
		}
		return strings.HasSuffix(part, "loss")
	})
}

func isLearningRate(name string) bool { return name == "lr" || name == "learning_rate" }

// hasPart tests the parts of a name such as "val/top_1".
func hasPart(name string, test func(string) bool) bool {
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return strings.ContainsRune("_-/@.", r) }) {
		if test(part) {
			return true
		}
	}
	return false
}

func isBookkeeping(name string) bool {
	switch name {
	case "rank", "local_rank", "world_size", "pid", "gpu", "cuda", "line", "port", "v_num":
		return true
	}
	return strings.HasSuffix(name, ".py") // a logger's "train.py:41"
}

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }
