package tmux

import (
	"fmt"
	"html"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Theme is a terminal's default colours and its eight basic ones.
type Theme struct {
	Background, Foreground string
	Basic                  [8]string
}

// The themes of the pictures.
var (
	Dark  = Theme{"#15181e", "#d8dde6", [8]string{"#3b4048", "#f2707a", "#8ccf7e", "#e5c07b", "#6cb2f5", "#c98be0", "#5cc4cf", "#d8dde6"}}
	Light = Theme{"#fcfcfa", "#23272e", [8]string{"#23272e", "#c62828", "#2e7d32", "#9a6700", "#1b5fc1", "#8e3bb0", "#0b7a88", "#c8c8c8"}}
)

const (
	cellWidth, cellHeight = 8.4, 18.0
	fontSize, baseline    = 14, 13.5
	margin                = 12.0
)

type pen struct {
	colour               string // empty for the default
	bold, faint, reverse bool
}

// apply knows the attributes that ranktop's own drawing uses.
func (p *pen) apply(parameters string, theme Theme) {
	for parameter := range strings.SplitSeq(parameters, ";") {
		switch n, _ := strconv.Atoi(parameter); {
		case n == 0:
			*p = pen{}
		case n == 1, n == 2, n == 7:
			p.bold, p.faint, p.reverse = p.bold || n == 1, p.faint || n == 2, p.reverse || n == 7
		case n == 38 || n == 48:
			return
		case n == 39:
			p.colour = ""
		case n/10 == 3 || n/10 == 9:
			p.colour = theme.Basic[n%10%8]
		}
	}
}

// SVG draws what Styled returned. Every character is placed on the grid, and
// lines, bars and dots are shapes, so the picture does not depend on the reader's font.
func SVG(styled string, columns int, theme Theme) string {
	lines := strings.Split(strings.TrimSuffix(styled, "\n"), "\n")
	var out strings.Builder
	width, height := float64(columns)*cellWidth+2*margin, float64(len(lines))*cellHeight+2*margin
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f" `+
		`font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="%[3]d">`+"\n", width, height, fontSize)
	fmt.Fprintf(&out, `<rect width="100%%" height="100%%" rx="8" fill="%s"/>`+"\n", theme.Background)
	var p pen
	for row, line := range lines {
		x, y := margin, margin+float64(row)*cellHeight
		for i, stretch := range strings.Split(line, "\x1b[") {
			if i > 0 {
				var parameters string
				parameters, stretch, _ = strings.Cut(stretch, "m")
				p.apply(parameters, theme)
			}
			p.draw(&out, stretch, x, y, theme)
			x += float64(ansi.StringWidth(stretch)) * cellWidth
		}
		out.WriteByte('\n')
	}
	return out.String() + "</svg>\n"
}

func (p pen) draw(out *strings.Builder, text string, x, y float64, theme Theme) {
	colour := p.colour
	if colour == "" {
		colour = theme.Foreground
	}
	if p.reverse && text != "" {
		fmt.Fprintf(out, `<path d="%s" fill="%s"/>`, box(x, y, float64(ansi.StringWidth(text))*cellWidth, cellHeight), colour)
		colour = theme.Background
	}
	look := `fill="` + colour + `"`
	if p.faint {
		look += ` opacity=".58"`
	}
	var shapes, words strings.Builder
	for text != "" {
		length := strings.IndexFunc(text+" ", func(r rune) bool { return r <= ' ' || r > '~' })
		word, width := text[:length], length
		if length == 0 {
			word, width = ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
		}
		if path := shape([]rune(word)[0], x, y); path != "" {
			shapes.WriteString(path)
		} else if word != " " {
			fmt.Fprintf(&words, `<text x="%.1f" y="%.1f" textLength="%.1f">%s</text>`, x, y+baseline, float64(width)*cellWidth, html.EscapeString(word))
		}
		text, x = text[len(word):], x+float64(width)*cellWidth
	}
	if shapes.Len() > 0 {
		fmt.Fprintf(out, `<path d="%s" %s/>`, shapes.String(), look)
	}
	if p.bold {
		look += ` font-weight="bold"`
	}
	if words.Len() > 0 {
		fmt.Fprintf(out, `<g %s>%s</g>`, look, words.String())
	}
}

func box(x, y, width, height float64) string {
	return fmt.Sprintf("M%.1f %.1fh%.1fv%.1fh%.1fz", x, y, width, height, -width)
}

// shape returns the outline of a drawing character, or "" for any other.
func shape(r rune, x, y float64) string {
	const halfWidth, halfHeight = cellWidth / 2, cellHeight / 2
	left, right := box(x, y+halfHeight, halfWidth, 1), box(x+halfWidth, y+halfHeight, halfWidth, 1)
	up, down := box(x+halfWidth, y, 1, halfHeight), box(x+halfWidth, y+halfHeight, 1, halfHeight)
	switch {
	case r >= '▁' && r <= '█':
		height := float64(r-'▁'+1) / 8 * cellHeight
		return box(x, y+cellHeight-height, cellWidth, height)
	case r >= 0x2800 && r <= 0x28ff:
		dots := ""
		for bit, at := range [8][2]float64{{0, 0}, {0, 1}, {0, 2}, {1, 0}, {1, 1}, {1, 2}, {0, 3}, {1, 3}} {
			if r&(1<<bit) != 0 {
				dots += box(x+0.7+at[0]*halfWidth, y+0.8+at[1]*cellHeight/4, 2.8, 2.8)
			}
		}
		return dots
	}
	return map[rune]string{
		'─': box(x, y+halfHeight, cellWidth, 1), '━': box(x, y+halfHeight-1.5, cellWidth, 4), '│': up + down,
		'┤': up + down + left, '├': up + down + right, '└': up + right, '╰': up + right, '╯': up + left, '╭': down + right, '╮': down + left,
	}[r]
}
