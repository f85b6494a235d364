package hostlist

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestPlace(t *testing.T) {
	for _, c := range []struct {
		list          string
		workers       int
		oversubscribe bool
		want          string
	}{
		{"a,b", 5, false, "ababa"},
		{"a:2,b:2", 3, false, "aab"},
		{"a,a,b,a", 4, false, "aaab"},
		{"a:2,b:2", 5, false, "the hosts have 4 slots, too few for 5 workers; add hosts or slots, or pass --oversubscribe"},
		{"a:2,b:2", 7, true, "aaaabbb"},
		{"a:2 max_slots=3,b:1", 8, true, "aaabbbbb"},
		{"a:2 max_slots=4", 5, true, "the hosts have 4 slots, too few for 5 workers; add hosts or raise max_slots"},
	} {
		list, err := Read(Source{List: c.list})
		require.NoError(t, err)
		placement, err := Place(list.Hosts, c.workers, c.oversubscribe)
		var got strings.Builder
		if err != nil {
			got.WriteString(err.Error())
		}
		for _, i := range placement {
			got.WriteString(list.Hosts[i].Name)
		}
		assert.Equal(t, c.want, got.String(), c.list)
	}
}

func TestPlacementRespectsCapacity(t *testing.T) {
	host := rapid.Custom(func(t *rapid.T) Host {
		h := Host{Slots: rapid.IntRange(1, 4).Draw(t, "slots"), Counted: true}
		h.MaxSlots = rapid.SampledFrom([]int{0, h.Slots, h.Slots + 2}).Draw(t, "max")
		return h
	})
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfN(host, 0, 5).Draw(t, "hosts")
		workers, oversubscribe := rapid.IntRange(1, 30).Draw(t, "workers"), rapid.Bool().Draw(t, "oversubscribe")
		placement, err := Place(hosts, workers, oversubscribe)
		if slots, unlimited := Capacity(hosts, oversubscribe); workers > slots && !unlimited {
			require.Error(t, err)
			return
		}
		require.Len(t, placement, workers)
		require.True(t, slices.IsSorted(placement), "a host's ranks are consecutive")
		used := make([]int, len(hosts))
		for _, i := range placement {
			used[i]++
			require.True(t, used[i] <= hosts[i].Slots || oversubscribe && (hosts[i].MaxSlots == 0 || used[i] <= hosts[i].MaxSlots))
		}
	})
}
