package demo

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

func TestAMasterChangesNothingInTheResult(t *testing.T) {
	o := options(t, "--iterations=10", "--model=")
	plain := newJob(t, shape{workers: 3}, o).startAll()
	led := newJob(t, shape{workers: 3, master: true}, o).startAll()
	require.Equal(t, plain.result(), led.result())
	assert.Regexp(t, `^@ranktop rows=666\n(step \d+/10 loss=0\.\d+\n){10}model [0-9a-f]{12} rank 2 of 3\n$`, led.ranks[2].printed())

	saved, err := filepath.Glob(filepath.Join(led.temp, "*"))
	require.NoError(t, err)
	require.Len(t, saved, 1)
	assert.Contains(t, led.ranks[3].printed(), "saved the model to "+saved[0]+"\n")
}

func TestWithoutRestartsAKillFailsTheOthersAsVictims(t *testing.T) {
	j := newJob(t, shape{workers: 4}, options(t, "--pace=10ms", "--iterations=100000")).startAll()
	j.awaitOutput(2, "step 2/")
	j.ranks[2].signal(syscall.SIGKILL)
	for _, rank := range []int{0, 1, 3} {
		require.EqualError(t, j.awaitExit(rank), "exit status 1")
		assert.Contains(t, j.ranks[rank].printed(), "lost rank 2: connection closed by peer")
	}
}

func TestTheHangShowsFromOutside(t *testing.T) {
	if runtime.GOOS != "linux" {
		need.Missing(t, "needs /proc")
	}
	j := newJob(t, shape{workers: 2}, options(t, "--hang", "--iterations=3")).startAll()
	j.awaitOutput(1, "step 2/3")
	proc := fmt.Sprint("/proc/", j.ranks[1].process.Pid)
	require.Eventually(t, func() bool {
		calls, _ := filepath.Glob(proc + "/task/*/syscall")
		for _, path := range calls {
			var number, fd int
			call, _ := os.ReadFile(path)
			if _, err := fmt.Sscanf(string(call), "%d %v", &number, &fd); err == nil && number == syscall.SYS_READ {
				file, _ := os.Readlink(fmt.Sprint(proc, "/fd/", fd))
				return strings.HasSuffix(file, "/next-batch.fifo")
			}
		}
		return false
	}, patience, poll)
	assert.Empty(t, j.ranks[0].exit, "rank 0 waits")

	j.ranks[1].signal(syscall.SIGTERM)
	require.EqualError(t, j.awaitExit(1), "signal: terminated")
	litter, err := os.ReadDir(j.temp)
	require.NoError(t, err)
	assert.Empty(t, litter)
}

func TestArgsCarryEveryOption(t *testing.T) {
	o := options(t, "--iterations=7", "--data=-a b=c", "--loss=squared", "--l2=0.1234567890123", "--pace=1.5ms", "--hang")
	assert.Equal(t, o, options(t, o.Args()...))
}

func TestCheckNamesTheFlag(t *testing.T) {
	data := writeData(t, "1 1:1\n0 1:2\n")
	for args, want := range map[string]string{
		"--iterations=0":                      "--iterations is 0",
		"--loss=hinge":                        `--loss is "hinge"; give logistic or squared`,
		"--l2=-1":                             "--l2 is -1",
		"--l2=nan":                            "--l2 is NaN",
		"--pace=-1s":                          "--pace is -1s",
		"--data=" + data + ".missing":         "no such file",
		"--data=" + t.TempDir():               "not a plain file",
		"--model=" + t.TempDir():              "is a folder",
		"--model=" + data + "/model":          "there is no folder",
		"--model=" + data + " --data=" + data: "would overwrite the --data file",
	} {
		assert.ErrorContains(t, options(t, strings.Fields(args)...).Check(), want)
	}
	assert.NoError(t, options(t, "--data", data).Check())
}
