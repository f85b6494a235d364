package iterate_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/procs/iterate"
	"ranktop/tracker/group"
)

func quiet(iterate.Report) {}

func increment(_ context.Context, _ *iterate.Iteration, n int) (int, error) { return n + 1, nil }

func runAlone(t *testing.T, loop iterate.Loop[int]) error {
	return group.InProcess{Workers: 1}.Run(t.Context(), func(ctx context.Context, g *group.Group) error {
		_, err := loop.Run(ctx, g)
		return err
	})
}

// A trace records calls, and fails those that it is told to.
type trace struct {
	calls   []string
	failing map[string]bool
}

func (tr *trace) call(name string) error {
	tr.calls = append(tr.calls, name)
	if tr.failing[name] {
		return errors.New(name + " failed")
	}
	return nil
}

func traced[T any](tr *trace, names ...string) (interceptors []iterate.Interceptor[T]) {
	for _, name := range names {
		interceptors = append(interceptors, iterate.Interceptor[T]{
			Before: func(context.Context, T) error { return tr.call("+" + name) },
			After:  func(context.Context, T, error) error { return tr.call("-" + name) },
		})
	}
	return interceptors
}

func TestInterceptorsAndCallbacks(t *testing.T) {
	whole := []string{"+A", "+B", "+a", "+b", "step", "-b", "-a", "save", "notify", "-B", "-A"}
	cut := []string{"+A", "+B", "+a", "+b", "step", "-b", "-a", "-B", "-A"}
	for name, c := range map[string]struct {
		failing map[string]bool
		calls   []string
		err     string
	}{
		"in order and back":        {calls: whole},
		"every After runs":         {map[string]bool{"-b": true, "-a": true, "-B": true}, cut, "rank 0: iteration 1: -b failed"},
		"the step's error is kept": {map[string]bool{"step": true, "-b": true}, cut, "rank 0: iteration 1: step failed"},
		"a failed Before unwinds":  {map[string]bool{"+B": true}, []string{"+A", "+B", "-A"}, "rank 0: +B failed"},
		"every callback runs":      {map[string]bool{"save": true, "notify": true}, whole, "rank 0: save failed"},
	} {
		t.Run(name, func(t *testing.T) {
			tr := &trace{failing: c.failing}
			err := runAlone(t, iterate.Loop[int]{
				Iterations: 1, Progress: quiet,
				Step:        func(context.Context, *iterate.Iteration, int) (int, error) { return 0, tr.call("step") },
				Application: traced[*group.Group](tr, "A", "B"),
				Iteration:   traced[*iterate.Iteration](tr, "a", "b"),
				OnComplete: []func(context.Context, int) error{
					func(context.Context, int) error { return tr.call("save") },
					func(context.Context, int) error { return tr.call("notify") },
				},
			})
			assert.Equal(t, c.calls, tr.calls)
			if c.err == "" {
				assert.NoError(t, err)
			} else {
				assert.EqualError(t, err, c.err)
			}
		})
	}
}

func TestOnlyTheMasterHaltsAndSetsTheState(t *testing.T) {
	require.NoError(t, group.InProcess{Workers: 3, Master: true}.Run(t.Context(), func(ctx context.Context, g *group.Group) error {
		final, err := iterate.Loop[int]{
			Initial: 100 * g.Rank(), Progress: quiet,
			Step: func(_ context.Context, it *iterate.Iteration, n int) (int, error) {
				if !it.Leads() || it.Number == 5 {
					it.Halt()
				}
				return n + g.Rank(), nil
			},
		}.Run(ctx, g)
		assert.Equal(t, 300+5*3, final)
		return err
	}))
}

func TestProgressIsPrintedForRanktop(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, runAlone(t, iterate.Loop[int]{
		Iterations: 2, Step: increment, Progress: iterate.ToRanktop(&out),
		Metrics: func(n int) map[string]float64 { return map[string]float64{"loss": 1 / float64(n), "auc": 0.5} },
	}))
	assert.Equal(t, "@ranktop step=1 total=2 auc=0.5 loss=1\n@ranktop step=2 total=2 auc=0.5 loss=0.5\n", out.String())
}

func TestAMetricsNameStaysOneFieldOfItsOwn(t *testing.T) {
	var out bytes.Buffer
	iterate.ToRanktop(&out)(iterate.Report{Step: 1, Metrics: map[string]float64{"a=b\n": 1, "rows": 0, "total": 7, "val loss": 2}})
	assert.Equal(t, "@ranktop step=1 a_b_=1 rows_=0 total_=7 val_loss=2\n", out.String())
}

func TestLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var warnings bytes.Buffer
		began := time.Now()
		err := runAlone(t, iterate.Loop[int]{
			Limit: iterate.Limit{Soft: time.Minute, Hard: time.Hour}, Warnings: &warnings, Progress: quiet,
			Step: func(ctx context.Context, it *iterate.Iteration, _ int) (int, error) {
				return iterate.Compute(ctx, it, func(context.Context) (int, error) {
					// The third computation is stuck, and ignores its context.
					time.Sleep([]time.Duration{time.Second, 2 * time.Minute, 24 * time.Hour}[it.Number-1])
					return 0, nil
				})
			},
		})
		require.ErrorIs(t, err, iterate.ErrLimit)
		assert.EqualError(t, err, "rank 0: iteration 3: the computation ran past its hard limit of 1h0m0s")
		assert.Equal(t, time.Second+2*time.Minute+time.Hour, time.Since(began))
		assert.Equal(t, "rank 0 has been computing iteration 2 for over 1m0s\nrank 0 has been computing iteration 3 for over 1m0s\n", warnings.String())
		time.Sleep(24 * time.Hour)
	})
}
