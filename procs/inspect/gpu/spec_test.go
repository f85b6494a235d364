package gpu

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParseSpec(t *testing.T) {
	list := func(names ...string) Spec { return Spec{Devices: names} }
	for text, want := range map[string]Spec{
		"":                 {},
		" 2 ":              {PerWorker: 2},
		"4,":               list("4"),
		"0,":               list("0"),
		"6, 04":            list("6", "4"),
		"0-2,7":            list("0", "1", "2", "7"),
		"gpu-3C0F":         list("GPU-3c0f"),
		"MIG-ab,GPU-1":     list("MIG-ab", "GPU-1"),
		"MIG-GPU-ab-c/1/0": list("MIG-GPU-ab-c/1/0"),
	} {
		spec, err := ParseSpec(text)
		require.NoError(t, err, text)
		require.Equal(t, want, spec, text)
	}
	for text, want := range map[string]string{
		"0": `write "0," for GPU 0`, "1,0-2": "GPU 1 is listed twice", "all": `"all" is not a GPU`,
		"3-1": "not a GPU", "-1": "not a GPU", "1,,2": "not a GPU", ",": "not a GPU", "0.5": "not a GPU",
		"0-99999": "not a GPU", "GPU-": "not a GPU", "GPU-a;b": "not a GPU", "0-1023,GPU-a": "more than 1024",
	} {
		_, err := ParseSpec(text)
		require.ErrorContains(t, err, want, text)
	}
}

func FuzzParseSpec(f *testing.F) {
	f.Add("0-3, gpu-AB,MIG-GPU-a/1/0,")
	f.Fuzz(func(t *testing.T, text string) {
		if spec, err := ParseSpec(text); err == nil && spec.Devices != nil {
			again, err := ParseSpec(strings.Join(spec.Devices, ",") + ",")
			require.NoError(t, err)
			require.Equal(t, spec, again)
		}
	})
}
