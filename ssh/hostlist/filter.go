package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxGPUIndex is far above the GPUs of any one machine.
const maxGPUIndex = 1023

// A selection is what a filter says of one host.
type selection struct {
	whole bool
	gpus  []int
}

// filter keeps the list's order, whatever the filter's.
func filter(list List, include, exclude string) (List, error) {
	option := "--include"
	switch {
	case include == "" && exclude == "":
		return list, nil
	case include != "" && exclude != "":
		return List{}, errors.New("--include and --exclude cannot be used together; choose one")
	case exclude != "":
		option = "--exclude"
	}
	if len(list.Hosts) == 0 {
		return List{}, fmt.Errorf("%s needs hosts to choose from; give -H or --hostfile", option)
	}
	selections, err := parseFilter(cmp.Or(include, exclude), list.Hosts)
	if err != nil {
		return List{}, fmt.Errorf("%s: %w", option, err)
	}
	apply := Host.including
	if exclude != "" {
		apply = Host.excluding
	}
	var kept []Host
	for i, h := range list.Hosts {
		if h = apply(h, selections[i]); h.Slots > 0 {
			kept = append(kept, h)
		}
	}
	if kept == nil {
		return List{}, fmt.Errorf("%s leaves no host", option)
	}
	list.Hosts = kept
	return list, nil
}

func (h Host) including(s selection) Host {
	switch {
	case s.whole:
	case h.Counted || s.gpus == nil:
		h.Slots, h.GPUs = min(h.Slots, len(s.gpus)), s.gpus
	default:
		h.Slots, h.GPUs, h.Counted = len(s.gpus), s.gpus, true
	}
	return h
}

func (h Host) excluding(s selection) Host {
	h.ExcludedGPUs = s.gpus
	switch {
	case s.whole:
		h.Slots = 0
	case h.Counted:
		// As in DeepSpeed, slot i is GPU i.
		lost, _ := slices.BinarySearch(s.gpus, h.Slots)
		h.Slots -= lost
	}
	return h
}

// parseFilter reads "a@n[1-2]:0,2" into a selection for each host.
func parseFilter(text string, hosts []Host) ([]selection, error) {
	byName := map[string][]int{}
	for i, h := range hosts {
		name := strings.ToLower(h.Name)
		byName[name] = append(byName[name], i)
	}
	selections := make([]selection, len(hosts))
	for term := range strings.SplitSeq(text, "@") {
		patterns, indices, hasGPUs := cutSuffix(strings.TrimSpace(term))
		names, err := expandList(patterns)
		if err != nil {
			return nil, err
		}
		var gpus []int
		if hasGPUs {
			if gpus, err = parseGPUs(indices); err != nil {
				return nil, err
			}
		}
		for _, name := range names {
			matches := byName[strings.ToLower(name)]
			if matches == nil {
				return nil, fmt.Errorf(`host %.60q is not in the list; write a@b:0,2, where "@" separates hosts`, name)
			}
			for _, i := range matches {
				s := &selections[i]
				s.whole, s.gpus = s.whole || !hasGPUs, sortedSet(append(s.gpus, gpus...))
			}
		}
	}
	return selections, nil
}

func parseGPUs(text string) ([]int, error) {
	var gpus []int
	for index := range strings.SplitSeq(text, ",") {
		n, ok := number(strings.TrimSpace(index))
		if !ok || n > maxGPUIndex {
			return nil, fmt.Errorf("%.20q is not a GPU index; write a@b:0,2", index)
		}
		gpus = append(gpus, n)
	}
	return sortedSet(gpus), nil
}

func sortedSet(numbers []int) []int {
	slices.Sort(numbers)
	return slices.Compact(numbers)
}
