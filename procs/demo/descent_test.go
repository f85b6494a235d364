package demo

import (
	"context"
	"fmt"
	"io"
	"math"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"ranktop/testdata/need"
	"ranktop/tracker/group"
)

func trainInProcess(t *testing.T, workers int, o Options) (final model) {
	require.NoError(t, group.InProcess{Workers: workers, Master: true}.Run(t.Context(), func(ctx context.Context, g *group.Group) error {
		m, err := o.train(ctx, g, io.Discard)
		if g.IsMaster() {
			final = m
		}
		return err
	}))
	return final
}

func TestALineIsFittedByMoreWorkersThanRows(t *testing.T) {
	data := writeData(t, "3 9:1 4:0\n5 9:2\n9 9:4\n")
	final := trainInProcess(t, 5, options(t, "--data", data, "--loss=squared", "--l2=0", "--iterations=10"))
	assert.InDeltaSlice(t, []float64{1, 0, 2}, final.Weights, 1e-9)
}

func TestSeparableDataStaysFinite(t *testing.T) {
	data := writeData(t, "1 1:1e30\n0 1:-1e-30\n1 1:5\n")
	final := trainInProcess(t, 1, options(t, "--data", data, "--l2=0", "--iterations=150"))
	assert.Less(t, final.Loss, math.Ln2)
	assert.Less(t, math.Abs(final.Weights[0]+final.Weights[1]), math.MaxFloat64)
}

func TestLineSearchNeverClimbs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		starts := rapid.SliceOfN(rapid.Float64Range(-1000, 1000), 2, 2).Draw(t, "starts")
		change := rapid.Float64Range(-100, 100).Draw(t, "change")
		d := descent{data: &partition{rows: []row{{label: 1}, {label: -1}}}, loss: loss{at: logistic}}
		at := func(length float64) curve { return d.along(starts, []float64{change, change}, length) }
		var s lineSearch
		for !s.next.Done {
			s.observe(at(s.next.Length))
		}
		require.Equal(t, at(s.best).Value, s.lowest)
		require.LessOrEqual(t, s.lowest, at(0).Value)
	})
}

func TestTheLossAgreesWithScikitLearn(t *testing.T) {
	python := need.Python(t, "ml")
	folder := t.TempDir()
	sklearn := func(args ...string) []string {
		cmd := exec.CommandContext(t.Context(), python, append([]string{"testdata/reference.py"}, args...)...)
		cmd.Stderr = t.Output()
		out, err := cmd.Output()
		require.NoError(t, err)
		return strings.Split(strings.TrimSpace(string(out)), "\n")
	}
	sklearn("write", folder)
	var losses []float64
	for _, loss := range []string{"logistic", "squared"} {
		path := filepath.Join(folder, loss)
		losses = append(losses, trainInProcess(t, 2, options(t, "--loss", loss, "--l2=0.01", "--data", path+".svm", "--model", path+".model", "--iterations=200")).Loss)
	}
	lines := sklearn("judge", folder, "0.01")
	require.Len(t, lines, len(losses))
	for i, line := range lines {
		var optimum, ofSavedModel float64
		_, err := fmt.Sscan(line, &optimum, &ofSavedModel)
		require.NoError(t, err)
		t.Log(losses[i], optimum)
		assert.InEpsilon(t, optimum, losses[i], 1e-8)
		assert.InEpsilon(t, ofSavedModel, losses[i], 1e-12)
	}
}
