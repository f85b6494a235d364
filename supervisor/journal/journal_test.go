package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func at(state snapshot.RunState, step int64, ids ...int) *snapshot.Run {
	run := &snapshot.Run{Header: snapshot.Header{Name: "a", State: state}, Hosts: []snapshot.Host{{Name: "lab"}}}
	for _, id := range ids {
		run.Workers = append(run.Workers, snapshot.Worker{ID: id, State: snapshot.Running, Progress: snapshot.Progress{Step: &step}})
	}
	run.Events = []snapshot.Event{{Seq: 1, At: start, Text: "begun"}}
	return run
}

func write(t *testing.T, path string, stored *snapshot.Run, runs ...*snapshot.Run) {
	w, err := Append(path, stored, start)
	require.NoError(t, err)
	for i, run := range runs {
		require.NoError(t, w.Record(start.Add(time.Duration(i)*time.Second), run))
	}
	require.NoError(t, w.Close())
}

func TestReplayGivesTheLastSnapshot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	last := at(snapshot.RunSucceeded, 9, 0, 2, 3)
	write(t, path, nil, at(snapshot.RunStarting, 0, 0, 1, 3), at(snapshot.RunRunning, 1, 0, 3), last)
	got, err := Read(path)
	require.NoError(t, err)
	require.Equal(t, last, got)
}

func TestAJournalCutAnywhereOpensAndGoesOn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	write(t, path, nil, at(snapshot.RunRunning, 0, 0, 1), at(snapshot.RunFailed, 1, 0, 1))
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	for cut := 0; cut < len(whole); cut += 7 {
		require.NoError(t, os.WriteFile(path, whole[:cut], 0o600))
		stored, err := Read(path)
		require.NoError(t, err)
		last := at(snapshot.RunSucceeded, 5, 0)
		write(t, path, stored, last)
		got, err := Read(path)
		require.NoError(t, err)
		require.Equal(t, last, got, "cut at %d", cut)
	}
}

func TestAWeekOfStepsStaysSmall(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	w, err := Append(path, nil, start)
	require.NoError(t, err)
	for minute := range int64(7 * 24 * 60) {
		run := at(snapshot.RunRunning, minute, 0)
		run.Verdict = &snapshot.Verdict{Kind: snapshot.Stall, At: start, Summary: fmt.Sprint("for ", minute)}
		require.NoError(t, w.Record(start.Add(time.Duration(minute)*time.Minute), run))
	}
	require.NoError(t, w.Close())
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Less(t, bytes.Count(text, []byte("\n")), 200)
}

func TestALaterFormatIsRefused(t *testing.T) {
	_, err := replay(bytes.NewReader([]byte(`{"version":99,"header":[]}`)))
	require.ErrorContains(t, err, "upgrade ranktop")
}

func FuzzReplay(f *testing.F) {
	f.Add([]byte(`{"version":1,"workers":[{"id":2},{"id":1}]}` + "\n" + `{"removed":[2],"events":[{"seq":3}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if run, err := replay(bytes.NewReader(text)); err == nil {
			_, err := json.Marshal(run.Workers)
			require.NoError(t, err)
		}
	})
}

func TestTheEarlierRunIsNotWrittenTo(t *testing.T) {
	earlier, next := at(snapshot.RunFailed, 1, 0), at(snapshot.RunRunning, 2, 0)
	earlier.Events = slices.Grow(earlier.Events, 1)
	next.Events = append(next.Events, snapshot.Event{Seq: 2})
	write(t, filepath.Join(t.TempDir(), "journal"), earlier, next)
	require.Equal(t, at(snapshot.RunFailed, 1, 0), earlier)
	require.Zero(t, earlier.Events[:2][1])
}
