package demo

import "slices"

// The history travels with the model in every iteration, so a wide model keeps less of it.
const (
	maxHistory      = 25
	historyElements = 1 << 17
)

// A turn is how the weights and the gradient changed in one iteration.
type turn struct{ Weights, Gradient []float64 }

// remember records the last iteration's turn, now that the new gradient is known.
func (m *model) remember(gradient []float64) {
	if m.Move != nil {
		last := turn{Weights: m.Move, Gradient: slices.Clone(gradient)}
		addScaled(last.Gradient, -1, m.Gradient)
		if dot(last.Weights, last.Gradient) > 0 {
			keep := min(max(historyElements/len(gradient), 1), maxHistory)
			m.History = append(m.History[max(len(m.History)+1-keep, 0):], last)
		} else { // the last direction led nowhere
			m.History = nil
		}
	}
	m.Gradient = gradient
}

// downhill is the direction of L-BFGS: the negative gradient, corrected for the
// curvature that the history shows. It starts from each weight's own curvature,
// bend, so that features need no common scale.
func (m *model) downhill(bend []float64) []float64 {
	direction := make([]float64, len(m.Gradient))
	addScaled(direction, -1, m.Gradient)
	shares := make([]float64, len(m.History))
	for i, t := range slices.Backward(m.History) {
		shares[i] = dot(t.Weights, direction) / dot(t.Weights, t.Gradient)
		addScaled(direction, -shares[i], t.Gradient)
	}
	for column, b := range bend {
		if b > 0 {
			direction[column] /= b
		}
	}
	for i, t := range m.History {
		addScaled(direction, shares[i]-dot(t.Gradient, direction)/dot(t.Weights, t.Gradient), t.Weights)
	}
	return direction
}

func dot(a, b []float64) (sum float64) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}

func addScaled(to []float64, factor float64, vector []float64) {
	for i, x := range vector {
		to[i] += factor * x
	}
}
