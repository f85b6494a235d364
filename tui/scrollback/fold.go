package scrollback

import (
	"sort"
	"time"
)

// foldSpan is how far apart ranks may print a line for it to count as the same one.
const foldSpan = 30 * time.Second

// fold makes one line of equal lines from different workers. A line only joins
// one that comes after its worker's previous line, so that each worker's own
// output still reads in order, and its repeats stay repeats.
func fold(lines []Line) []Line {
	type key struct {
		text    string
		attempt int
	}
	var folded []Line
	equal := map[key][]int{}
	next := map[int]int{} // by worker: the first folded line that it may join
	for _, line := range lines {
		k := key{line.Text, line.Attempt}
		candidates := equal[k]
		found := sort.Search(len(candidates), func(i int) bool {
			return candidates[i] >= next[line.Worker] && line.At.Sub(folded[candidates[i]].At) <= foldSpan
		})
		at := len(folded)
		if found < len(candidates) {
			at = candidates[found]
			if folded[at].Workers == nil {
				folded[at].Workers = []int{folded[at].Worker}
			}
			folded[at].Workers = append(folded[at].Workers, line.Worker)
		} else {
			folded, equal[k] = append(folded, line), append(candidates, at)
		}
		next[line.Worker] = at + 1
	}
	return folded
}
