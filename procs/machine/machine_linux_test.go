package machine

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCPUsAreGroupedByNodeAndCore(t *testing.T) {
	sysfs := t.TempDir()
	for cpu := range 8 { // two sockets, numbered in turn, with the second threads last
		dir := filepath.Join(sysfs, fmt.Sprint("cpu", cpu))
		require.NoError(t, os.MkdirAll(filepath.Join(dir, fmt.Sprint("node", cpu%2)), 0o700))
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "topology"), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "topology/thread_siblings_list"), fmt.Appendf(nil, "%d,%d\n", cpu%4, cpu%4+4), 0o600))
	}
	require.Equal(t, [][]int{{0, 4, 2, 6}, {1, 5, 3}}, group(sysfs, []int{0, 1, 2, 3, 4, 5, 6}))
}

func TestAChildIsPinnedAndItsParentIsNot(t *testing.T) {
	before := Nodes()
	cpu := before[0][len(before[0])-1]
	var status []byte
	require.NoError(t, Pinned([]int{cpu}, func() (err error) {
		status, err = exec.Command("cat", "/proc/self/status").Output()
		return err
	}))
	require.Contains(t, string(status), fmt.Sprintf("Cpus_allowed_list:\t%d\n", cpu))
	require.Equal(t, before, Nodes())
}
