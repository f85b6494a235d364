package local

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
)

func TestAFullDiskEndsNoTrainingAndHidesNoRun(t *testing.T) {
	t.Parallel()
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			h := parallel(t)
			disk := mountTmpfs(t, h, h.Home, "2m")
			process := h.Start("run", mode, "--name", "big", "-n", "2", h.Script("worker", `
echo "attempt $RANKTOP_ATTEMPT"; await full
seq 100000; touch printed$RANKTOP_ATTEMPT-$RANK
await leave; [ $RANK = 0 ] || { echo "out of luck" >&2; exit 4; }`))
			awaitLog(h, "attempt 1")
			require.ErrorIs(t, os.WriteFile(filepath.Join(disk, "ballast"), make([]byte, 2<<20), 0o600), syscall.ENOSPC)
			h.Touch("full")
			h.AwaitFile("printed1-0", "printed1-1")
			h.Await("big", func(run *snapshot.Run) bool { return run.DroppedBytes > 0 })
			h.OK("restart")
			h.AwaitFile("printed2-0", "printed2-1")
			h.Touch("leave")
			h.Run("wait").Exits(4).Says("could not be stored", "out of luck")
			if result := process.Wait(); mode == "--plain" {
				result.Exits(4).Says("no space left on device")
				assert.Contains(t, result.Stdout, "[1] 100000\n", "the screen loses nothing")
			}
			assert.Equal(t, snapshot.RunFailed, h.Status("big").State)
			assert.Contains(t, h.OK("ls").Stdout, "big")
			assert.Contains(t, h.OK("logs", "--rank", "0").Stdout, "attempt 1\n")
		})
	}
}

func TestARunOnADiskThatIsFullAlreadySaysSo(t *testing.T) {
	h := parallel(t)
	disk := mountTmpfs(t, h, h.Home, "64k")
	require.ErrorIs(t, os.WriteFile(filepath.Join(disk, "ballast"), make([]byte, 1<<20), 0o600), syscall.ENOSPC)
	result := h.Run("run", "echo", "trained").Says("no space left on device")
	if result.Code != ownFault {
		assert.Equal(t, "[0] trained\n", result.Exits(0).Stdout)
	}
	h.OK("ls")
}

func TestAJournalThatIsCutAnywhereStillOpens(t *testing.T) {
	h := parallel(t)
	process := h.Start("run", "--name", "cut", "-n", "2", h.Script("worker", `echo "attempt $RANKTOP_ATTEMPT"; await leave`))
	h.AwaitRunning("cut")
	h.Touch("leave")
	process.Wait().Exits(0)
	path := filepath.Join(h.Status("cut").Folder, "journal.jsonl")
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, lines(string(whole))[0], `"version":1`)
	for _, size := range []int{0, 5, len(whole) / 2, len(whole) - 5} {
		require.NoError(t, os.WriteFile(path, whole[:size], 0o600))
		assert.Equal(t, snapshot.RunLost, h.Status("cut").State, "cut at %d", size)
		assert.Contains(t, h.OK("ls").Stdout, "cut")
		assert.Contains(t, h.OK("logs").Stdout, "[1] attempt 1\n", "cut at %d", size)
	}
	h.OK("restart", "cut")
	h.OK("wait", "cut")
	assert.Equal(t, "attempt 1\nattempt 2\n", h.OK("logs", "--rank", "1").Stdout)
}

func TestARunsFolderIsPrivateAndHoldsNoSecret(t *testing.T) {
	const secret = "hf_0123456789abcdef"
	h := parallel(t)
	h.Env = []string{"INHERITED_TOKEN=" + secret}
	process := h.Launch(h.Program("sh", "-c", `umask 0; exec ranktop run --detach --env HF_TOKEN="$INHERITED_TOKEN" "$0"`, h.Script("worker", "echo training; await leave")))
	process.Wait().Exits(0)
	awaitLog(h, "training")
	for _, p := range h.Processes() {
		assert.NotContains(t, fmt.Sprint(p.Args), secret)
	}
	h.Touch("leave")
	h.OK("wait")
	require.NoError(t, filepath.Walk(h.Home, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return nil // the control socket goes with the supervisor
		}
		assert.Zero(t, info.Mode().Perm()&0o077, "%s is %s", path, info.Mode())
		text, _ := os.ReadFile(path)
		assert.NotContains(t, string(text), secret, path)
		return nil
	}))
}

func TestAHomeTooDeepForASocketsAddressWorks(t *testing.T) {
	h := parallel(t)
	h.Home = filepath.Join(h.Home, fmt.Sprintf("with a space %0150d", 0))
	h.OK("run", "--detach", "sleep", "600")
	h.AwaitRunning("")
	h.OK("stop")
}

func TestARunWhoseFolderIsDeletedStillEnds(t *testing.T) {
	h := parallel(t)
	process := h.Start("run", h.Script("worker", twoActs))
	process.AwaitOutput("first act")
	h.Eventually(func() error { return os.RemoveAll(h.Home) })
	h.Touch("second")
	process.AwaitOutput("second act")
	process.Signal(syscall.SIGINT)
	process.Wait().Exits(interrupted)
}
