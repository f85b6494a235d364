// Package iterate runs the loop of an iterative job on a [group.Group].
//
// Every member runs the same [Loop]. The leader's state is broadcast before
// each iteration, so every member holds a checkpoint in memory. When a member
// is restarted or a latecomer enters, all resume at the newest one.
package iterate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"ranktop/tracker/group"
)

// A Loop describes a job whose state is an S, which must suit encoding/gob.
type Loop[S any] struct {
	// Initial is the state before the first iteration. The leader's counts.
	Initial S
	// Iterations is the most that run. Zero means until the leader halts.
	Iterations int
	// Step is one iteration. All members get the same state, as a copy that
	// they may change; what the leader returns is the next. Step returns the
	// errors of its collectives, and after a recovery is called again for the
	// same iteration.
	Step func(ctx context.Context, it *Iteration, state S) (S, error)

	// Application intercepts the whole loop, once in each process.
	Application []Interceptor[*group.Group]
	// Iteration intercepts each call of Step.
	Iteration []Interceptor[*Iteration]
	// OnComplete gets the final state on every member. All callbacks run, even
	// when one fails. A member that is restarted at the very end may repeat them.
	OnComplete []func(ctx context.Context, final S) error

	// Limit bounds each call of [Compute].
	Limit Limit
	// Metrics, if set, picks the figures that a progress report shows.
	Metrics func(state S) map[string]float64
	// Progress gets a report after each iteration. Nil means [ToRanktop] on standard output.
	Progress func(Report)
	// Warnings gets a line when a soft limit is passed. Nil means standard error.
	Warnings io.Writer
}

// An Iteration is one member's view of one call of Step.
type Iteration struct {
	// Number counts from 1.
	Number int
	Group  *group.Group

	limit    Limit
	warnings io.Writer
	halt     bool
}

// Leads reports whether this member's result is the one that counts.
func (it *Iteration) Leads() bool { return it.Group.Rank() == it.Group.Leader() }

// Halt makes this iteration the last. Only the leader's call has an effect.
func (it *Iteration) Halt() { it.halt = true }

// A checkpoint is the state after Done iterations.
type checkpoint[S any] struct {
	Done   int
	Halted bool
	State  S
}

// A runner is one process's progress through a loop. It outlives recoveries.
type runner[S any] struct {
	Loop[S]
	group     *group.Group
	newest    checkpoint[S]
	reported  int
	completed bool
}

// Run runs the loop to its end, through any recoveries, and returns the final
// state. It returns [group.ErrFinished] when this member fell out at the very
// end and never saw that state, which is no failure.
func (l Loop[S]) Run(ctx context.Context, g *group.Group) (S, error) {
	if l.Step == nil || l.Iterations < 0 {
		return l.Initial, errors.New("a loop needs a Step, and a number of Iterations that is not negative")
	}
	if l.Progress == nil {
		l.Progress = ToRanktop(os.Stdout)
	}
	if l.Warnings == nil {
		l.Warnings = os.Stderr
	}
	r := &runner[S]{Loop: l, group: g, newest: checkpoint[S]{State: l.Initial}}
	err := intercept(ctx, l.Application, g, func() error { return r.persevere(ctx) })
	return r.newest.State, err
}

func (r *runner[S]) persevere(ctx context.Context) error {
	for {
		err := r.resume(ctx)
		if !r.group.CanRejoin(err) {
			return err
		}
		if err := r.group.Rejoin(ctx); errors.Is(err, group.ErrFinished) && r.completed {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// resume runs from the group's newest checkpoint to the end, or to the first error.
func (r *runner[S]) resume(ctx context.Context) error {
	g := r.group
	newest, err := group.Reduce(ctx, g, "resume", g.Leader(), r.newest, func(a, b checkpoint[S]) checkpoint[S] {
		if b.Done > a.Done {
			return b
		}
		return a
	})
	if err != nil {
		return err
	}
	if newest.Done > r.newest.Done {
		r.newest = newest
	}
	for {
		if err := r.share(ctx); err != nil {
			return err
		}
		if r.newest.Halted {
			return r.complete(ctx)
		}
		if err := r.step(ctx); err != nil {
			return fmt.Errorf("iteration %d: %w", r.newest.Done+1, err)
		}
	}
}

// share starts an iteration: latecomers enter, and all get the leader's checkpoint.
func (r *runner[S]) share(ctx context.Context) error {
	if err := r.group.Admit(ctx); err != nil {
		return err
	}
	shared, err := group.Broadcast(ctx, r.group, "state", r.group.Leader(), r.newest)
	if err != nil {
		return err
	}
	r.newest = shared
	if shared.Done > r.reported {
		r.reported = shared.Done
		report := Report{Step: shared.Done, Total: r.Iterations}
		if r.Metrics != nil {
			report.Metrics = r.Metrics(shared.State)
		}
		r.Progress(report)
	}
	return nil
}

func (r *runner[S]) step(ctx context.Context) error {
	// A Step that fails halfway must not have touched the checkpoint.
	state, err := group.Clone(r.newest.State)
	if err != nil {
		return err
	}
	it := &Iteration{Number: r.newest.Done + 1, Group: r.group, limit: r.Limit, warnings: r.Warnings}
	err = intercept(ctx, r.Iteration, it, func() (err error) {
		state, err = r.Step(ctx, it, state)
		return err
	})
	if err == nil && it.Leads() {
		done := r.newest.Done + 1
		r.newest = checkpoint[S]{Done: done, Halted: it.halt || done == r.Iterations, State: state}
	}
	return err
}

// complete keeps every member until all have run their callbacks, so that a
// leader which dies before it has saved the result can get it back.
func (r *runner[S]) complete(ctx context.Context) error {
	if !r.completed {
		var first error
		for _, callback := range r.OnComplete {
			if err := callback(ctx, r.newest.State); first == nil {
				first = err
			}
		}
		if first != nil {
			return first
		}
		r.completed = true
	}
	return r.group.Finish(ctx)
}
