package tui

import (
	"strings"

	"ranktop/tui/screentext"
)

// bare makes text from a worker, a host or ssh into one harmless line.
func bare(text string) string {
	return expandTabs(screentext.Bare(strings.ReplaceAll(text, "\n", " ")))
}

// bareLines is bare for a text that may have several lines.
func bareLines(text string) []string { return each(strings.Split(strings.TrimSpace(text), "\n"), bare) }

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
