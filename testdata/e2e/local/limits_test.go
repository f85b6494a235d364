package local

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
)

const (
	// flood is well above memoryCap, so no process can pass by holding it.
	flood     = 192 << 20
	memoryCap = 80 << 20
)

// lean returns a harness whose binary has no race detector, which multiplies memory.
func lean(t *testing.T) *harness.Harness {
	t.Helper()
	h := parallel(t)
	h.Binary = harness.ReleaseBinary(t)
	return h
}

// assertPeakMemory checks the most that each live process of the test has ever held.
func assertPeakMemory(t *testing.T, h *harness.Harness) {
	t.Helper()
	checked := 0
	for _, p := range h.Processes() {
		process, _ := procfs.NewProc(p.PID)
		if status, err := process.NewStatus(); err == nil && status.Name == "ranktop" {
			checked++
			assert.Less(t, status.VmHWM, uint64(memoryCap), "%v", p.Args)
		}
	}
	require.GreaterOrEqual(t, checked, 3, "supervisor, keeper and agent")
}

func startToFile(t *testing.T, h *harness.Harness, name string, args ...string) *harness.Process {
	t.Helper()
	file, err := os.Create(h.Path(name))
	require.NoError(t, err)
	defer file.Close()
	cmd := h.Command(args...)
	cmd.Stdout = file
	return h.Launch(cmd)
}

func sizeOf(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}

func TestFloodsAreStoredWholeInBoundedMemory(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{
		"an endless line":        "cat /dev/zero",
		"a flood of lines":       "yes 'step 12/100 loss=0.31, and some more words to fill the line up'",
		"an endless redrawn bar": `yes ' 12%|###   | 12/100 [00:01<00:09, 9.00it/s]' | tr '\n' '\r'`,
	} {
		t.Run(name, func(t *testing.T) {
			h := lean(t)
			script := h.Script("worker", fmt.Sprintf("%s | head -c %d; await leave", source, flood))
			process := startToFile(t, h, "screen", "run", script)
			log := filepath.Join(h.AwaitRunning("").Folder, "logs", "attempt-1", "worker-0.stdout")
			follower := startToFile(t, h, "followed", "logs", "-f", "--rank", "0")
			h.Eventually(func() error {
				if stored, followed := sizeOf(log), sizeOf(h.Path("followed")); stored != flood || followed != flood {
					return fmt.Errorf("of %d bytes, %d are stored and %d followed", flood, stored, followed)
				}
				return nil
			})
			assertPeakMemory(t, h)
			assert.Less(t, len(h.OK("status", "--json").Stdout), 16<<10)
			h.Touch("leave")
			process.Wait().Exits(0)
			follower.Wait().Exits(0)
			assert.Zero(t, h.Status("").DroppedBytes)
		})
	}
}

func TestARunThatFloodsItsTerminalsCanBeStopped(t *testing.T) {
	h := lean(t)
	h.OK("run", "--detach", "-n", "4", "yes")
	h.Await("", func(run *snapshot.Run) bool { return harness.AllRunning(run) && run.Workers[3].LastLine != "" })
	assertPeakMemory(t, h)
	h.OK("stop").Says("4 killed")
}

func underFileLimit(h *harness.Harness, ulimit string, args ...string) harness.Result {
	return h.Launch(h.Program("sh", append([]string{"-c", "ulimit " + ulimit + ` && exec ranktop "$@"`, "sh"}, args...)...)).Wait()
}

func TestALowSoftFileLimitIsRaisedForRanktopAlone(t *testing.T) {
	h := lean(t)
	result := underFileLimit(h, "-Sn 64", "run", "-n", "100", "sh", "-c", "ulimit -Sn").Exits(0)
	assert.Equal(t, 100, strings.Count(result.Stdout, "] 64\n"))
}

func TestALowHardFileLimitIsNamedOrDoesNoHarm(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{12, 16, 20, 24, 32, 48, 64, 96, 128} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			const workers = 16
			h := lean(t)
			result := underFileLimit(h, fmt.Sprint("-n ", limit), "run", "-n", fmt.Sprint(workers), "sh", "-c", "echo out; echo err >&2; sleep 0.2")
			if result.Code == 0 {
				assert.Len(t, lines(h.OK("logs").Stdout), workers, "%s", result)
			} else {
				result.Exits(ownFault).Says("too many open files")
			}
			assert.NotContains(t, result.Stderr, "goroutine ")
		})
	}
}
