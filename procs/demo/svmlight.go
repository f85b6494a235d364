package demo

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxLineBytes = 64 << 20
	// maxMagnitude keeps the squares and sums of training finite.
	maxMagnitude = 1e30
)

// readSVMLight passes on each line of the form `LABEL [qid:N] INDEX:VALUE... [# comment]`.
// An example's features are valid only during the call.
func readSVMLight(name string, r io.Reader, add func(example) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLineBytes)
	var e example
	number := 1
	for ; lines.Scan(); number++ {
		fields, err := splitLine(lines.Text())
		if len(fields) > 0 {
			if err = e.parse(fields); err == nil {
				err = add(e)
			}
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: the line is longer than the limit of %d MiB", name, number, maxLineBytes>>20)
	}
	return lines.Err()
}

func splitLine(line string) ([]string, error) {
	line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
	data, _, _ := strings.Cut(line, "#")
	if !utf8.ValidString(data) || strings.Contains(data, "\x00") {
		return nil, errors.New("this is not UTF-8 text; decompress the file, or save it as UTF-8")
	}
	if strings.Contains(line, "\r") {
		return nil, errors.New("lines end in a bare carriage return; save the file with LF or CRLF line ends")
	}
	return strings.Fields(data), nil
}

func (e *example) parse(fields []string) (err error) {
	if e.label, err = parseNumber(fields[0]); err != nil {
		return fmt.Errorf("the label %w; a line looks like `1 3:0.5 7:2`", err)
	}
	e.features = e.features[:0]
	for _, field := range fields[1:] {
		index, value, paired := strings.Cut(field, ":")
		if !paired {
			return fmt.Errorf("%.40q is not INDEX:VALUE, such as 3:0.5", field)
		}
		if strings.EqualFold(index, "qid") {
			continue
		}
		var f feature
		if f.index, err = strconv.ParseUint(index, 10, 64); err != nil {
			return fmt.Errorf("the index in %.40q is not a whole number from 0 up", field)
		}
		if f.value, err = parseNumber(value); err != nil {
			return fmt.Errorf("feature %d: %w", f.index, err)
		}
		e.features = append(e.features, f)
	}
	slices.SortFunc(e.features, func(a, b feature) int { return cmp.Compare(a.index, b.index) })
	for i := 1; i < len(e.features); i++ {
		if e.features[i].index == e.features[i-1].index {
			return fmt.Errorf("feature %d is given twice", e.features[i].index)
		}
	}
	return nil
}

func parseNumber(text string) (float64, error) {
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case math.Abs(number) > maxMagnitude:
		return 0, fmt.Errorf("%.40q is beyond the limit of ±%v", text, maxMagnitude)
	case err != nil || math.IsNaN(number):
		return 0, fmt.Errorf("%.40q is not a number such as -1.5", text)
	}
	return number, nil
}
