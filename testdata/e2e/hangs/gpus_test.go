package hangs

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/need"
)

// withGPUs gives a harness eight stand-in GPUs, whose processes are listed in the file "holders".
func withGPUs(t *testing.T) *harness.Harness {
	t.Parallel()
	h := harness.New(t)
	stub, err := os.ReadFile(need.Testdata("bin", "nvidia-smi"))
	require.NoError(t, err)
	h.Write("nvidia-smi", string(stub))
	h.Env = append(h.Env, "PATH="+h.Dir+":"+os.Getenv("PATH"), "STUB_GPU_HOLDERS="+h.Path("holders"))
	return h
}

func devicesOf(run *snapshot.Run) (indexes []int) {
	for _, w := range run.Workers {
		for _, device := range w.GPUs {
			indexes = append(indexes, device.Index)
		}
	}
	return indexes
}

func TestRanksStayWithinTheVisibleDevices(t *testing.T) {
	const uuids = "GPU-4c0ffee0-1111-2222-3333-444444444444,GPU-6c0ffee0"
	for name, c := range map[string]struct{ visible, gpus, want string }{
		"inherited": {"4,6", "", "4,6"}, "counted": {"4,6", "1", "4,6"}, "UUIDs": {uuids, "1", uuids}, "listed": {"2,4,6", "4,6", "4,6"},
	} {
		t.Run(name, func(t *testing.T) {
			h := withGPUs(t)
			h.Env = append(h.Env, "CUDA_VISIBLE_DEVICES="+c.visible)
			printed := h.OK("run", "-n", "2", "--gpus", c.gpus, "sh", "-c", "echo $LOCAL_RANK of $CUDA_VISIBLE_DEVICES").Stdout
			require.Contains(t, printed, "[0] 0 of "+c.want+"\n")
			require.Contains(t, printed, "[1] 1 of "+c.want+"\n")
			require.Equal(t, []int{4, 6}, devicesOf(h.Status("")))
		})
	}
}

func TestTooFewGPUs(t *testing.T) {
	h := withGPUs(t)
	h.Env = append(h.Env, "CUDA_VISIBLE_DEVICES=4,6")
	h.Run("run", "-n", "3", "--gpus", "1", "touch", "started").Exits(125).Says("GPU")
	require.NoFileExists(t, h.Path("started"))
}

func TestAHeldGPUIsNamedAndItsHolderLeftAlone(t *testing.T) {
	h := withGPUs(t)
	holder := h.Launch(h.Program("sleep", "600"))
	h.Write("holders", fmt.Sprintf("0 %d 2048\n", holder.PID))
	h.OK("run", "-n", "2", "true").Says(fmt.Sprintf("GPU 0 is in use: pid %d of ", holder.PID), "2.0 GiB")
	h.OK("run", "-n", "2", "--gpus", "1", "true")
	require.Equal(t, []int{1, 2}, devicesOf(h.Status("")), "a count prefers free devices")
	require.False(t, holder.Ended())
	holder.Signal(syscall.SIGKILL)
	holder.Wait()
}

func TestEachRankShowsWhatItHolds(t *testing.T) {
	h := withGPUs(t)
	job := h.Start("run", "-n", "2", "sh", "-c", `echo "$((RANK + 5)) $$ $((RANK + 1))00" >>holders; exec sleep 600`)
	run := h.Await("", func(run *snapshot.Run) bool { return fmt.Sprint(devicesOf(run)) == "[5 6]" })
	require.EqualValues(t, 200<<20, run.Worker(1).GPUs[0].MemoryUsed)
	require.Len(t, run.Hosts[0].GPUs, 8)
	h.OK("stop")
	job.Wait().Exits(130)
}
