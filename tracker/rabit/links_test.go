package rabit

import (
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

func parents(size int) []int {
	var all []int
	for _, p := range linkMap(size) {
		all = append(all, p.parent)
	}
	return all
}

func TestLinkMapVectors(t *testing.T) {
	for _, want := range [][]int{
		{-1}, {-1, 0}, {-1, 0, 0}, {-1, 0, 1, 0}, {-1, 0, 1, 1, 0}, {-1, 0, 1, 1, 5, 0},
		{-1, 0, 1, 1, 6, 6, 0}, {-1, 0, 1, 2, 1, 7, 7, 0},
	} {
		require.Equal(t, want, parents(len(want)))
	}
}

// The order of the neighbours is compared too, because a worker may add up in it.
func TestLinkMapIsTheStockTrackers(t *testing.T) {
	const script = `
import json
from xgboost.tracker import RabitTracker
stock = RabitTracker("127.0.0.1", 1)
maps = {}
for n in [*range(2, 130), 1000, 4096]:
    tree, parent, ring = stock.get_link_map(n)
    maps[n] = [[parent[r], *ring[r], *tree[r]] for r in range(n)]
print(json.dumps(maps))`
	out, err := exec.Command(need.Python(t, "xgb20"), "-c", script).Output()
	require.NoError(t, err)
	var stock map[int][][]int
	require.NoError(t, json.Unmarshal(out, &stock))
	require.Len(t, stock, 130)
	for size, want := range stock {
		for rank, p := range linkMap(size) {
			require.Equal(t, want[rank], append([]int{p.parent, p.prev, p.next}, p.tree...), "rank %d of %d", rank, size)
		}
	}
}
