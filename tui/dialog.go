package tui

import (
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
)

// dialog is a question that takes the next key. Any key but a choice's cancels it.
type dialog struct {
	question string
	detail   string
	choices  []choice
	leaves   bool // it asks how to quit, so the end of the run answers it
}

// choice holds its target from the moment of asking, whatever the table does meanwhile.
type choice struct {
	key, label string // a choice without a label is not listed
	do         change
}

func (m *model) confirm(question, detail, verb string, do change) {
	m.dialog = &dialog{question: question, detail: detail, choices: []choice{{"y", verb, do}}}
}

func (m *model) answerDialog(key string) tea.Cmd {
	choices := m.dialog.choices
	m.dialog = nil
	for _, c := range choices {
		if c.key == key {
			return c.do(m)
		}
	}
	return nil
}

// drawOver takes whole lines in the middle, so no wide character is cut in two.
func (d *dialog) drawOver(screen []string, width int) {
	const frameWidth, longestLine = 6, 66
	inner := min(width-frameWidth, longestLine)
	var lines, keys []string
	for _, line := range wrap("", bare(d.question), inner) {
		lines = append(lines, bold.on(line))
	}
	if d.detail != "" && len(screen) >= 14 {
		lines = append(append(lines, wrap("", bare(d.detail), inner)...), "")
	}
	for _, c := range append(d.choices, choice{key: "esc", label: "cancel"}) {
		if c.label == "" {
			continue
		}
		hint := keyHint(keyName(c.key), c.label)
		if last := len(keys) - 1; last >= 0 && widthOf(keys[last]+"   "+hint) <= inner {
			keys[last] += "   " + hint
		} else {
			keys = append(keys, hint)
		}
	}
	box := strings.Split(lipgloss.NewStyle().Border(lipgloss.RoundedBorder()).Padding(0, 2).
		Render(strings.Join(append(lines, keys...), "\n")), "\n")
	top := max(len(screen)-len(box), 0) * 2 / 3
	for i, line := range box[:min(len(box), len(screen))] {
		screen[top+i] = spaces((width-widthOf(line))/2) + line
	}
}
