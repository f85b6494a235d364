package tui

import (
	"math"

	"ranktop/tui/series"
)

// canvas draws with braille characters, which have two by four dots to a cell.
type canvas struct {
	width, height int
	cells         []canvasCell
}

// canvasCell has one style, so a later curve takes the cell from an earlier one.
type canvasCell struct {
	glyph rune
	style style
}

const blankBraille = 0x2800

func newCanvas(width, height int) *canvas {
	return &canvas{width, height, make([]canvasCell, width*height)}
}

func (c *canvas) dot(x, y int, s style) {
	cell := &c.cells[y/4*c.width+x/2]
	if cell.glyph == 0 || cell.style != s {
		*cell = canvasCell{blankBraille, s}
	}
	cell.glyph |= [4][2]rune{{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}}[y%4][x%2]
}

// curve joins the samples of each attempt.
func (c *canvas) curve(sc scale, samples []series.Sample, value func(series.Sample) float64, s style) {
	var lastX, lastY float64
	for i, sample := range samples {
		x := min(max(sc.across(sample.Step), 0), 1) * float64(2*c.width-1)
		y := (1 - sc.up(value(sample))) * float64(4*c.height-1)
		if i == 0 || sample.Attempt != samples[i-1].Attempt {
			lastX, lastY = x, y
		}
		dots := max(math.Ceil(max(math.Abs(x-lastX), math.Abs(y-lastY))), 1)
		for n := 1.0; n <= dots; n++ {
			c.dot(int(math.Round(lastX+(x-lastX)*n/dots)), int(math.Round(lastY+(y-lastY)*n/dots)), s)
		}
		lastX, lastY = x, y
	}
}

// divide draws an upright line behind the curves.
func (c *canvas) divide(share float64) {
	x := int(math.Round(min(max(share, 0), 1)*float64(2*c.width-1))) / 2
	for y := range c.height {
		if cell := &c.cells[y*c.width+x]; cell.glyph == 0 {
			*cell = canvasCell{'┊', yellow}
		}
	}
}

func (c *canvas) row(y int) string {
	var row painter
	for _, cell := range c.cells[y*c.width : (y+1)*c.width] {
		row.add(cell.style, string(max(cell.glyph, ' ')))
	}
	return row.String()
}
