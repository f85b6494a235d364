package tui

import (
	"cmp"
	"slices"
	"strings"
)

// column describes one column of a list of T.
type column[T any] struct {
	id    string // what sorting by it is called; empty for the usual order
	title string
	width int
	// need orders the columns: on a narrow screen the highest go first. Those at 0 always stay.
	need  int
	right bool
	grows bool // takes the width that is left over
	cell  func(T) string
}

const columnGap = 2

// grid is the columns that fit on the screen.
type grid[T any] []column[T]

// fitColumns takes the columns that fit, the most needed first. A column without a width has nothing to show.
func fitColumns[T any](columns []column[T], width int) grid[T] {
	columns = slices.DeleteFunc(columns, func(c column[T]) bool { return c.width == 0 })
	var byNeed []*column[T]
	for i := range columns {
		columns[i].width = max(columns[i].width, widthOf(columns[i].title))
		byNeed = append(byNeed, &columns[i])
	}
	slices.SortStableFunc(byNeed, func(a, b *column[T]) int { return cmp.Compare(a.need, b.need) })
	for _, c := range byNeed {
		if c.need > 0 && c.width+columnGap > width {
			c.width = 0
		} else {
			width -= c.width + columnGap
		}
	}
	columns = slices.DeleteFunc(columns, func(c column[T]) bool { return c.width == 0 })
	if at := slices.IndexFunc(columns, func(c column[T]) bool { return c.grows }); at >= 0 && width > 0 {
		columns[at].width += width
	}
	return columns
}

func (g grid[T]) line(text func(column[T]) string) string {
	var line strings.Builder
	for _, c := range g {
		line.WriteString(spaces(columnGap))
		if c.right {
			line.WriteString(fitRight(text(c), c.width))
		} else {
			line.WriteString(fit(text(c), c.width))
		}
	}
	return strings.TrimRight(line.String(), " ")
}

func (g grid[T]) heading() string {
	return faint.on(g.line(func(c column[T]) string { return c.title }))
}

func (g grid[T]) row(item T) string {
	return g.line(func(c column[T]) string { return c.cell(item) })
}

// list draws the heading and a page of items, scrolled from top to show the cursor.
func (g grid[T]) list(items []T, cursor int, top *int, page, width int) []string {
	*top = scrolled(*top, cursor, page, len(items))
	lines := append([]string{g.heading()}, each(items[*top:min(*top+page, len(items))], g.row)...)
	lines[1+cursor-*top] = selectedLine(lines[1+cursor-*top], plain, width)
	return lines
}
