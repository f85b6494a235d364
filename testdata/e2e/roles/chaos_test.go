package roles

import (
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
)

func TestChaosKillsAtStartUpButNeverTheMaster(t *testing.T) {
	everywhere(t, func(t *testing.T, s *site) {
		s.run("-n", "1", "--chaos", "kill=1", "--max-restarts", "2", "sleep", "600").Exits(137).Says("chaos: killing rank 0", "--chaos sent that signal")
		assert.Equal(t, []int{3}, attempts(s.Status("")))

		result := s.run("-n", "1", "--chaos", "stop=1,freeze=100ms", "--master", "sleep 1.1", "sleep", "600").Exits(0).Says("chaos: freezing rank 0")
		assert.NotContains(t, result.Stderr, "freezing master")
	})
}

func TestAFreezeStopsTheProcessAndEnds(t *testing.T) {
	s := local(t)
	s.Script("task", "await go")
	run := s.start("-f", s.Write("job.toml", "command = './task'\nchaos = { stop = 1, freeze = '1500ms' }"))
	process, err := procfs.NewProc(s.AwaitRunning("").Workers[0].PID)
	require.NoError(t, err)
	s.Await("", func(*snapshot.Run) bool {
		stat, err := process.Stat()
		return err == nil && stat.State == "T"
	})
	s.Touch("go")
	run.Wait().Exits(0)
}

func TestASeedGivesTheSameFaults(t *testing.T) {
	s := local(t)
	// Only the faults at start-up are compared: a later one depends on how long the test takes to stop the run.
	frozen := func(name, seed string) []string {
		run := s.start("--name", name, "-n", "12", "--chaos", "stop=0.5,freeze=10m,seed="+seed, "sleep", "600")
		status := s.AwaitRunning(name)
		s.OK("stop", name)
		run.Wait().Exits(130)
		var faults []string
		for _, event := range status.Events {
			for _, w := range status.Workers {
				if strings.HasPrefix(event.Text, "chaos:") && event.At.Equal(w.Started) {
					faults = append(faults, event.Text)
					break
				}
			}
		}
		require.NotEmpty(t, faults)
		return sorted(strings.Join(faults, "\n"))
	}
	first := frozen("first", "7")
	assert.Equal(t, first, frozen("same", "7"))
	assert.NotEqual(t, first, frozen("other", "8"))
}

func TestTheDemoUnderChaosReachesTheUndisturbedLoss(t *testing.T) {
	everywhere(t, func(t *testing.T, s *site) {
		line := strings.TrimSpace(example(t, "roles.md", "Chaos", "sh")) + " --model model.json"
		require.Contains(t, line, "--chaos kill=0.3,seed=7 --restart worker --iterations 30")
		if s.lab != nil {
			line += " -H lab1:2,lab2:2"
		}
		final := regexp.MustCompile(`final loss=\S+`)
		want := final.FindString(s.shell("ranktop demo --iterations 30 --pace 0 --model model.json").Exits(0).Stdout)
		require.NotEmpty(t, want)
		assert.Equal(t, want, final.FindString(s.shell(line).Exits(0).Says("chaos: killing", "restarting it").Stdout))
	})
}
