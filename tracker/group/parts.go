package group

import (
	"cmp"
	"slices"
)

// A part is the combined value of the ranks from First up to First+Ranks.
// Ranks is a power of two that divides First. Only the two halves of such a
// block are combined on the way up, which keeps the tree's shape out of the result.
type part struct {
	First, Ranks int
	Value        []byte
}

type combiner func(left, right []byte) ([]byte, error)

// mergeHalves returns the fewest parts that cover the same ranks, in order.
func mergeHalves(parts []part, combine combiner) ([]part, error) {
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.First, b.First) })
	var merged []part
	for _, right := range parts {
		for len(merged) > 0 {
			left := merged[len(merged)-1]
			if left.Ranks != right.Ranks || left.First^right.First != right.Ranks {
				break
			}
			value, err := combine(left.Value, right.Value)
			if err != nil {
				return nil, err
			}
			merged, right = merged[:len(merged)-1], part{First: left.First, Ranks: 2 * left.Ranks, Value: value}
		}
		merged = append(merged, right)
	}
	return merged, nil
}

// fold combines merged parts into one value. Going from the right brackets
// them as further ranks would, so a master that adds zero changes no bit.
func fold(parts []part, combine combiner) (value []byte, err error) {
	value = parts[len(parts)-1].Value
	for _, left := range slices.Backward(parts[:len(parts)-1]) {
		if value, err = combine(left.Value, value); err != nil {
			return nil, err
		}
	}
	return value, nil
}
