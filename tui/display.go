package tui

import (
	"cmp"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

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

func (d display) adapt(line string) string {
	if d.colourless {
		line = withoutColours(line)
	}
	if d.ascii {
		line = inASCII(line)
	}
	return line
}

// withoutColours keeps bold, faint and reverse. A line holds no sequence but SGR.
func withoutColours(line string) string {
	var out strings.Builder
	for {
		text, rest, found := strings.Cut(line, "\x1b[")
		if out.WriteString(text); !found {
			return out.String()
		}
		var parameters string
		parameters, line, _ = strings.Cut(rest, "m")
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
func inASCII(line string) string {
	const (
		glyphs   = "─━┈│┤└├┊╭╮╰╯·…▸▾▲▼↑↓←→■●○×▁▂▃▄▅▆▇█▏▎▍▌▋▊▉"
		standIns = "-=.|+++:++++-~>v^v^v<>#*ox__.-=*##||||###"
	)
	var out strings.Builder
	for line != "" {
		r, length := utf8.DecodeRuneInString(line)
		switch at := strings.IndexRune(glyphs, r); {
		case r < utf8.RuneSelf:
			out.WriteByte(byte(r))
		case at >= 0:
			out.WriteByte(standIns[utf8.RuneCountInString(glyphs[:at])])
		case r&^0xff == blankBraille:
			out.WriteByte('*')
		default:
			cluster, width := ansi.FirstGraphemeCluster(line, ansi.GraphemeWidth)
			out.WriteString(strings.Repeat("?", width))
			length = len(cluster)
		}
		line = line[length:]
	}
	return out.String()
}
