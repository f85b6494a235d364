package gpu

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxDevices is far above the GPUs of any one machine.
const maxDevices = 1024

// Spec is the value of --gpus. At most one field is set, and the zero Spec asks for nothing.
type Spec struct {
	// PerWorker is how many GPUs each worker gets.
	PerWorker int `json:"per_worker,omitempty"`
	// Devices are the GPUs to use on each host: nvidia-smi's indices, or UUIDs or their beginnings.
	Devices []string `json:"devices,omitempty"`
}

// IsZero tells whether the Spec asks for nothing.
func (s Spec) IsZero() bool { return s.PerWorker == 0 && len(s.Devices) == 0 }

// ParseSpec reads a count per worker ("2") or a list of devices ("4,6", "0-3",
// "4," for one, or UUIDs). The empty text gives the zero Spec.
func ParseSpec(text string) (Spec, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return Spec{}, nil
	}
	if count, ok := parseIndex(text); ok {
		if count == 0 {
			return Spec{}, errors.New(`"0" could mean no GPUs or GPU 0; write "0," for GPU 0, or set CUDA_VISIBLE_DEVICES to nothing for none`)
		}
		return Spec{PerWorker: count}, nil
	}
	var spec Spec
	for item := range strings.SplitSeq(strings.TrimSuffix(text, ","), ",") {
		names, ok := parseItem(strings.TrimSpace(item))
		if !ok {
			return Spec{}, fmt.Errorf(`%.60q is not a GPU; give a count per worker such as "2", or a list such as "4,6", "0-3", "4," or UUIDs`, item)
		}
		for _, name := range names {
			if slices.Contains(spec.Devices, name) {
				return Spec{}, fmt.Errorf("GPU %s is listed twice", name)
			}
			if len(spec.Devices) == maxDevices {
				return Spec{}, fmt.Errorf("more than %d GPUs are listed", maxDevices)
			}
			spec.Devices = append(spec.Devices, name)
		}
	}
	return spec, nil
}

func parseItem(item string) (names []string, ok bool) {
	from, to, isRange := strings.Cut(item, "-")
	if kind := strings.ToUpper(from); kind == "GPU" || kind == "MIG" {
		// The old form of an instance's name is MIG-GPU-<uuid>/<instance>/<instance>.
		uuid := strings.ToLower(to)
		if parent, old := strings.CutPrefix(uuid, "gpu-"); old && kind == "MIG" {
			kind, uuid = "MIG-GPU", parent
		}
		return []string{kind + "-" + uuid}, uuid != "" && strings.Trim(uuid, "0123456789abcdef-/") == ""
	}
	if !isRange {
		to = from
	}
	first, firstOK := parseIndex(strings.TrimSpace(from))
	last, lastOK := parseIndex(strings.TrimSpace(to))
	for index := first; firstOK && lastOK && index <= last; index++ {
		names = append(names, strconv.Itoa(index))
	}
	return names, names != nil
}

func parseIndex(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 16)
	return int(n), err == nil && n < maxDevices
}
