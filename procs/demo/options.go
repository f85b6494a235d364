package demo

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"
)

// Options are the demo's own settings. [Options.Flags] sets their defaults.
type Options struct {
	Iterations int
	Data       string
	Loss       string
	L2         float64
	Model      string
	Pace       time.Duration
	MinWorkers int
	Hang       bool
}

// Flags declares the demo's flags.
func (o *Options) Flags(flags *pflag.FlagSet) {
	flags.IntVar(&o.Iterations, "iterations", 300, "train for `N` iterations")
	flags.StringVar(&o.Data, "data", "", "train on this SVMLight `FILE` instead of the built-in data")
	flags.StringVar(&o.Loss, "loss", "logistic", "the `LOSS` to minimise: logistic or squared")
	flags.Float64Var(&o.L2, "l2", 1e-4, "the `STRENGTH` of L2 regularisation")
	flags.StringVar(&o.Model, "model", "", "save the model to `FILE` instead of a new temporary file")
	flags.DurationVar(&o.Pace, "pace", 100*time.Millisecond, "the least `TIME` that an iteration takes; 0 for full speed")
	flags.IntVar(&o.MinWorkers, "min-workers", 0, "start once `N` workers have joined, and let the rest enter later")
	flags.BoolVar(&o.Hang, "hang", false, "make one rank hang after 30 iterations, to see it diagnosed")
}

// Args returns the command line that gives [Main] these options.
func (o Options) Args() []string {
	var bound Options
	flags := pflag.NewFlagSet("demo", pflag.ContinueOnError)
	bound.Flags(flags)
	bound = o
	var args []string
	flags.VisitAll(func(f *pflag.Flag) {
		if value := f.Value.String(); value != f.DefValue {
			args = append(args, "--"+f.Name+"="+value)
		}
	})
	return args
}

// Check finds what would make the workers fail, bad lines of data included.
func (o Options) Check() error {
	if err := o.checkValues(); err != nil {
		return err
	}
	if err := o.checkModel(); err != nil {
		return err
	}
	if o.Data == "" {
		return nil
	}
	_, err := o.load(func(int) bool { return false })
	return err
}

func (o Options) checkValues() error {
	_, known := lossNamed(o.Loss)
	switch {
	case o.Iterations < 1:
		return fmt.Errorf("--iterations is %d; give at least 1", o.Iterations)
	case !known:
		return fmt.Errorf("--loss is %q; give logistic or squared", o.Loss)
	case o.L2 < 0 || math.IsNaN(o.L2) || o.L2 > maxMagnitude:
		return fmt.Errorf("--l2 is %v; give a number from 0 to %v", o.L2, maxMagnitude)
	case o.Pace < 0:
		return fmt.Errorf("--pace is %v; give 0 or more", o.Pace)
	case o.MinWorkers < 0:
		return fmt.Errorf("--min-workers is %d; give 1 or more", o.MinWorkers)
	}
	return nil
}

func (o Options) checkModel() error {
	if o.Model == "" {
		return nil
	}
	if folder, err := os.Stat(filepath.Dir(o.Model)); err != nil || !folder.IsDir() {
		return fmt.Errorf("--model %q: there is no folder %q", o.Model, filepath.Dir(o.Model))
	}
	if model, err := os.Stat(o.Model); err == nil {
		if model.IsDir() {
			return fmt.Errorf("--model %q is a folder; name a file", o.Model)
		}
		if data, err := os.Stat(o.Data); err == nil && os.SameFile(model, data) {
			return errors.New("--model would overwrite the --data file; name another")
		}
	}
	return nil
}
