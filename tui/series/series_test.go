package series

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"ranktop/supervisor/logs"
)

func TestCurveIsBoundedAndKeepsExtremesAndMean(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Float64Range(-1e3, 1e3), 1, 300).Draw(t, "values")
		var c curve
		sum := 0.0
		for _, value := range values {
			c.add(1, rapid.Int64Min(0).Draw(t, "step")/4, value, 8)
			sum += value
		}
		require.LessOrEqual(t, len(c.samples), 8)
		require.True(t, slices.IsSortedFunc(c.samples, c.compare))
		whole := Thin(c.samples, 1<<62)[0]
		require.Equal(t, []float64{slices.Min(values), slices.Max(values)}, []float64{whole.Low, whole.High})
		require.InDelta(t, sum/float64(len(values)), whole.Mean, 1e-6)
	})
}

func TestEndlessRestartsKeepTheNewestAttempts(t *testing.T) {
	var c curve
	for attempt := range 100 {
		c.add(attempt, 0, 1, 4)
	}
	require.Len(t, c.samples, 4)
	require.Equal(t, 99, c.samples[3].Attempt)
}

func TestStepsCountOnOverEpochsAndStartOverWithAttempts(t *testing.T) {
	var h History
	for i, p := range [][2]int{{1, 5}, {1, 10}, {1, 2}, {1, 4}, {2, 3}} {
		h.Add(logs.Point{Attempt: p[0], Step: int64(p[1]), At: time.Unix(int64(10*i), 0), Metrics: map[string]float64{"loss": 1}})
	}
	var steps []int64
	for _, sample := range h.Samples(0, "loss") {
		steps = append(steps, sample.Step)
	}
	require.Equal(t, []int64{5, 10, 12, 14, 3}, steps)
	require.Equal(t, []Sample{{1, 10, 2, 2, 2, 1}, {1, 14, 5, 5, 5, 1}}, h.Samples(0, StepTime))
}

func TestAllWorkersGiveMeanAndRange(t *testing.T) {
	var h History
	for worker, loss := range []float64{1, 3} {
		h.Add(logs.Point{Worker: worker, Attempt: 1, Step: 7, Metrics: map[string]float64{"loss": loss}})
	}
	require.Equal(t, []Sample{{1, 7, 1, 3, 2, 2}}, h.Samples(AllWorkers, "loss"))
}
