package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
)

type section struct {
	title       string
	experiments []experiment
}

// experiment is one piece of work that each of its tools does in turn.
type experiment struct {
	rows   []row
	tools  []tool
	rounds int
	// hosts is how many lab hosts it needs.
	hosts int
	// together lets the tools run at once, where nothing is timed.
	together bool
	// prepare starts what all rounds share. Nothing is then swept away between them.
	prepare func() error
	// measure returns one value for each row.
	measure func(tool) ([]float64, error)
}

// outcome is what one tool made of an experiment.
type outcome struct {
	rounds       [][]float64
	tries, hangs int
	err          error // the latest
}

// maxFailures is how often a tool may fail or hang before it is left out of further rounds.
const maxFailures = 2

var errHung = errors.New("hung")

// conduct interleaves the tools, and starts each round with another, so that
// a drift of the machine's speed meets them all alike.
func (b *bench) conduct(e experiment) map[tool]*outcome {
	tools := slices.DeleteFunc(slices.Clone(e.tools), func(t tool) bool { return !b.tools.MatchString(string(t)) || !t.installed() })
	outcomes := map[tool]*outcome{}
	for _, t := range tools {
		outcomes[t] = &outcome{}
	}
	defer b.sweep()
	err := b.upload(e.hosts)
	if err == nil && e.prepare != nil {
		err = e.prepare()
	}
	if err != nil {
		return map[tool]*outcome{ranktop: {tries: 1, err: err}}
	}
	for round := range cmp.Or(b.rounds, e.rounds) {
		var running sync.WaitGroup
		for i := range tools {
			t := tools[(i+round)%len(tools)]
			if o := outcomes[t]; o.tries-len(o.rounds) < maxFailures {
				running.Go(func() { o.try(e, t) })
			}
			if !e.together {
				running.Wait()
			}
			if !e.together && e.prepare == nil {
				b.sweep()
			}
		}
		running.Wait()
		if e.together {
			b.sweep()
		}
	}
	return outcomes
}

func (o *outcome) try(e experiment, t tool) {
	o.tries++
	values, err := e.measure(t)
	if err == nil {
		o.rounds = append(o.rounds, values)
		return
	}
	if o.err = err; errors.Is(err, errHung) {
		o.hangs++
	}
	fmt.Fprintf(os.Stderr, "       %s: %v\n", t, err)
}

// one makes the values of an experiment with a single row.
func one(value float64, err error) ([]float64, error) { return []float64{value}, err }
