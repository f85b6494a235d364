package hostlist

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

// randomPatterns are short, since pdsh cuts what it prints at 1 KiB.
func randomPatterns() []string {
	random := rand.New(rand.NewPCG(1, 2))
	bracket := func() string {
		var spans []string
		width := 1 + random.IntN(3)
		for range 1 + random.IntN(2) {
			first := []int{0, 1, 8, 9, 42, 98}[random.IntN(6)]
			text := fmt.Sprintf("%0*d", width, first)
			if more := random.IntN(3); more > 0 {
				text += fmt.Sprintf("-%0*d", width, first+more)
			}
			spans = append(spans, text)
		}
		return "[" + strings.Join(spans, ",") + "]"
	}
	var patterns []string
	for range 20 {
		patterns = append(patterns, "n"+bracket(), "gpu-"+bracket()+"-ib.lab,x", "r"+bracket()+"n"+bracket())
	}
	return patterns
}

func TestRangesExpandAsInPdsh(t *testing.T) {
	pdsh := need.Program(t, "pdsh")
	for _, pattern := range append(randomPatterns(), "n[01-3]") {
		// -Q only prints the hosts, on its last line.
		out, err := exec.Command(pdsh, "-R", "exec", "-Q", "-w", pattern).Output()
		require.NoError(t, err, pattern)
		words := strings.Fields(string(out))
		names, err := expandList(pattern)
		require.NoError(t, err)
		require.Equal(t, words[len(words)-1], strings.Join(names, ","), pattern)
	}
}

func TestRangesNameTheSameHostsAsNodeset(t *testing.T) {
	patterns := randomPatterns()
	for i := range patterns {
		patterns[i] = fmt.Sprintf("%c%c-%s", 'a'+i/26, 'a'+i%26, patterns[i]) // so that none hides another
	}
	out, err := exec.Command(need.Program(t, "nodeset"), append([]string{"-e"}, patterns...)...).Output()
	require.NoError(t, err)
	names, err := expandList(strings.Join(patterns, ","))
	require.NoError(t, err)
	slices.Sort(names)
	require.Equal(t, slices.Sorted(strings.FieldsSeq(string(out))), slices.Compact(names))
}
