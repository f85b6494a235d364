package rabit

import (
	"slices"

	"ranktop/tracker/dmlc"
	"ranktop/tracker/roster"
)

// place is a rank's position in the tree and the ring.
type place struct {
	parent     int
	tree       []int // parent and children
	prev, next int
}

// linkMap lays out the stock tracker's tree. Its shape fixes the order of
// floating-point sums, so any other would change the trained model.
func linkMap(size int) []place {
	rankOf := make([]int, size)
	for rank, node := range walk(0, size) {
		rankOf[node] = rank
	}
	places := make([]place, size)
	for node, rank := range rankOf {
		p := &places[rank]
		p.parent, p.prev, p.next = roster.NoRank, roster.NoRank, roster.NoRank
		if size > 1 {
			p.prev, p.next = (rank+size-1)%size, (rank+1)%size
		}
		if node > 0 {
			p.parent = rankOf[(node-1)/2]
			p.tree = append(p.tree, p.parent)
			places[p.parent].tree = append(places[p.parent].tree, rank)
		}
	}
	return places
}

// linkMapOf lays the same tree over some of a job's ranks, given in order.
func linkMapOf(ranks []int) map[int]place {
	rankAt := func(position int) int {
		if position == roster.NoRank {
			return roster.NoRank
		}
		return ranks[position]
	}
	places := make(map[int]place, len(ranks))
	for position, p := range linkMap(len(ranks)) {
		for i, neighbour := range p.tree {
			p.tree[i] = rankAt(neighbour)
		}
		places[ranks[position]] = place{parent: rankAt(p.parent), tree: p.tree, prev: rankAt(p.prev), next: rankAt(p.next)}
	}
	return places
}

// walk orders a heap's nodes so that most neighbours in the ring are neighbours
// in the tree too.
func walk(node, size int) []int {
	if node >= size {
		return nil
	}
	first, last := 2*node+1, 2*node+2
	if last >= size {
		first, last = last, first // an only child is the last one
	} else if last%8 == 0 {
		first, last = last, first // the stock tracker iterates over a Python set
	}
	back := walk(last, size)
	slices.Reverse(back)
	return slices.Concat([]int{node}, walk(first, size), back)
}

// links returns the ranks to which this one holds a connection.
func (p place) links() []int {
	if p.next == roster.NoRank {
		return nil
	}
	links := append([]int{p.prev, p.next}, p.tree...)
	slices.Sort(links)
	return slices.Compact(links)
}

func (p place) assignment(rank, size int) []byte {
	message := dmlc.AppendInts(nil, rank, p.parent, size, len(p.tree))
	message = dmlc.AppendInts(message, p.tree...)
	return dmlc.AppendInts(message, p.prev, p.next)
}

// TreeNeighbours returns a rank's parent and children in the tree of a job of that size.
func TreeNeighbours(size, rank int) []int { return linkMap(size)[rank].tree }
