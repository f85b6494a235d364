package tui

import (
	"cmp"
	"os"
	"strings"
	"unicode/utf8"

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

// display is what the terminal can show. Views draw for the best of terminals,
// and adapt takes away what this one lacks.
type display struct {
	colourless bool
	ascii      bool
}

func detectDisplay() display {
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	return display{
		colourless: os.Getenv("NO_COLOR") != "",
		ascii:      !strings.Contains(locale, "utf-8") && !strings.Contains(locale, "utf8"),
	}
}

func (d display) adapt(frame string) string {
	if d.colourless {
		frame = withoutColours(frame)
	}
	if d.ascii {
		frame = inASCII(frame)
	}
	return frame
}

// withoutColours keeps bold, faint and reverse. A frame holds no sequence but SGR.
func withoutColours(frame string) string {
	var out strings.Builder
	for {
		text, rest, found := strings.Cut(frame, "\x1b[")
		if out.WriteString(text); !found {
			return out.String()
		}
		var parameters string
		parameters, frame, _ = strings.Cut(rest, "m")
		for p := range strings.SplitSeq(parameters, ";") {
			if p == "38" || p == "48" || p == "58" {
				break // the numbers that follow are a colour's
			}
			if len(strings.TrimLeft(p, "0")) < 2 || len(p) == 2 && p[0] == '2' {
				out.WriteString("\x1b[" + p + "m")
			}
		}
	}
}

// inASCII keeps every character's width, so columns stay aligned.
func inASCII(frame string) string {
	const (
		glyphs   = "─━┈│┤└├┊╭╮╰╯·…▸▾▲▼↑↓←→■●○×▁▂▃▄▅▆▇█▏▎▍▌▋▊▉"
		standIns = "-=.|+++:++++-~>v^v^v<>#*ox__.-=*##||||###"
	)
	var out strings.Builder
	for _, r := range frame {
		if r < utf8.RuneSelf {
			out.WriteByte(byte(r))
		} else if at := strings.IndexRune(glyphs, r); at >= 0 {
			out.WriteByte(standIns[utf8.RuneCountInString(glyphs[:at])])
		} else if r >= 0x2800 && r <= 0x28ff { // a plot's braille
			out.WriteByte('*')
		} else {
			out.WriteString(strings.Repeat("?", ansi.StringWidth(string(r))))
		}
	}
	return out.String()
}
