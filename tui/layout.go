package tui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

func widthOf(text string) int { return ansi.StringWidth(text) }

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

func clip(text string, width int) string {
	if len(text) <= width {
		return text
	}
	return ansi.Truncate(text, max(width, 0), "…")
}

// fit gives text exactly this width.
func fit(text string, width int) string {
	text = clip(text, width)
	return text + spaces(width-widthOf(text))
}

func fitRight(text string, width int) string {
	text = clip(text, width)
	return spaces(width-widthOf(text)) + text
}

// spread puts two texts at the ends of a line. The right one gives way.
func spread(left, right string, width int) string {
	if gap := width - widthOf(left) - widthOf(right); gap > 0 {
		return left + spaces(gap) + right
	}
	return left
}

// wrap breaks text at spaces, and indents what follows to match the lead and the text's own indent.
func wrap(lead, text string, width int) []string {
	words := strings.TrimLeft(text, " ")
	lead += spaces(len(text) - len(words))
	return hang(lead, strings.Split(ansi.Wrap(words, max(width-widthOf(lead), 8), ""), "\n"))
}

// wrapEach is wrap for several texts under one lead, each on a new line.
func wrapEach(lead string, texts []string, width int) (lines []string) {
	for _, text := range texts {
		lines, lead = append(lines, wrap(lead, text, width)...), spaces(widthOf(lead))
	}
	return lines
}

// hang puts the lead before the first of the lines into which a text was broken, and indents
// the others. A terminal redraws each line alone, so each opens and closes its own colours.
func hang(lead string, lines []string) []string {
	open := ""
	for i, line := range lines {
		lines[i], lead = lead+open+line, spaces(widthOf(lead))
		if open = openColours(open + line); open != "" {
			lines[i] += ansi.ResetStyle
		}
	}
	return lines
}

// openColours returns the sequences of a row since its last reset.
func openColours(row string) string {
	open := ""
	for _, piece := range strings.Split(row, "\x1b[")[1:] {
		if parameters, _, _ := strings.Cut(piece, "m"); strings.Trim(parameters, "0") == "" {
			open = ""
		} else {
			open += "\x1b[" + parameters + "m"
		}
	}
	return open
}

// rule is a line across the screen with a title and a remark in it.
func rule(title, remark string, width int) string {
	left := faint.on("─ ") + title + " "
	if remark != "" {
		remark = " " + remark + faint.on(" ─")
		left = clip(left, max(width-widthOf(remark), width/3))
	}
	return left + faint.on(strings.Repeat("─", max(width-widthOf(left)-widthOf(remark), 0))) + remark
}

// dotted joins the parts that are not empty.
func dotted(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), faint.on(" · "))
}

// exactly pads or cuts lines to a height.
func exactly(lines []string, height int) []string {
	height = max(height, 0)
	return append(lines, make([]string, max(height-len(lines), 0))...)[:height]
}

// selectedLine is marked twice, by a sign and by reverse video, and has one colour at most.
func selectedLine(line string, s style, width int) string {
	return (reverse + s).on(fit("▸"+ansi.TruncateLeft(ansi.Strip(line), 1, ""), width))
}

func badge(text string, s style) string {
	return " " + (bold + reverse + s).on(" "+bare(text)+" ") + " "
}

// labelled is empty when the value is.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

func sideBySide(left, right []string, leftWidth int) []string {
	left = exactly(left, max(len(left), len(right)))
	for i := range right {
		left[i] = fit(left[i], leftWidth) + right[i]
	}
	return left
}

// widthIf is the width of a column that has something to show only sometimes.
func widthIf(shown bool, width int) int {
	if shown {
		return width
	}
	return 0
}

func oneIf(condition bool) int { return widthIf(condition, 1) }

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
