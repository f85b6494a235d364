package main

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"ranktop/testdata/need"
)

const ddpRanks = 4

func (b *bench) realJobs() []experiment {
	tools := []tool{ranktop, floor, torchrun}
	return []experiment{
		{
			rows:  []row{{"PyTorch DDP, 4 ranks, 2 steps", seconds, []target{nearFloor(1.05)}}},
			tools: tools, rounds: 7,
			measure: func(t tool) ([]float64, error) { return one(b.ddp(t, false)) },
		},
		{
			rows:  []row{{"PyTorch DDP with `--preload`", seconds, []target{faster(2.5, torchrun)}}},
			tools: tools, rounds: 3,
			measure: func(t tool) ([]float64, error) { return one(b.ddp(t, true)) },
		},
		{
			rows:  []row{{"restart of that job with `--preload` (torchrun: its ranks' cold start)", seconds, []target{faster(10, torchrun)}}},
			tools: tools, rounds: 3,
			measure: func(t tool) ([]float64, error) { return one(b.ddpRestart(t)) },
		},
		{
			rows:  []row{{"classic Rabit rendezvous, 32 workers", seconds, []target{faster(10, xgboost)}}},
			tools: []tool{ranktop, xgboost}, rounds: 3,
			measure: func(t tool) ([]float64, error) { return one(b.rabit(t)) },
		},
		{
			rows:  []row{{"TCPStore operations, 8 clients", perSecond, []target{higher(1, torchrun)}}},
			tools: []tool{ranktop, torchrun}, rounds: 11,
			measure: func(t tool) ([]float64, error) {
				return one(b.printedNumber(b.words(t, job{command: torch(jobFile("store.py"), "8"), perHost: 1})))
			},
		},
		b.watchedTraining(),
	}
}

func torch(words ...string) []string { return append([]string{peerProgram("ml", "python")}, words...) }

// byHand starts ranks from a shell, with rank 0 serving the store.
func byHand(ranks int, command []string) []string {
	return slices.Concat([]string{jobFile("by_hand.sh"), strconv.Itoa(ranks)}, command)
}

func ddpWorker() string { return need.Testdata("jobs", "real", "torch_ddp_worker.py") }

func twoSteps(words []string) []string { return append([]string{"env", "STEPS=2"}, words...) }

func preloading(wanted bool) []string { return when(wanted, "--preload", "torch") }

func (b *bench) ddp(t tool, preload bool) (float64, error) {
	words := b.words(t, job{command: torch(ddpWorker()), perHost: ddpRanks, flags: preloading(preload)})
	switch {
	case t == floor && preload:
		words = torch(jobFile("fork_server.py"), "1", strconv.Itoa(ddpRanks), ddpWorker())
	case t == floor:
		words = byHand(ddpRanks, torch(ddpWorker()))
	}
	printed, took, err := b.output(twoSteps(words))
	if models := bytes.Count(printed, []byte("model ")); err == nil && models != ddpRanks {
		err = fmt.Errorf("%d ranks have printed a model", models)
	}
	return took, err
}

// ddpRestart returns the seconds from a rank's death until all have trained again.
// For torchrun it is the least that a restart could take: the ranks' cold start.
func (b *bench) ddpRestart(t tool) (float64, error) {
	switch t {
	case torchrun:
		return b.ddp(floor, false)
	case floor:
		return b.printedNumber(twoSteps(torch(jobFile("fork_server.py"), "2", strconv.Itoa(ddpRanks), ddpWorker())))
	}
	j := job{command: torch(jobFile("train_and_stay.py"), ddpWorker()), perHost: ddpRanks, restarts: true, flags: append(preloading(true), "--env", "STEPS=2")}
	g, err := b.assemble(ddpRanks, b.in(t, j), nil)
	if err != nil {
		return 0, err
	}
	return g.untilAllRunAgain()
}

// rabit times real XGBoost clients from a common start until each has its links.
func (b *bench) rabit(t tool) (float64, error) {
	const workers = 32
	python, script := xgboost.program(), jobFile("rabit.py")
	library, _, err := b.output([]string{python, script, "library"})
	if err != nil {
		return 0, err
	}
	worker := []string{python, script, "worker", strings.TrimSpace(string(library))}
	words := b.in(t, job{command: worker, perHost: workers})
	if t == xgboost {
		words = func(folder string) []string {
			return slices.Concat([]string{python, script, "tracker", strconv.Itoa(workers)}, worker, []string{folder})
		}
	}
	g, err := b.assemble(workers, words, nil)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	g.gate.Close()
	err = g.await(workers)
	return time.Since(began).Seconds(), err
}

// printedNumber returns the last word that a command prints.
func (b *bench) printedNumber(words []string) (float64, error) {
	printed, _, err := b.output(words)
	if err != nil {
		return 0, err
	}
	printed = bytes.TrimSpace(printed)
	return strconv.ParseFloat(string(printed[bytes.LastIndexAny(printed, " \n")+1:]), 64)
}
