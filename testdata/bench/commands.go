package main

import (
	"errors"
	"strconv"
)

// commands have no peers, and no targets but to stay out of the way.
func (b *bench) commands() []experiment {
	only := []tool{ranktop}
	took := func(words ...string) (float64, error) { return b.timed(b.ranktop(words...), nil, patience) }
	const workers, lines, large = 1000, 2000, "2 million lines of 1,000 workers"
	return []experiment{
		{
			rows:  []row{{"`run --detach` and `wait`, 8 of `true`", seconds, nil}},
			tools: only, rounds: 9,
			measure: func(tool) ([]float64, error) {
				start, err := took("run", "--detach", "-n", "8", "/bin/true")
				if err != nil {
					return nil, err
				}
				wait, err := took("wait")
				return one(start+wait, err)
			},
		},
		{
			rows:  []row{{"`status --json`, 4,096 workers running", seconds, nil}},
			tools: only, rounds: 5,
			prepare: func() error {
				_, err := b.sleepers(ranktop, job{perHost: 4096})
				return err
			},
			measure: func(tool) ([]float64, error) { return one(took("status", "--json")) },
		},
		{
			rows:  []row{{"`logs`, " + large, seconds, nil}, {"`logs --rank 0` of that run", seconds, nil}, {"`status --json` of that run", seconds, nil}},
			tools: only, rounds: 3,
			prepare: func() error {
				_, err := took("run", "-n", strconv.Itoa(workers), jobFile("pids.sh"), strconv.Itoa(lines))
				return err
			},
			measure: func(tool) ([]float64, error) {
				all, errAll := took("logs")
				single, errSingle := took("logs", "--rank", "0")
				status, errStatus := took("status", "--json")
				return []float64{all, single, status}, errors.Join(errAll, errSingle, errStatus)
			},
		},
	}
}
