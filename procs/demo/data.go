package demo

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
)

const (
	interceptColumn = 0
	maxFeatures     = 1 << 22
)

// An example is one row of data, as a file gives it.
type example struct {
	label    float64
	features []feature
}

type feature struct {
	index uint64
	value float64
}

type row struct {
	label float64
	cells []cell
}

type cell struct {
	column int
	value  float64
}

// A partition is one member's rows. Every member reads all the data, so all
// number the columns alike: by first appearance, which makes the model's size
// independent of how high the feature indices go.
type partition struct {
	rows     []row
	columnOf map[uint64]int
}

func (p *partition) columns() int { return 1 + len(p.columnOf) }

// times returns each row's dot product with a vector.
func (p *partition) times(vector []float64) []float64 {
	products := make([]float64, len(p.rows))
	for i, row := range p.rows {
		for _, cell := range row.cells {
			products[i] += cell.value * vector[cell.column]
		}
	}
	return products
}

// A partitioner checks every example and keeps some.
type partitioner struct {
	partition
	keeps      func(row int) bool
	classifies bool
	classes    []float64
	seen       int
}

// load reads the data and keeps the rows, numbered from 0, that keeps picks.
func (o Options) load(keeps func(row int) bool) (*partition, error) {
	loss, _ := lossNamed(o.Loss)
	p := &partitioner{partition: partition{columnOf: map[uint64]int{}}, keeps: keeps, classifies: loss.classifies}
	if err := o.eachExample(p.add); err != nil {
		return nil, err
	}
	if err := p.finish(); err != nil {
		return nil, fmt.Errorf("%s: %w", o.Data, err)
	}
	return &p.partition, nil
}

func (o Options) eachExample(add func(example) error) error {
	if o.Data == "" {
		return generate(add)
	}
	if info, err := os.Stat(o.Data); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("--data %q is not a plain file, which every worker can read for itself", o.Data)
	}
	file, err := os.Open(o.Data)
	if err != nil {
		return fmt.Errorf("--data: %w", err)
	}
	defer file.Close()
	return readSVMLight(o.Data, file, add)
}

func (p *partitioner) add(e example) error {
	if p.classifies && !slices.Contains(p.classes, e.label) {
		if len(p.classes) == 2 {
			return fmt.Errorf("label %v is a third class, after %v and %v; logistic loss takes two, and --loss squared any number", e.label, p.classes[0], p.classes[1])
		}
		p.classes = append(p.classes, e.label)
	}
	for _, f := range e.features {
		if _, known := p.columnOf[f.index]; !known {
			p.columnOf[f.index] = p.columns()
		}
	}
	if len(p.columnOf) > maxFeatures {
		return fmt.Errorf("more than %d different features, which is the demo's limit", maxFeatures)
	}
	if p.keeps(p.seen) {
		cells := append(make([]cell, 0, 1+len(e.features)), cell{interceptColumn, 1})
		for _, f := range e.features {
			cells = append(cells, cell{p.columnOf[f.index], f.value})
		}
		p.rows = append(p.rows, row{e.label, cells})
	}
	p.seen++
	return nil
}

// finish makes the higher class 1 and the lower -1.
func (p *partitioner) finish() error {
	switch {
	case p.seen == 0:
		return errors.New("there are no rows; each is a line such as `1 3:0.5 7:2`")
	case !p.classifies:
		return nil
	case len(p.classes) == 1:
		return fmt.Errorf("every label is %v, but logistic loss needs two classes", p.classes[0])
	}
	for i := range p.rows {
		if p.rows[i].label == slices.Max(p.classes) {
			p.rows[i].label = 1
		} else {
			p.rows[i].label = -1
		}
	}
	return nil
}

// generate makes the built-in data: noisy labels from a hidden linear model.
// A row's features follow a smooth curve, and are thus nearly collinear,
// so the loss falls slowly enough to watch.
func generate(add func(example) error) error {
	const rows, features = 2000, 64
	random := rand.New(rand.NewPCG(1, 2))
	hidden := make([]float64, features)
	for i := range hidden {
		hidden[i] = random.NormFloat64()
	}
	e := example{features: make([]feature, features)}
	for range rows {
		value, trend, score := random.NormFloat64(), 0.0, 0.0
		for i := range e.features {
			noise := random.NormFloat64()
			trend += noise
			value += trend / 10
			e.features[i] = feature{uint64(i + 1), value}
			score += hidden[i] * noise
		}
		e.label = 0
		if random.Float64() < 1/(1+math.Exp(-score/2)) {
			e.label = 1
		}
		if err := add(e); err != nil {
			return err
		}
	}
	return nil
}
