package gpu

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// machine has eight GPUs, with a process of the given size on some.
func machine(held map[int]int64) []Device {
	devices := make([]Device, 8)
	for i := range devices {
		devices[i] = Device{Index: i, UUID: uuid(i), MemoryUsed: held[i]}
		if held[i] > 0 {
			devices[i].Processes = []Holder{{PID: 1, Memory: held[i]}}
		}
	}
	return devices
}

func TestAssign(t *testing.T) {
	const ordered = " CUDA_DEVICE_ORDER=PCI_BUS_ID"
	hidden := machine(nil)
	hidden[0].MemoryUsed = 20 << 30
	for _, c := range []struct {
		name, spec        string
		devices           []Device
		visible           *string
		allowed, excluded []int
		workers           int
		want              string // each worker's devices and environment, or part of the error
	}{
		{name: "nothing asked", workers: 2, want: "[0] | [1] "},
		{name: "nothing asked of one worker", visible: new("6,4"), workers: 1, want: "[6 4] "},
		{name: "nothing asked, too few", visible: new("5"), workers: 2, want: "[5] | [5] "},
		{name: "nothing asked, none visible", visible: new(""), workers: 2, want: "[] | [] "},
		{name: "nothing asked, no GPUs", devices: []Device{}, excluded: []int{1}, workers: 1, want: "[] "},
		{name: "include", allowed: []int{0, 2}, workers: 2, want: "[0] 0,2" + ordered + "| [2] 0,2" + ordered},
		{name: "include without nvidia-smi", devices: []Device{}, allowed: []int{2}, workers: 1, want: "[] 2" + ordered},
		{name: "exclude", visible: new("3,1,2"), excluded: []int{1}, workers: 2, want: "[3] 3,2| [2] 3,2"},
		{name: "one each", spec: "1", workers: 2, want: "[0] 0,1" + ordered + "| [1] 0,1" + ordered},
		{name: "two each", spec: "2", visible: new("4,5,6,7"), workers: 2, want: "[4 5] 4,5| [6 7] 6,7"},
		{name: "free first", spec: "1", devices: machine(map[int]int64{0: 1}), workers: 1, want: "[1] 1" + ordered},
		{name: "held from another container", spec: "1", devices: hidden, workers: 1, want: "[1] 1" + ordered},
		{name: "then the emptiest", spec: "1", devices: machine(map[int]int64{0: 9, 1: 5}), visible: new("0,1,2"), workers: 2, want: "[1] 1,2| [2] 1,2"},
		{name: "list", spec: "6,4", workers: 2, want: "[6] 6,4" + ordered + "| [4] 6,4" + ordered},
		{name: "list is physical", spec: "6,", visible: new("4,6"), workers: 1, want: "[6] 6"},
		{name: "list by UUID", spec: "GPU-3c", workers: 1, want: "[3] 3" + ordered},
		{name: "inherited UUIDs stay", spec: "1", visible: new("GPU-4c," + uuid(6)), workers: 2, want: "[4] GPU-4c," + uuid(6) + "| [6] GPU-4c," + uuid(6)},
		{name: "MIG", spec: "1", visible: new("MIG-aa,MIG-bb"), workers: 2, want: "[] MIG-aa| [] MIG-bb"},
		{name: "MIG list", spec: "MIG-aa", workers: 1, want: "[] MIG-aa" + ordered},

		{name: "too few", spec: "2", workers: 5, want: "error: need 10 GPUs, but the host has 8"},
		{name: "invalid entry ends the list", spec: "1", visible: new("0,2,-1,1"), workers: 3, want: `error: only GPU 0,2 under CUDA_VISIBLE_DEVICES="0,2,-1,1"`},
		{name: "none visible", spec: "1", visible: new(""), workers: 1, want: `error: none under CUDA_VISIBLE_DEVICES=""`},
		{name: "no GPUs", spec: "1", devices: []Device{}, workers: 1, want: "error: finds no GPU"},
		{name: "short list", spec: "4,", workers: 2, want: "error: 2 workers need a GPU each"},
		{name: "outside", spec: "0,1", visible: new("4,6"), workers: 2, want: "error: asks for GPU 0, but the host has only GPU 4,6"},
		{name: "MIG outside", spec: "MIG-cc", visible: new("MIG-aa"), workers: 1, want: "error: asks for GPU MIG-cc"},
		{name: "excluded", spec: "1,", excluded: []int{1}, workers: 1, want: "error: exclude filter"},
		{name: "included outside", visible: new("4"), allowed: []int{0}, workers: 1, want: "error: GPU 0 is included, but is outside"},
		{name: "absent", spec: "8,", workers: 1, want: "error: no GPU 8 among this host's 8"},
		{name: "ambiguous", spec: "GPU-a", devices: []Device{{UUID: "GPU-a1"}, {Index: 1, UUID: "GPU-a2"}}, workers: 1, want: "error: 2 GPUs begin with"},
		{name: "two names", spec: "3,GPU-3", workers: 1, want: "error: twice"},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec, err := ParseSpec(c.spec)
			require.NoError(t, err)
			if c.devices == nil {
				c.devices = machine(nil)
			}
			var visible string
			if c.visible != nil {
				visible = *c.visible
			}
			shares, err := Assign(spec, c.devices, visible, c.visible != nil, c.allowed, c.excluded, c.workers)
			if message, fails := strings.CutPrefix(c.want, "error: "); fails {
				require.ErrorContains(t, err, message)
				return
			}
			require.NoError(t, err)
			var got []string
			for _, share := range shares {
				got = append(got, fmt.Sprint(share.Devices, " ", strings.TrimPrefix(strings.Join(share.Env, " "), "CUDA_VISIBLE_DEVICES=")))
			}
			require.Equal(t, c.want, strings.Join(got, "| "))
		})
	}
}

func TestWorkersStayInBoundsAndApart(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func() (names []string) {
		for _, index := range random.Perm(8)[:1+random.IntN(8)] {
			names = append(names, strconv.Itoa(index))
		}
		return names
	}
	assigned := 0
	for range 2000 {
		spec, visible, excluded, workers := Spec{PerWorker: random.IntN(3)}, some(), random.IntN(8), 1+random.IntN(4)
		if spec.IsZero() {
			spec.Devices = some()
		}
		devices := machine(map[int]int64{random.IntN(8): 1})
		shares, err := Assign(spec, devices, strings.Join(visible, ","), true, nil, []int{excluded}, workers)
		if err != nil {
			continue
		}
		assigned++
		var taken []int
		for rank, share := range shares {
			seen := strings.Split(strings.TrimPrefix(share.Env[0], "CUDA_VISIBLE_DEVICES="), ",")
			require.Subset(t, visible, seen)
			require.NotContains(t, seen, strconv.Itoa(excluded))
			if spec.PerWorker < 2 {
				require.Equal(t, seen[rank], strconv.Itoa(share.Devices[0]), "LOCAL_RANK indexes the list")
			}
			for _, index := range share.Devices {
				require.False(t, slices.Contains(taken, index), "two workers share a GPU")
				taken = append(taken, index)
			}
		}
	}
	require.Greater(t, assigned, 500)
}
