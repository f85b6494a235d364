package soak

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
)

func (r *run) judge() {
	waited := r.Harness.Run("wait", name)
	last := r.Status(name)
	r.Logf("%s\n%s", harness.Story(last), waited.Stderr)
	r.judgeEnding(last, waited.Code)

	unconfirmed := slices.ContainsFunc(last.Hosts, func(h snapshot.Host) bool { return h.Unconfirmed })
	if r.mayNeedClean() || unconfirmed && last.State != snapshot.RunLost {
		r.OK("clean", name)
	}
	r.AwaitClean()

	logs := r.OK("logs", name).Stdout
	r.judgeShown(logs)
	switch succeeded := last.State == snapshot.RunSucceeded; {
	case r.trains:
		assert.True(r.T, !succeeded || r.Read("model") != "", "the model is saved")
	case succeeded && !unconfirmed:
		r.judgeCounts(logs, last.Workers)
	default:
		r.judgeCounts(logs, nil)
	}
}

// judgeEnding checks that there is one ending, the same for all who ask, and one that the story allows.
func (r *run) judgeEnding(last *snapshot.Run, waited int) {
	require.True(r.T, last.State.Over(), "the run is %s", last.State)
	endings := r.journalledEndings()
	if last.State == snapshot.RunLost {
		assert.True(r.T, r.has(kill, supervisor), "the supervisor died by itself")
		assert.Subset(r.T, []snapshot.RunState{snapshot.RunLost}, endings) // `stop` and `clean` write that down
		return
	}
	assert.Equal(r.T, []snapshot.RunState{last.State}, endings)
	assert.Equal(r.T, *last.ExitCode, waited)
	if !r.detached && !r.has(kill, supervisor) {
		r.launcher.Wait().Exits(waited)
	}
	for _, w := range last.Workers {
		assert.False(r.T, w.State.Alive(), "rank %d is %s in an ended run", w.Rank, w.State)
	}
	assert.Equal(r.T, last.State == snapshot.RunFailed, last.Verdict != nil, "a verdict explains a failure")
	assert.True(r.T, last.State != snapshot.RunStopped || r.has(stop), "nobody stopped the run")
	if r.mustSucceed() {
		assert.Equal(r.T, snapshot.RunSucceeded, last.State)
	}
	if r.mustNotRestart() {
		assert.Equal(r.T, 1, last.Attempt)
	}
}

func (r *run) journalledEndings() []snapshot.RunState {
	journal, err := os.ReadFile(r.folder().Path(runs.JournalFile))
	require.NoError(r.T, err)
	var replayed snapshot.Run
	var endings []snapshot.RunState
	for line := range bytes.Lines(journal) {
		if !bytes.HasSuffix(line, []byte("\n")) || len(line) == 1 {
			continue // the supervisor was killed within a write
		}
		var update snapshot.Update
		require.NoError(r.T, json.Unmarshal(line, &update), "%s", line)
		before := replayed.State
		if replayed.Apply(update); replayed.State != before && (before.Over() || replayed.State.Over()) {
			endings = append(endings, replayed.State)
		}
	}
	return endings
}

// judgeShown checks that every line that anybody was shown is stored.
func (r *run) judgeShown(logs string) {
	stored := map[string]bool{}
	for line := range strings.Lines(logs) {
		stored[line] = true
	}
	for _, watcher := range r.watchers {
		result := watcher.Wait()
		assert.NotContains(r.T, result.Stderr, "goroutine ")
		for line := range strings.Lines(result.Stdout) {
			if strings.HasPrefix(line, "[") && strings.HasSuffix(line, "\n") {
				require.True(r.T, stored[line], "%q was shown, but is not stored", line)
			}
		}
	}
}

// judgeCounts checks that each counter's lines are in order with no gap, and that those of whole have their last.
func (r *run) judgeCounts(logs string, whole []snapshot.Worker) {
	type source struct{ attempt, rank int }
	next, ended := map[source]int{}, map[source]bool{}
	for line := range strings.Lines(logs) {
		var from source
		var label, number int
		_, err := fmt.Sscanf(line, "[%d] %d %d %d", &label, &from.attempt, &from.rank, &number)
		require.NoError(r.T, err, "%q", line)
		require.Equal(r.T, from.rank, label, "%q", line)
		require.Equal(r.T, next[from], number, "%q", line)
		next[from], ended[from] = number+1, strings.HasSuffix(line, " end\n")
	}
	for _, w := range whole {
		assert.True(r.T, ended[source{w.Attempt, w.Rank}], "the last line of rank %d is lost", w.Rank)
	}
}
