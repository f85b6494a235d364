package main

import (
	"bytes"
	"fmt"
	"os"
	"sync"
	"time"
)

func (b *bench) local() []experiment {
	launchers := []tool{ranktop, floor, hydra, openMPI, torchrun}
	launch := func(n, rounds int, targets ...target) experiment {
		return b.launch(row{fmt.Sprintf("launch and reap %d of `true`", n), seconds, targets}, job{perHost: n}, launchers, rounds)
	}
	return []experiment{
		launch(8, 11, faster(50, torchrun), faster(3, openMPI)),
		launch(64, 15, faster(1, hydra)),
		launch(512, 7, faster(1.5, hydra)),
		b.crash(row{"one of 8 killed, until all are dead", seconds, []target{faster(3, torchrun)}}, job{perHost: 8}, 3),
		{
			rows:  []row{{"one of 8 killed, until all run again", seconds, []target{faster(20, torchrun)}}},
			tools: []tool{ranktop, torchrun}, rounds: 3,
			measure: func(t tool) ([]float64, error) { return one(b.restart(t, job{perHost: 8})) },
		},
		b.flood(),
		{
			rows:  []row{{"torn or lost lines among 2 million", count, []target{atMost(0, count)}}},
			tools: []tool{ranktop, hydra, openMPI, torchrun, pdsh}, rounds: 1,
			measure: func(t tool) ([]float64, error) { return one(b.tornLines(t)) },
		},
		{
			rows: []row{
				{"idle with 64 workers: memory (PSS)", size, []target{atMost(30<<20, size)}},
				{"idle with 64 workers: share of one core", share, []target{atMost(0.01, share)}},
			},
			tools: []tool{ranktop, hydra, openMPI, torchrun}, rounds: 1,
			measure: b.idle,
		},
	}
}

func (b *bench) launch(r row, j job, tools []tool, rounds int) experiment {
	return experiment{
		rows: []row{r}, tools: tools, rounds: rounds, hosts: len(j.hosts),
		measure: func(t tool) ([]float64, error) { return one(b.launchAndReap(t, j)) },
	}
}

// launchAndReap times a job whose workers exit at once.
func (b *bench) launchAndReap(t tool, j job) (float64, error) {
	j.command = []string{"/bin/true"}
	limit := patience
	if t == openMPI { // it often hangs on them, and this is several times what it needs otherwise
		limit = 2*time.Second + time.Duration(j.workers())*15*time.Millisecond + time.Duration(len(j.hosts))*200*time.Millisecond
	}
	return b.timed(b.words(t, j), nil, limit)
}

func (b *bench) crash(r row, j job, rounds int) experiment {
	return experiment{
		rows: []row{r}, tools: []tool{ranktop, hydra, openMPI, torchrun}, rounds: rounds, hosts: len(j.hosts),
		measure: func(t tool) ([]float64, error) {
			g, err := b.sleepers(t, j)
			if err != nil {
				return nil, err
			}
			return one(g.untilAllDead(5 * time.Second))
		},
	}
}

// untilAllRun times a new launch of the workers that restart times.
func (b *bench) untilAllRun(t tool, j job) (float64, error) {
	g, err := b.sleepers(t, j)
	if err != nil {
		return 0, err
	}
	return time.Since(g.began).Seconds(), nil
}

func (b *bench) restart(t tool, j job) (float64, error) {
	j.restarts = true
	g, err := b.sleepers(t, j)
	if err != nil {
		return 0, err
	}
	return g.untilAllRunAgain()
}

const (
	floodWorkers = 4
	floodLines   = 500_000 // each, of 100 bytes
)

func (b *bench) flood() experiment {
	write := sync.OnceValue(func() error {
		return os.WriteFile(b.path("lines"), bytes.Repeat(fmt.Appendf(nil, "%-99s\n", "reading shard 17 of the data set, which goes on for a while, and says so on each line"), floodLines), 0o644)
	})
	return experiment{
		rows:  []row{{"4 workers print 50 MB each, prefixed", seconds, []target{faster(2.5, hydra, openMPI, torchrun, pdsh)}}},
		tools: []tool{ranktop, floor, hydra, openMPI, torchrun, pdsh}, rounds: 3,
		measure: func(t tool) ([]float64, error) {
			if err := write(); err != nil {
				return nil, err
			}
			return one(b.timed(b.words(t, job{command: []string{"cat", b.path("lines")}, perHost: floodWorkers, prefixed: true}), nil, patience))
		},
	}
}

// tornLines counts the lines of pids.sh that do not arrive whole, after one prefix.
func (b *bench) tornLines(t tool) (float64, error) {
	j := job{command: []string{jobFile("pids.sh"), fmt.Sprint(floodLines)}, perHost: floodWorkers, prefixed: true}
	printed, _, err := b.output(b.words(t, j))
	const word, words = len("(123456789)"), 9
	whole := 0
	for line := range bytes.SplitSeq(printed, []byte("\n")) {
		if at := bytes.IndexByte(line, '('); at > 0 && len(line)-at == word*words && bytes.Count(line, line[at:at+word]) == words {
			whole++
		}
	}
	return float64(floodWorkers*floodLines - whole), err
}

const (
	// settling lets a launcher finish starting before its idleness is measured.
	settling = time.Second
	// idleWhile is long enough for ranktop to be looking for a hang.
	idleWhile = 5 * time.Second
)

func (b *bench) idle(t tool) ([]float64, error) {
	g, err := b.sleepers(t, job{perHost: 64})
	if err != nil {
		return nil, err
	}
	time.Sleep(settling)
	own := b.overhead(g.processes)
	busy := coreShare(own, idleWhile)
	return []float64{memory(own), busy}, nil
}
