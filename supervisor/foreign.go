package supervisor

import (
	"context"
	"fmt"
	"os"
	"time"

	"ranktop/procs/inspect"
	"ranktop/supervisor/diagnose"
	"ranktop/supervisor/snapshot"
)

// foreignPatience is how long a job that gives no verdict is watched.
const foreignPatience = 10 * time.Second

// ExamineForeign watches the ranks that another launcher has started on this
// machine, and returns them as a run with its verdict and merged stacks.
func ExamineForeign(ctx context.Context, launcher int, native bool, tell func(string)) (*snapshot.Run, []string, error) {
	if _, alive := inspect.Find(launcher); !alive {
		return nil, nil, fmt.Errorf("there is no process %d", launcher)
	}
	ranks := inspect.Ranks(launcher)
	if len(ranks) == 0 {
		return nil, nil, fmt.Errorf("no rank runs under process %d (%s); give the pid of a torchrun or mpirun of your own", launcher, inspect.Command(launcher))
	}
	here, _ := os.Hostname()
	run := &snapshot.Run{Header: snapshot.Header{
		Name: inspect.Command(launcher), State: snapshot.RunRunning, Attempt: 1, PID: launcher, Machine: here,
		Roles: snapshot.Roles{{Name: snapshot.WorkerRole, Count: ranks[len(ranks)-1].Rank + 1}},
	}}
	for i, rank := range ranks {
		run.Workers = append(run.Workers, snapshot.Worker{
			ID: rank.Rank, Role: snapshot.WorkerRole, Rank: rank.Rank, LocalRank: i, Host: here, PID: rank.PID, Attempt: 1, State: snapshot.Running,
		})
	}
	tell(fmt.Sprintf("watching %d ranks for up to %s", len(ranks), foreignPatience))

	sampler, doctor := inspect.NewSampler(), diagnose.New(run.Roles)
	workers := make([]diagnose.Worker, len(ranks))
	var finding *diagnose.Finding
	for began := time.Now(); ; time.Sleep(pulse) {
		trees := map[int][]int{}
		for _, rank := range ranks {
			if rank.Alive() {
				trees[rank.Rank] = []int{rank.PID}
			}
		}
		observations := sampler.Observe(trees)
		for i, rank := range ranks {
			workers[i] = diagnose.Worker{ID: rank.Rank, Host: here, Exited: trees[rank.Rank] == nil}
			if observation, seen := observations[rank.Rank]; seen {
				workers[i].Observation = &observation
			}
		}
		finding = doctor.Examine(time.Now(), workers)
		// A stall may yet turn out to be a hang.
		if finding != nil && finding.Kind != snapshot.Stall || len(trees) == 0 || time.Since(began) >= foreignPatience {
			break
		}
	}
	if finding != nil {
		run.Verdict = verdictOn(finding, run)
		run.Verdict.At = time.Now()
	}
	for i := range workers {
		if native && workers[i].Observation != nil {
			debugged, err := inspect.WithNativeFrames(ctx, *workers[i].Observation)
			if workers[i].Observation = &debugged; err != nil {
				tell("native frames: " + err.Error())
			}
		}
	}
	return run, diagnose.Stacks(run.Roles, workers), nil
}
