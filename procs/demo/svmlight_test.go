package demo

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writeData(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "train.svm")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func loadText(t *testing.T, text string) (*partition, error) {
	return options(t, "--data", writeData(t, text)).load(func(int) bool { return true })
}

func TestFilesReadAlikeHoweverTheyWereSaved(t *testing.T) {
	want := &partition{
		rows:     []row{{1, []cell{{0, 1}, {1, 0.5}, {2, 2}}}, {-1, []cell{{0, 1}, {2, -1}}}},
		columnOf: map[uint64]int{3: 1, 4000000000: 2},
	}
	for name, text := range map[string]string{
		"clean":            "1 3:0.5 4000000000:2\n-1 4000000000:-1\n",
		"Windows":          "\ufeff1 3:0.5 4000000000:2\r\n-1 4000000000:-1\r\n",
		"tabs and padding": "\n  1\t3:0.5 \t4000000000:2 \n \n-1\u00a04000000000:-1",
		"comments":         "# caf\xe9\n1 3:0.5 4000000000:2 # first\n-1 4000000000:-1#second\n",
		"query ids":        "1 qid:1 3:0.5 4000000000:2\n-1 QID:2 4000000000:-1\n",
		"spelling":         "+1.0 4000000000:2E0 03:.5\n-1e0 4000000000:-1.\n",
		"labels 0 and 1":   "1 3:0.5 4000000000:2\n0 4000000000:-1\n",
		"labels 2 and 4":   "4 3:0.5 4000000000:2\n2 4000000000:-1\n",
	} {
		got, err := loadText(t, text)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestBadLinesAreNamedByFileAndNumber(t *testing.T) {
	for text, want := range map[string]string{
		"1 1:1\n\n# note\n0 1:x\n": `train.svm:4: feature 1: "x" is not a number`,
		"1 1:0,5\n":                `train.svm:1: feature 1: "0,5" is not a number`,
		"1 1:nan\n":                `train.svm:1: feature 1: "nan" is not a number`,
		"1 1:1e999\n":              `train.svm:1: feature 1: "1e999" is beyond the limit`,
		"label,x,y\n":              `train.svm:1: the label "label,x,y" is not a number`,
		"1 0.5 0.7\n":              `train.svm:1: "0.5" is not INDEX:VALUE`,
		"1 -2:1\n":                 `train.svm:1: the index in "-2:1"`,
		"1 2:1 5:1 2:3\n":          "train.svm:1: feature 2 is given twice",
		"1 1:1\n2 1:1\n3 1:1\n":    "train.svm:3: label 3 is a third class",
		"# a\r1 1:1\r0 1:2\r":      "train.svm:1: lines end in a bare carriage return",
		"\xff\xfe1\x00":            "train.svm:1: this is not UTF-8 text",
		"1 1:1\n1 1:2\n":           "train.svm: every label is 1",
		"# nothing\n":              "train.svm: there are no rows",
	} {
		_, err := loadText(t, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestAnEndlessLineIsRefused(t *testing.T) {
	err := readSVMLight("f", strings.NewReader("\n"+strings.Repeat("1", maxLineBytes+1)), nil)
	require.EqualError(t, err, "f:2: the line is longer than the limit of 64 MiB")
}

// FuzzSVMLight checks that whatever is accepted is finite, and reads the same when written out cleanly.
func FuzzSVMLight(f *testing.F) {
	f.Add("1 qid:3 7:2 3:0.5 # note\r\n\n-1 1:1e-3")
	f.Fuzz(func(t *testing.T, text string) {
		rewrite := func(text string) (string, error) {
			var clean strings.Builder
			err := readSVMLight("f", strings.NewReader(text), func(e example) error {
				fmt.Fprint(&clean, e.label)
				for _, feature := range e.features {
					require.LessOrEqual(t, math.Abs(feature.value), maxMagnitude)
					fmt.Fprintf(&clean, " %d:%v", feature.index, feature.value)
				}
				clean.WriteByte('\n')
				return nil
			})
			return clean.String(), err
		}
		clean, err := rewrite(text)
		if err != nil {
			require.Regexp(t, `^f:\d+: `, err.Error())
		}
		again, err := rewrite(clean)
		require.NoError(t, err)
		require.Equal(t, clean, again)
	})
}
