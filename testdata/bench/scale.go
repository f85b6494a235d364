package main

import (
	"math"
	"time"
)

func (b *bench) scale() []experiment {
	few, many := b.perWorker("410 workers on one host", job{perHost: 410}, 3), b.perWorker("4,096 workers on one host", job{perHost: 4096}, 1)
	near := b.perWorker("13 hosts, 1 worker each", job{hosts: labHosts(0, 13), perHost: 1}, 3)
	far := b.perWorker("128 hosts, 1 worker each", job{hosts: labHosts(0, 128), perHost: 1}, 1)
	for i := range few.rows {
		many.rows[i].targets, far.rows[i].targets = []target{flat(few.rows[i].title)}, []target{flat(near.rows[i].title)}
	}
	return []experiment{few, many, near, far}
}

// perWorker measures launching workers that exit at once, and then the memory beside workers that sleep.
func (b *bench) perWorker(title string, j job, rounds int) experiment {
	return experiment{
		rows:  []row{{title + ": time per worker", seconds, nil}, {title + ": memory per worker", size, nil}},
		tools: []tool{ranktop, floor}, rounds: rounds, hosts: len(j.hosts),
		measure: func(t tool) ([]float64, error) {
			n := float64(j.workers())
			took, err := b.launchAndReap(t, j)
			if err != nil || t == floor {
				return []float64{took / n, math.NaN()}, err
			}
			b.sweep()
			g, err := b.sleepers(t, j)
			if err != nil {
				return nil, err
			}
			time.Sleep(settling)
			return []float64{took / n, memory(b.overhead(g.processes)) / n}, nil
		},
	}
}
