package main

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"ranktop/procs/inspect"
)

// turn is how long one job trains while the other is frozen. It is longer than
// ranktop's sampling period, so that all its periodic work falls into a turn.
const turn = 1100 * time.Millisecond

// training is a job that runs only during its turns.
type training struct {
	*gang
	// all has the launcher's processes first, and own has only those.
	all, own []inspect.Process
}

// watchedTraining has a watched and an unwatched job, with a rank on each core,
// take short turns. Runs that follow each other would differ by more than 1%
// through the machine's drift alone.
func (b *bench) watchedTraining() experiment {
	jobs := map[tool]*training{}
	return experiment{
		rows: []row{
			{"training speed while watched, in steps", perSecond, []target{keepsPace(0.99)}},
			{"training while watched: ranktop's share of one core", share, nil},
		},
		tools: []tool{ranktop, floor}, rounds: 60,
		prepare: func() (err error) {
			for _, t := range []tool{ranktop, floor} {
				if jobs[t], err = b.startTraining(t); err != nil {
					return err
				}
			}
			return nil
		},
		measure: func(t tool) ([]float64, error) {
			rate, busy, err := jobs[t].takeTurn()
			if t == floor {
				busy = math.NaN()
			}
			return []float64{rate, busy}, err
		},
	}
}

func (b *bench) startTraining(t tool) (*training, error) {
	ranks, command := min(runtime.NumCPU(), 8), torch(jobFile("steps.py"))
	words := b.in(t, job{command: command, perHost: ranks})
	if t == floor {
		words = func(folder string) []string { return byHand(ranks, append(command, folder)) }
	}
	g, err := b.assemble(ranks, words, nil)
	if err != nil {
		return nil, err
	}
	j := &training{gang: g, all: inspect.Tree(g.pid)}
	j.own = slices.DeleteFunc(slices.Clone(j.all), func(p inspect.Process) bool { return slices.Contains(g.processes, p) })
	signalAll(j.all, syscall.SIGSTOP)
	return j, nil
}

// takeTurn returns the steps a second, and the launcher's share of a core.
func (j *training) takeTurn() (rate, busy float64, err error) {
	path := filepath.Join(j.folder, "steps")
	if err := os.Truncate(path, 0); err != nil {
		return 0, 0, err
	}
	before := busyTime(j.own)
	workersFirst := slices.Clone(j.all) // so that ranktop never sees them frozen
	slices.Reverse(workersFirst)
	signalAll(workersFirst, syscall.SIGCONT)
	time.Sleep(turn)
	signalAll(j.all, syscall.SIGSTOP)
	busy = (busyTime(j.own) - before).Seconds() / turn.Seconds()

	text, err := os.ReadFile(path)
	if err != nil {
		return 0, 0, err
	}
	ends := strings.Fields(string(text))
	if len(ends) < 3 {
		return 0, 0, j.explain(errors.New("it does not train"))
	}
	ends = ends[1:] // the first may have been noted before the freeze
	first, errFirst := strconv.ParseFloat(ends[0], 64)
	last, errLast := strconv.ParseFloat(ends[len(ends)-1], 64)
	return float64(len(ends)-1) / (last - first), busy, errors.Join(errFirst, errLast)
}
