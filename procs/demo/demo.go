// Package demo is ranktop's built-in trainer: fault-tolerant batch gradient
// descent for a linear model. Workers hold partitions of the data, and the
// master, or else rank 0, chooses each step.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/spf13/pflag"

	"ranktop/procs/iterate"
	"ranktop/tracker/group"
)

// Main runs one worker or the master, and returns its exit code.
func Main(args []string) int {
	var o Options
	flags := pflag.NewFlagSet("demo", pflag.ContinueOnError)
	o.Flags(flags)
	if err := errors.Join(flags.Parse(args), o.checkValues()); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		return 2
	}
	if o.Hang {
		runtime.LockOSThread() // tools look at a process's first thread first
	}
	switch err := o.joinAndTrain(context.Background()); {
	case errors.Is(err, group.ErrFinished):
		fmt.Println("training has already finished")
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		return 1
	}
	return 0
}

func (o Options) joinAndTrain(ctx context.Context) error {
	config, err := group.ConfigFromEnv()
	if err != nil {
		return err
	}
	config.MinWorkers = o.MinWorkers
	g, err := group.Join(ctx, config)
	if err != nil {
		return err
	}
	defer g.Close()
	_, err = o.train(ctx, g, os.Stdout)
	return err
}

func (o Options) train(ctx context.Context, g *group.Group, out io.Writer) (model, error) {
	data, err := o.load(func(row int) bool { return row%g.Workers() == g.Rank() })
	if err != nil {
		return model{}, err
	}
	if !g.IsMaster() {
		fmt.Fprintf(out, "@ranktop rows=%d\n", len(data.rows))
	}
	loss, _ := lossNamed(o.Loss)
	descent := descent{data: data, loss: loss, l2: o.L2}
	return iterate.Loop[model]{
		Initial:    model{Weights: make([]float64, data.columns())},
		Iterations: o.Iterations,
		Step:       descent.step,
		Iteration:  []iterate.Interceptor[*iterate.Iteration]{o.pacer(), {Before: o.hangIfAsked}},
		Metrics:    func(m model) map[string]float64 { return map[string]float64{"loss": m.Loss} },
		Progress: func(r iterate.Report) {
			fmt.Fprintf(out, "step %d/%d loss=%.6g\n", r.Step, r.Total, r.Metrics["loss"])
		},
		OnComplete: []func(context.Context, model) error{
			func(_ context.Context, final model) error { return o.conclude(g, data, final, out) },
		},
	}.Run(ctx, g)
}

func (o Options) conclude(g *group.Group, data *partition, final model, out io.Writer) error {
	if g.Rank() == g.Leader() {
		path, err := o.save(final, data)
		if err != nil {
			return fmt.Errorf("saving the model: %w", err)
		}
		fmt.Fprintf(out, "final loss=%.12g\nsaved the model to %s\n", final.Loss, path)
	}
	if g.IsMaster() {
		fmt.Fprintf(out, "model %s master of %d\n", final.hash(), g.Workers())
	} else {
		fmt.Fprintf(out, "model %s rank %d of %d\n", final.hash(), g.Rank(), g.Workers())
	}
	return nil
}
