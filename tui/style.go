package tui

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"ranktop/supervisor/snapshot"
)

// style is a list of SGR parameters; styles add up with +. Only the terminal's
// own basic colours are used, so every theme stays readable and none has to be detected.
type style string

const (
	plain   style = ""
	bold    style = ";1"
	faint   style = ";2"
	reverse style = ";7"
	red     style = ";31"
	green   style = ";32"
	yellow  style = ";33"
	blue    style = ";34"
	magenta style = ";35"
	cyan    style = ";36"

	accent = cyan
)

func (s style) on(text string) string {
	if s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s[1:]) + "m" + text + ansi.ResetStyle
}

// painter builds a line cell by cell, with one sequence for each stretch of a style.
type painter struct {
	done, stretch strings.Builder
	style         style
}

func (p *painter) add(s style, text string) {
	if s != p.style && text != "" {
		p.done.WriteString(p.style.on(p.stretch.String()))
		p.stretch.Reset()
		p.style = s
	}
	p.stretch.WriteString(text)
}

func (p *painter) String() string { return p.done.String() + p.style.on(p.stretch.String()) }

// stateStyle colours the state of a run, worker or host, which share their words.
func stateStyle(state string) style {
	switch state {
	case "running", "up":
		return green
	case "succeeded", "finished":
		return blue
	case "failed", "lost":
		return red
	case "starting", "restarting", "stopping", "connecting", "silent":
		return yellow
	case "blacklisted", "stopped":
		return magenta
	}
	return faint
}

func verdictStyle(kind snapshot.Kind) style {
	switch {
	case kind == snapshot.Input:
		return magenta
	case alarming(kind):
		return red
	}
	return yellow
}
