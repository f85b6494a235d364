package tui

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"

	"ranktop/supervisor/snapshot"
	"ranktop/tui/screentext"
)

// bare makes text from a worker, a host or ssh into one harmless line.
func bare(text string) string {
	return expandTabs(screentext.Bare(strings.ReplaceAll(text, "\n", " ")))
}

// coloured is one line of a worker's output as a terminal would show it.
func coloured(line string) string {
	return expandTabs(screentext.Coloured(screentext.Current(line)))
}

func expandTabs(line string) string {
	const tabStop = 8
	if !strings.Contains(line, "\t") {
		return line
	}
	var out strings.Builder
	pieces := strings.Split(line, "\t")
	for _, piece := range pieces[:len(pieces)-1] {
		out.WriteString(piece + spaces(tabStop-widthOf(piece)%tabStop))
	}
	return out.String() + pieces[len(pieces)-1]
}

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

// wrap breaks text at spaces, and indents what follows the lead to match it.
func wrap(lead, text string, width int) []string {
	indent := widthOf(lead)
	lines := strings.Split(ansi.Wrap(text, max(width-indent, 8), ""), "\n")
	return hang(lead, lines)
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

func number[T int | int64](n T) string { return strconv.FormatInt(int64(n), 10) }

// nonZero leaves a reading that is not known yet blank.
func nonZero(n int) string {
	if n == 0 {
		return ""
	}
	return number(n)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// span writes a duration in its two largest units.
func span(d time.Duration) string {
	switch s := int(max(d, 0).Seconds()); {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}

func countdown(deadline *snapshot.Deadline, now time.Time) string {
	if deadline == nil {
		return ""
	}
	return bare(deadline.Name) + " " + span(deadline.At.Sub(now)+time.Second-1)
}

// size writes bytes as top does: "1.2G".
func size(bytes int64) string {
	if bytes <= 0 {
		return ""
	}
	return strings.TrimSuffix(strings.Replace(humanize.IBytes(uint64(bytes)), " ", "", 1), "iB")
}

// reading writes a metric in at most nine cells.
func reading(value float64) string {
	if magnitude := math.Abs(value); magnitude != 0 && (magnitude < 1e-3 || magnitude >= 1e7) {
		return strconv.FormatFloat(value, 'e', 2, 64)
	} else if magnitude > 0 && magnitude < 1 {
		return strconv.FormatFloat(value, 'f', 4, 64)
	} else if magnitude >= 1e3 || value == math.Trunc(value) {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return fmt.Sprintf("%#.4g", value)
}

// bar draws a share between 0 and 1.
func bar(share float64, width int, s style) string {
	full := int(min(max(share, 0), 1) * float64(width))
	return s.on(strings.Repeat("━", full)) + faint.on(strings.Repeat("─", width-full))
}

// lasted is the time from start to end, or to now while there is no end.
func lasted(start, end, now time.Time) string {
	if start.IsZero() {
		return ""
	}
	if end.IsZero() {
		end = now
	}
	return span(end.Sub(start))
}

func elapsed(run *snapshot.Header, now time.Time) string {
	if run.State.Over() && run.Ended.IsZero() { // a lost run
		return ""
	}
	return lasted(run.Started, run.Ended, now)
}

// ago gives only the largest unit: "3h ago".
func ago(then, now time.Time) string {
	if then.IsZero() {
		return ""
	}
	age := span(now.Sub(then))
	return age[:strings.IndexAny(age, "dhms")+1] + " ago"
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func badge(text string, s style) string {
	return " " + (bold + reverse + s).on(" "+bare(text)+" ") + " "
}
