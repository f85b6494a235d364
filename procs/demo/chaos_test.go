package demo

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// undisturbed returns the result of a run without faults.
func undisturbed(t *testing.T, workers int, o Options) string {
	o.Pace = 0
	return newJob(t, shape{workers: workers}, o).startAll().result()
}

// chaos kills and freezes a worker at random, so many times a second, until the context ends.
func (j *job) chaos(ctx context.Context, rank int, kills, freezes float64, frozen time.Duration) {
	random := rand.New(rand.NewPCG(7, uint64(rank)))
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Duration(random.ExpFloat64() / (kills + freezes) * float64(time.Second))):
		}
		if random.Float64()*(kills+freezes) < kills {
			j.ranks[rank].signal(syscall.SIGKILL)
		} else {
			j.ranks[rank].signal(syscall.SIGSTOP)
			time.Sleep(frozen)
			j.ranks[rank].signal(syscall.SIGCONT)
		}
	}
}

func TestChaosChangesNothingInTheResult(t *testing.T) {
	o := options(t, "--iterations=40", "--pace=50ms")
	want := undisturbed(t, 4, o)
	for name, master := range map[string]bool{"with a master": true, "rank 0 leads and dies too": false} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, shape{workers: 4, master: master, restarts: true}, o).startAll()
			// Faults end early on a machine too slow to make progress under them.
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			var faults sync.WaitGroup
			for rank := range 4 {
				faults.Go(func() { j.chaos(ctx, rank, 0.8, 0.1, 500*time.Millisecond) })
			}
			got := j.result()
			cancel()
			faults.Wait()
			assert.Equal(t, want, got)
			assert.Greater(t, j.starts(), len(j.ranks))
		})
	}
}

func (j *job) starts() (n int) {
	for _, m := range j.ranks {
		n += m.starts
	}
	return n
}

func TestTheOthersKeepRunningWhileWorkersAreReplaced(t *testing.T) {
	o := options(t, "--iterations=20")
	want := undisturbed(t, 3, o)
	for name, c := range map[string]struct {
		master  bool
		victims []int
	}{
		"all workers at once":    {true, []int{0, 1, 2}},
		"the leader of the rest": {false, []int{0}},
	} {
		t.Run(name, func(t *testing.T) {
			// On a slow machine the job may end before the kills, and then runs again at a lower pace.
			for o.Pace = 50 * time.Millisecond; ; o.Pace *= 4 {
				j := newJob(t, shape{workers: 3, master: c.master, restarts: true}, o).startAll()
				for rank := range j.ranks {
					j.awaitOutput(rank, "step 3/")
				}
				for _, rank := range c.victims {
					j.ranks[rank].signal(syscall.SIGKILL)
				}
				require.Equal(t, want, j.result())
				assert.Equal(t, 1, strings.Count(j.ranks[0].printed(), "step 2/"), "it resumes, and does not start over")
				if restarts := j.starts() - len(j.ranks); restarts >= len(c.victims) || o.Pace > time.Second {
					assert.Equal(t, len(c.victims), restarts)
					return
				}
			}
		})
	}
}

func TestALatecomerEntersAtTheGroupsIteration(t *testing.T) {
	j := newJob(t, shape{workers: 2, master: true}, options(t, "--min-workers=1", "--iterations=100000", "--pace=10ms"))
	j.start(1)
	j.start(2)
	j.awaitOutput(2, "step 3/")
	j.start(0)
	j.awaitOutput(0, "step ")
	assert.NotContains(t, j.ranks[0].printed(), "step 2/")
}

func TestAWorkerRestartedAfterTheEndSucceeds(t *testing.T) {
	j := newJob(t, shape{workers: 2, master: true, restarts: true}, options(t, "--iterations=1")).startAll()
	j.result()
	j.start(1)
	require.NoError(t, j.awaitExit(1))
	assert.Contains(t, j.ranks[1].printed(), "training has already finished")
}
