package demo

import (
	"math"
	"strings"
)

// A curve is a function's value and first two derivatives at one point.
type curve struct{ Value, Slope, Bend float64 }

func (c curve) plus(d curve) curve {
	return curve{c.Value + d.Value, c.Slope + d.Slope, c.Bend + d.Bend}
}

// A loss is the cost of one row, as a function of its prediction.
type loss struct {
	at func(prediction, label float64) curve
	// classifies says that labels are two classes, which at gets as -1 and 1.
	classifies bool
}

func lossNamed(name string) (loss, bool) {
	switch strings.ToLower(name) {
	case "logistic":
		return loss{at: logistic, classifies: true}, true
	case "squared":
		return loss{at: squared}, true
	}
	return loss{}, false
}

// logistic is log(1+exp(-label*prediction)), in a form that cannot overflow.
func logistic(prediction, label float64) curve {
	margin := label * prediction
	odds := math.Exp(-math.Abs(margin))
	wrong := 1 / (1 + odds)
	if margin > 0 {
		wrong *= odds
	}
	return curve{max(-margin, 0) + math.Log1p(odds), -label * wrong, odds / ((1 + odds) * (1 + odds))}
}

func squared(prediction, label float64) curve {
	residual := prediction - label
	return curve{residual * residual / 2, residual, 1}
}
