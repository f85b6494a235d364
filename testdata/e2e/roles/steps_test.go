package roles

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
)

func TestEachWorkerHasItsRateAndTimeLeft(t *testing.T) {
	s := local(t)
	s.Script("task", `for step in $(seq 100000); do echo step $step/100000; sleep 0.$((RANK + 1)); [ ! -e done ] || exit 0; done`)
	run := s.start("-n", "2", "./task")
	status := s.Await("", func(run *snapshot.Run) bool {
		return len(run.Workers) == 2 && run.Workers[0].Rate > 0 && run.Workers[1].Rate > 0 && *run.Workers[1].Step >= 5
	})
	for _, w := range status.Workers {
		assert.InEpsilon(t, float64(100000-*w.Step)/w.Rate, w.SecondsLeft, 1e-6)
	}
	assert.NotEqual(t, status.Workers[0].Rate, status.Workers[1].Rate)
	s.Touch("done")
	run.Wait().Exits(0)
}

func TestASoftStepTimeoutOnlyWarns(t *testing.T) {
	s := local(t)
	s.Script("task", `echo step 1/2; await go; echo step 2/2`)
	run := s.start("--step-timeout", "200ms", "./task")
	run.AwaitOutput("step timeout: rank 0 has not finished a step in 200ms")
	s.Touch("go")
	run.Wait().Exits(0)
}

func TestAHardStepTimeoutSparesTheFirstStepAndFailsTheLateWorker(t *testing.T) {
	everywhere(t, func(_ *testing.T, s *site) {
		s.Script("task", `await go; if [ $RANK = 1 ]; then echo step 1/9; else echo step 9/9; fi; exec sleep 600`)
		run := s.start("-f", s.Write("job.toml", "n = 2\ncommand = './task'\nstep_timeout = '300ms'\non_step_timeout = 'kill'"))
		run.AwaitOutput("not finished a step in 300ms")
		s.awaitStates("running running")
		s.Touch("go")
		run.Wait().Exits(124).Says("timeout  rank 1", "passed the step timeout of 300ms after step 1")
	})
}

func TestAStragglerIsFailedOver(t *testing.T) {
	s := local(t)
	s.Script("task", `
[ $RANK$RANKTOP_ATTEMPT = 11 ] || { echo step 1/1; exit; }
for step in $(seq 999); do echo step $step/999; sleep 0.4; done`)
	s.run("-n", "2", "--straggler", "100msx2", "--restart", "worker", "./task").Exits(0).
		Says("rank 1", "took more than 100ms for 2 steps; restarting it (restart 1 of 3)")
	assert.Equal(t, []int{1, 2}, attempts(s.Status("")))

	s.run("-n", "2", "--straggler", "100ms", "--max-restarts", "0", "./task").Exits(124)
	status := s.Status("")
	require.NotNil(t, status.Verdict, harness.Describe(status))
	assert.Equal(t, snapshot.Straggler, status.Verdict.Kind)
	assert.GreaterOrEqual(t, *status.Workers[1].Step, int64(4), "the first step is exempt, and three follow it")
}
