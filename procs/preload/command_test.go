package preload

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for line, want := range map[string]string{
		"python train.py --lr 1":                     "python | train.py | --lr 1",
		"python -u -X dev -Wignore train.py -m x":    "python -u -X dev -Wignore | train.py | -m x",
		"python -m pkg.train -c":                     "python | pkg.train | -c",
		"python -um pkg a":                           "python -u | pkg | a",
		"python -Bumpkg a":                           "python -Bu | -Bumpkg | a",
		"python -uW error -c pass a":                 "python -uW error | pass | a",
		"python -Ximporttime a.py":                   "python -Ximporttime | a.py | ",
		"python --check-hash-based-pycs always a.py": "python --check-hash-based-pycs always | a.py | ",
		"python -- -a.py b":                          "python | -a.py | b",
		"python - a":                                 "python | - | a",
		"python -m":                                  "python | -m | ",
		"python -X":                                  "python -X | -X | ",
	} {
		c := Parse(strings.Fields(line))
		require.Equal(t, want, strings.Join(c.Interpreter, " ")+" | "+c.Head[len(c.Head)-1]+" | "+strings.Join(c.Arguments, " "))
	}
}

func FuzzParse(f *testing.F) {
	f.Add("-um pkg a")
	f.Add("-X -- -")
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split("python "+line, " ")
		c := Parse(words)
		require.Equal(t, "python", c.Interpreter[0])
		require.Equal(t, words, append(c.Head, c.Arguments...))
		require.Equal(t, "python "+line, strings.Join(words, " "), "its input is left alone")
	})
}

func TestNames(t *testing.T) {
	for _, program := range []string{"python", "/opt/env/bin/python3", "python3.13t"} {
		require.True(t, IsPython(program), program)
	}
	for _, program := range []string{"python3-config", "ipython", "python/train", "bash"} {
		require.False(t, IsPython(program), program)
	}
	require.NoError(t, CheckModule("torch._dynamo"))
	for _, name := range []string{"", "a..b", "scikit-learn", "model.py", "a b"} {
		require.Error(t, CheckModule(name), name)
	}
}
