package tui

import (
	"regexp"
	"sync"
)

var barPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%\|([ #0-9█-▏]+)\|`) })

// squeezeBar shortens a tqdm bar that was drawn for a wider terminal, so that the numbers after it stay in view.
func squeezeBar(line string, width int) string {
	const leastCells = 5
	excess := widthOf(line) - width
	if excess <= 0 {
		return line
	}
	at := barPattern().FindStringSubmatchIndex(line)
	if at == nil {
		return line
	}
	cells := []rune(line[at[2]:at[3]])
	kept := make([]rune, min(max(len(cells)-excess, leastCells), len(cells)))
	for i := range kept {
		kept[i] = cells[(2*i+1)*len(cells)/(2*len(kept))]
	}
	return line[:at[2]] + string(kept) + line[at[3]:]
}
