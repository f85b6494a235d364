package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Share is one worker's part of the host's GPUs.
type Share struct {
	// Env holds the NAME=value pairs to set: CUDA_VISIBLE_DEVICES and perhaps
	// CUDA_DEVICE_ORDER. It is empty when the inherited values stand.
	Env []string `json:"env,omitempty"`
	// Devices are the indices in nvidia-smi of the GPUs that the worker will
	// probably use. Its code has the last word among those that it sees.
	Devices []int `json:"devices,omitempty"`
}

// Assign gives each of a host's workers its Share, in the order of LOCAL_RANK.
// visible is the inherited CUDA_VISIBLE_DEVICES, if visibleSet. allowed and
// excluded are the host's filters; an empty one filters nothing.
//
// With one GPU each, or with a list, all workers see the same devices, and
// LOCAL_RANK indexes them. With a count above one, each sees only its own, from
// cuda:0 up. So it does with MIG instances, since a process can use only one.
//
// Inherited entries are passed on as they were written, so workers never leave
// that set, whatever CUDA_DEVICE_ORDER makes of its indices. Indices that
// Assign writes itself come with the order that nvidia-smi uses.
func Assign(spec Spec, devices []Device, visible string, visibleSet bool, allowed, excluded []int, workers int) ([]Share, error) {
	if len(devices) == 0 && !spec.IsZero() {
		return nil, errors.New("--gpus is given, but nvidia-smi is missing or finds no GPU")
	}
	h := host{devices: devices, visible: visible, visibleSet: visibleSet, allowed: allowed, excluded: excluded}
	usable, err := h.usable()
	if err != nil {
		return nil, err
	}
	chosen := usable
	if len(spec.Devices) > 0 {
		chosen, err = h.listed(spec.Devices, usable, workers)
	} else if spec.PerWorker > 0 {
		chosen, err = h.leastUsed(usable, spec.PerWorker, workers)
	}
	if err != nil {
		return nil, err
	}
	separate := spec.PerWorker > 1 || !spec.IsZero() && slices.ContainsFunc(chosen, choice.isMIG)
	// With no list of the GPUs to take them from, exclusions cannot be written down.
	changes := !spec.IsZero() || len(allowed) > 0 || len(excluded) > 0 && (visibleSet || len(devices) > 0)
	shares := make([]Share, workers)
	for rank := range shares {
		seen, used := chosen, chosen
		if each := max(spec.PerWorker, 1); workers > 1 && len(chosen) > 0 {
			used = chosen[rank*each%len(chosen):][:each]
		}
		if separate {
			seen = used
		}
		if changes {
			shares[rank].Env = h.environment(seen)
		}
		for _, c := range used {
			if c.index != Unknown && len(devices) > 0 {
				shares[rank].Devices = append(shares[rank].Devices, c.index)
			}
		}
	}
	return shares, nil
}

// choice is one entry of CUDA_VISIBLE_DEVICES.
type choice struct {
	name  string
	index int // Unknown for a MIG instance
}

func (c choice) isMIG() bool { return strings.HasPrefix(c.name, "MIG-") }

// sameAs tells whether two entries name one device.
func (c choice) sameAs(other choice) bool {
	if c.index == Unknown && other.index == Unknown {
		return strings.HasPrefix(c.name, other.name) || strings.HasPrefix(other.name, c.name)
	}
	return c.index == other.index
}

// host is the GPUs of a machine and all that restricts their use.
type host struct {
	devices           []Device
	visible           string
	visibleSet        bool
	allowed, excluded []int
}

// resolve finds the device of an entry. Without a list of devices, it takes the entry's word.
func (h host) resolve(name string) (choice, error) {
	c := choice{name: name, index: Unknown}
	index, isIndex := parseIndex(name)
	if isIndex {
		c.index = index
	}
	if c.isMIG() || len(h.devices) == 0 {
		return c, nil
	}
	matches := 0
	for _, d := range h.devices {
		if isIndex && d.Index == index || strings.HasPrefix(name, "GPU-") && strings.HasPrefix(strings.ToLower(d.UUID), strings.ToLower(name)) {
			c.index = d.Index
			matches++
		}
	}
	switch matches {
	case 0:
		return c, fmt.Errorf("there is no GPU %s among this host's %d; `nvidia-smi -L` lists them", name, len(h.devices))
	case 1:
		return c, nil
	}
	return c, fmt.Errorf("%d GPUs begin with %s; give more of the UUID", matches, name)
}

// inherited returns the devices that a worker would see if nothing were changed.
func (h host) inherited() []choice {
	var choices []choice
	switch {
	case h.visibleSet:
		for name := range strings.SplitSeq(h.visible, ",") {
			c, err := h.resolve(strings.TrimSpace(name))
			if err != nil || slices.ContainsFunc(choices, c.sameAs) {
				break // CUDA, too, stops at the first entry that is not valid
			}
			choices = append(choices, c)
		}
	case len(h.devices) == 0:
		for _, index := range h.allowed {
			choices = append(choices, choice{strconv.Itoa(index), index})
		}
	default:
		for _, d := range h.devices {
			choices = append(choices, choice{strconv.Itoa(d.Index), d.Index})
		}
	}
	return choices
}

func (h host) passesFilters(index int) bool {
	return (len(h.allowed) == 0 || slices.Contains(h.allowed, index)) && !slices.Contains(h.excluded, index)
}

// usable returns the inherited devices that pass the host's filters.
func (h host) usable() ([]choice, error) {
	choices := h.inherited()
	for _, index := range h.allowed {
		c, err := h.resolve(strconv.Itoa(index))
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(choices, c.sameAs) {
			return nil, fmt.Errorf("GPU %d is included, but is outside CUDA_VISIBLE_DEVICES=%q; change one of them", index, h.visible)
		}
	}
	if len(h.excluded) > 0 && slices.ContainsFunc(choices, choice.isMIG) {
		return nil, errors.New("GPUs are excluded by index, but CUDA_VISIBLE_DEVICES names MIG instances; leave them out of it instead")
	}
	return slices.DeleteFunc(choices, func(c choice) bool { return !h.passesFilters(c.index) }), nil
}

// listed returns the named devices in the order given.
func (h host) listed(names []string, usable []choice, workers int) ([]choice, error) {
	var chosen []choice
	for _, name := range names {
		c, err := h.resolve(name)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(usable, c.sameAs)
		switch {
		case slices.ContainsFunc(chosen, c.sameAs):
			return nil, fmt.Errorf("--gpus lists GPU %s twice, under two names", name)
		case i >= 0:
			c = usable[i]
		case !c.isMIG() || h.restrictions() != "":
			return nil, fmt.Errorf("--gpus asks for GPU %s, but %s", name, h.describe(usable))
		}
		chosen = append(chosen, c)
	}
	if len(chosen) < workers {
		return nil, fmt.Errorf("%d workers need a GPU each, but --gpus lists %d; list more, or start fewer workers; to share a GPU, set CUDA_VISIBLE_DEVICES in place of --gpus", workers, len(chosen))
	}
	return chosen, nil
}

// leastUsed returns enough devices in their usual order: free ones, then the emptiest of the held.
func (h host) leastUsed(usable []choice, each, workers int) ([]choice, error) {
	count := each * workers
	if count > len(usable) {
		return nil, fmt.Errorf("%d workers with %d each need %d GPUs, but %s; start fewer workers, or ask for fewer GPUs", workers, each, count, h.describe(usable))
	}
	load := map[int]int64{}
	for _, d := range h.devices {
		if d.Held() {
			load[d.Index] = max(d.MemoryUsed, 1)
		}
	}
	byLoad := slices.Clone(usable)
	slices.SortStableFunc(byLoad, func(a, b choice) int { return cmp.Compare(load[a.index], load[b.index]) })
	return slices.DeleteFunc(usable, func(c choice) bool { return slices.Contains(byLoad[count:], c) }), nil
}

func (h host) environment(seen []choice) []string {
	env := []string{"CUDA_VISIBLE_DEVICES=" + join(seen)}
	if !h.visibleSet {
		env = append(env, "CUDA_DEVICE_ORDER=PCI_BUS_ID") // by default CUDA numbers the fastest first
	}
	return env
}

func (h host) restrictions() string {
	var causes []string
	if h.visibleSet {
		causes = append(causes, fmt.Sprintf("CUDA_VISIBLE_DEVICES=%q", h.visible))
	}
	if len(h.allowed)+len(h.excluded) > 0 {
		causes = append(causes, "its include or exclude filter")
	}
	return strings.Join(causes, " and ")
}

func (h host) describe(usable []choice) string {
	switch causes := h.restrictions(); {
	case causes == "":
		return fmt.Sprintf("the host has %d", len(usable))
	case len(usable) == 0:
		return "the host has none under " + causes
	default:
		return fmt.Sprintf("the host has only GPU %s under %s", join(usable), causes)
	}
}

func join(choices []choice) string {
	names := make([]string, len(choices))
	for i, c := range choices {
		names[i] = c.name
	}
	return strings.Join(names, ",")
}
