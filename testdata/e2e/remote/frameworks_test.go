package remote

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/lab"
	"ranktop/testdata/need"
)

// TestThreeHostsTrainTheModelOfOne runs from a head that no host can connect to,
// on hosts whose own names resolve to loopback, as on a fresh Debian.
func TestThreeHostsTrainTheModelOfOne(t *testing.T) {
	t.Parallel()
	python := func(environment, script string) func(*site) []string {
		return func(s *site) []string {
			return []string{"run", "--env", "STEPS=5", need.Python(s.t, environment), need.Testdata("jobs", "real", script)}
		}
	}
	for name, job := range map[string]func(*site) []string{
		"PyTorch":     python("ml", "torch_ddp_worker.py"),
		"XGBoost 3":   python("ml", "xgb_worker.py"),
		"XGBoost 1.7": python("xgb17", "xgb_worker.py"),
		"demo":        func(*site) []string { return quickDemo() },
		"MPICH": func(s *site) []string {
			s.onHead(need.Program(s.t, "mpicc.mpich") + " -O2 -o solver " + need.Testdata("jobs", "real", "mpi_allreduce.c") + " -lm")
			return []string{"run", "--framework", "mpi", "./solver"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 3)
			command := s.withOwnScript(job(s))
			s.lab.Firewall(lab.Head, "ct state new drop")
			s.lab.NameLoopback()
			alone := modelOf(t, s.OK(slices.Insert(slices.Clone(command), 1, "-n", "3")...))
			require.Equal(t, alone, modelOf(t, s.OK(slices.Insert(command, 1, "-H", "lab[1-3]")...)))
			require.Equal(t, s.lab.Hosts, placement(s.Status(""))[:3])
			s.awaitClean()
		})
	}
}

// withOwnScript copies a command's script to where hosts see it, wherever the checkout is.
func (s *site) withOwnScript(command []string) []string {
	if last := &command[len(command)-1]; strings.HasSuffix(*last, ".py") {
		s.onHead("cp '" + *last + "' worker.py")
		*last = "worker.py"
	}
	return command
}

// XGBoost's rank 0 prints each round's evals through the tracker, and waits until it has.
func TestXGBoostJoinsAndTrainsWhileTheHeadIsCutOff(t *testing.T) {
	t.Parallel()
	for _, environment := range []string{"ml", "xgb17"} {
		t.Run(environment, func(t *testing.T) {
			s := newSite(t, 3)
			s.Script("gated", `await go; "$@" && touch done$RANK`)
			run := s.Start(s.withOwnScript([]string{"run", "-H", "lab[1-3]", "./gated", need.Python(t, environment), need.Testdata("jobs", "real", "xgb_worker.py")})...)
			s.AwaitRunning("")
			s.lab.Firewall(lab.Head, "drop")
			s.Touch("go")
			s.AwaitFile("done0", "done1", "done2")
			s.awaitHost("lab1", snapshot.HostSilent)
			s.lab.Firewall(lab.Head)

			result := run.Wait().Exits(0)
			modelOf(t, result)
			require.Equal(t, 20, strings.Count(result.Stdout, "train-logloss"), result)
		})
	}
}
