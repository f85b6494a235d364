package demo

import (
	"context"

	"ranktop/procs/iterate"
	"ranktop/tracker/group"
)

// A descent minimises the rows' mean loss plus l2/2 times the squared weights.
// The intercept is not penalised.
type descent struct {
	data *partition
	loss loss
	l2   float64
}

// sums are the loss's first two derivatives by each weight, summed over Rows rows.
type sums struct {
	Rows           int
	Gradient, Bend []float64
}

func (s sums) plus(t sums) sums {
	return sums{s.Rows + t.Rows, group.AddVectors(s.Gradient, t.Gradient), group.AddVectors(s.Bend, t.Bend)}
}

// A probe is the leader's request for the loss at a step length.
type probe struct {
	Length float64
	Done   bool
}

// step is one iteration, on every member.
func (d descent) step(ctx context.Context, it *iterate.Iteration, m model) (model, error) {
	g := it.Group
	predictions := d.data.times(m.Weights)
	total, err := group.Reduce(ctx, g, "gradient", g.Leader(), d.sumsAt(predictions), sums.plus)
	if err != nil {
		return m, err
	}
	var direction []float64
	if it.Leads() {
		direction = d.aim(&m, total)
	}
	if direction, err = group.Broadcast(ctx, g, "direction", g.Leader(), direction); err != nil {
		return m, err
	}
	changes := d.data.times(direction)
	var search lineSearch
	for {
		asked, err := group.Broadcast(ctx, g, "probe", g.Leader(), search.next)
		if err != nil {
			return m, err
		}
		if asked.Done {
			break
		}
		sum, err := group.Reduce(ctx, g, "loss", g.Leader(), d.along(predictions, changes, asked.Length), curve.plus)
		if err != nil {
			return m, err
		}
		if it.Leads() {
			search.observe(d.objective(m.Weights, direction, asked.Length, sum, total.Rows))
		}
	}
	m.Loss, m.Move = search.lowest, make([]float64, len(direction))
	if search.best > 0 { // a direction that has overflowed is never taken
		addScaled(m.Move, search.best, direction)
		addScaled(m.Weights, 1, m.Move)
	}
	return m, nil
}

func (d descent) sumsAt(predictions []float64) sums {
	s := sums{Rows: len(predictions), Gradient: make([]float64, d.data.columns()), Bend: make([]float64, d.data.columns())}
	for i, row := range d.data.rows {
		c := d.loss.at(predictions[i], row.label)
		for _, cell := range row.cells {
			s.Gradient[cell.column] += c.Slope * cell.value
			s.Bend[cell.column] += c.Bend * cell.value * cell.value
		}
	}
	return s
}

// aim turns the sums over all partitions into the direction of descent.
func (d descent) aim(m *model, total sums) []float64 {
	rows := float64(total.Rows)
	for column, weight := range m.Weights {
		total.Gradient[column] = total.Gradient[column]/rows + d.penalty(column)*weight
		total.Bend[column] = total.Bend[column]/rows + d.penalty(column)
	}
	m.remember(total.Gradient)
	return m.downhill(total.Bend)
}

// along sums this partition's loss at a step length, with its derivatives by that length.
func (d descent) along(predictions, changes []float64, length float64) (sum curve) {
	for i, row := range d.data.rows {
		c := d.loss.at(predictions[i]+length*changes[i], row.label)
		sum = sum.plus(curve{c.Value, c.Slope * changes[i], c.Bend * changes[i] * changes[i]})
	}
	return sum
}

// objective turns the sum of along over all partitions into what is minimised.
func (d descent) objective(weights, direction []float64, length float64, sum curve, rows int) curve {
	n := float64(rows)
	c := curve{sum.Value / n, sum.Slope / n, sum.Bend / n}
	for column, change := range direction {
		weight, l2 := weights[column]+length*change, d.penalty(column)
		c = c.plus(curve{l2 * weight * weight / 2, l2 * weight * change, l2 * change * change})
	}
	return c
}

func (d descent) penalty(column int) float64 {
	if column == interceptColumn {
		return 0
	}
	return d.l2
}
