package runs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/job"
	"ranktop/supervisor/logs"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
)

// TestARunOfFormat1Opens guards the promise that stored runs stay readable. Never remake its folder.
func TestARunOfFormat1Opens(t *testing.T) {
	folder := runs.Folder(filepath.Join("testdata", "format-1", "stored"))
	run, err := folder.Stored()
	require.NoError(t, err)
	require.Equal(t, snapshot.RunFailed, run.State)
	require.Equal(t, []int{2, 1, 1}, []int{run.Attempt, run.Restarts, *run.ExitCode})
	require.Equal(t, "rank 1 (lab1) raised ValueError: bad shard 17", run.Verdict.Summary)
	require.Equal(t, 7, run.Verdict.Culprits[0].Line)
	require.FileExists(t, run.Verdict.Log)
	require.Equal(t, "lab1", run.Hosts[0].Name)
	require.Equal(t, snapshot.Killed, run.Worker(0).State)
	require.EqualValues(t, 3, *run.Worker(1).Step)
	require.Equal(t, "raised ValueError: bad shard 17", run.Worker(1).Earlier[0].Reason)
	require.Contains(t, run.Events[1].Text, "restarting the job")

	store := logs.Store{Folder: folder, Roles: run.Roles}
	reader := logs.NewReader(store)
	defer reader.Close()
	var printed strings.Builder
	_, err = reader.Each(0,
		func(c logs.Chunk) bool { return c.Source == logs.Source{Worker: 0, Attempt: 2, Stream: logs.Stdout} },
		func(c logs.Chunk, data []byte) error {
			require.WithinRange(t, c.At, run.Started, run.Ended)
			_, err := printed.Write(data)
			return err
		})
	require.NoError(t, err)
	require.Equal(t, "step 1/5 loss=0.333\nstep 2/5 loss=0.250\nstep 3/5 loss=0.200\n", printed.String())

	losses := map[int64]float64{}
	_, err = store.ReadPoints(0, func(p logs.Point) bool {
		if p.Worker == 1 && p.Attempt == 1 {
			losses[p.Step] = p.Metrics["loss"]
		}
		return true
	})
	require.NoError(t, err)
	require.Equal(t, map[int64]float64{1: 0.5, 2: 0.333, 3: 0.25}, losses)

	stored, err := job.Load(folder)
	require.NoError(t, err)
	t.Setenv("VIRTUAL_ENV", "")
	t.Setenv("CONDA_PREFIX", "")
	plan, err := stored.Again()
	require.NoError(t, err)
	require.Equal(t, run.Roles, plan.Roster())
	require.Equal(t, 1, plan.MaxRestarts.N)
}

func TestANameIsFreedOnlyOnceItsRunHasEnded(t *testing.T) {
	t.Setenv("RANKTOP_HOME", t.TempDir())
	first, err := runs.Create("exp", "")
	require.NoError(t, err)
	lock, err := first.Lock()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(first.Path(runs.JournalFile), nil, 0o600))
	_, err = runs.Create("exp", "")
	require.ErrorContains(t, err, "is live")

	require.NoError(t, lock.Close())
	second, err := runs.Create("exp", "")
	require.NoError(t, err)
	require.NoFileExists(t, second.Path(runs.JournalFile))
	require.FileExists(t, string(first)+".1/"+runs.JournalFile)
}

func TestTheUsersOwnFoldersAreNoRuns(t *testing.T) {
	home := t.TempDir()
	t.Setenv("RANKTOP_HOME", home)
	require.NoError(t, os.MkdirAll(filepath.Join(home, "runs", "exp", "checkpoints"), 0o700))
	folders, err := runs.List()
	require.NoError(t, err)
	require.Empty(t, folders)
	_, err = runs.Create("exp", "")
	require.ErrorContains(t, err, "no run of ranktop's")
}

func TestASupervisorThatIsSlowToExitIsWaitedFor(t *testing.T) {
	for state, want := range map[snapshot.RunState]error{snapshot.RunRunning: runs.ErrLive, snapshot.RunStopped: nil} {
		synctest.Test(t, func(t *testing.T) {
			folder := runs.Folder(t.TempDir())
			require.NoError(t, os.WriteFile(folder.Path(runs.JournalFile), []byte(`{"header":{"state":"`+state+`"}}`), 0o600))
			held, err := folder.Lock()
			require.NoError(t, err)
			defer held.Close()
			defer time.AfterFunc(2*time.Second, func() { held.Close() }).Stop()
			next, err := folder.Lock()
			if require.Equal(t, want, err); err == nil {
				next.Close()
			}
		})
	}
}
