package hostlist

import (
	"fmt"
	"slices"
)

// Capacity returns how many workers the hosts take. When they take any number,
// because the list has no counts or nothing caps oversubscription, slots is the
// number that fills each host once.
func Capacity(hosts []Host, oversubscribe bool) (slots int, unlimited bool) {
	capped := 0
	for _, h := range hosts {
		slots += h.Slots
		capped += h.MaxSlots
		unlimited = unlimited || oversubscribe && h.MaxSlots == 0
	}
	switch {
	case unlimited || len(hosts) > 0 && !anyCounted(hosts):
		return slots, true
	case oversubscribe:
		return capped, false
	}
	return slots, false
}

func anyCounted(hosts []Host) bool {
	return slices.ContainsFunc(hosts, func(h Host) bool { return h.Counted })
}

// Place returns the index of each rank's host. Ranks fill one host and then the
// next; in a list with no counts they go round the hosts in turn.
func Place(hosts []Host, workers int, oversubscribe bool) ([]int, error) {
	if slots, unlimited := Capacity(hosts, oversubscribe); workers > slots && !unlimited {
		advice := "add hosts or slots, or pass --oversubscribe"
		if oversubscribe {
			advice = "add hosts or raise max_slots"
		}
		return nil, fmt.Errorf("the hosts have %d slots, too few for %d workers; %s", slots, workers, advice)
	}
	var placement []int
	if !anyCounted(hosts) {
		for rank := range workers {
			placement = append(placement, rank%len(hosts))
		}
		return placement, nil
	}
	for i, share := range shares(hosts, workers) {
		for range share {
			placement = append(placement, i)
		}
	}
	return placement, nil
}

// shares fills the slots in order, then deals the rest evenly to hosts with room.
func shares(hosts []Host, workers int) []int {
	share := make([]int, len(hosts))
	var queue []int
	for i, h := range hosts {
		share[i] = min(h.Slots, workers)
		workers -= share[i]
		queue = append(queue, i)
	}
	for ; workers > 0; queue = queue[1:] {
		if i := queue[0]; hosts[i].MaxSlots == 0 || share[i] < hosts[i].MaxSlots {
			share[i]++
			workers--
			queue = append(queue, i)
		}
	}
	return share
}
