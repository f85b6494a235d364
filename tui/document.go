package tui

import (
	"strings"

	"github.com/charmbracelet/bubbles/viewport"
)

// document is a view of text that scrolls.
type document struct {
	// write is called for each frame, so that countdowns run and text fits the width.
	write func(m *model) (title string, lines []string)
	pane  viewport.Model
}

func (d *document) draw(m *model, height int) []string {
	title, lines := d.write(m)
	d.pane.Width, d.pane.Height = m.width, max(height-1, 1)
	d.pane.SetContent(strings.Join(lines, "\n"))
	d.pane.SetYOffset(d.pane.YOffset)
	remark := ""
	if below := len(lines) - d.pane.YOffset - d.pane.Height; below > 0 {
		remark = faint.on("↓ " + number(below) + " more")
	}
	return append([]string{rule(title, remark, m.width)}, strings.Split(d.pane.View(), "\n")...)
}

// sidewaysStep is how many cells the left and right keys move text.
const sidewaysStep = 16

func (d *document) move(_ *model, by motion) {
	d.pane.SetYOffset(by.from(d.pane.YOffset, d.pane.Height-1, d.pane.TotalLineCount()))
	d.pane.ScrollRight(by.sideways * sidewaysStep)
}
