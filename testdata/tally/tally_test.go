package main

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryOutcomeOfRealTestsIsCounted(t *testing.T) {
	source := func(tests string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("package p\nimport (\"os\"; \"testing\")\nvar _ = os.Exit\n" + tests)}
	}
	tests := exec.Command("go", "test", "-json", "-vet=off", "./...")
	tests.Dir = t.TempDir()
	require.NoError(t, os.CopyFS(tests.Dir, fstest.MapFS{
		"go.mod": {Data: []byte("module m\n")},
		"mixed/p_test.go": source(`
func TestGood(t *testing.T) { t.Log("chatter") }
func TestBad(t *testing.T)  { t.Error("wrong answer") }
func TestAbsent(t *testing.T) { t.Log("looking"); t.Skip("needs a GPU") }`),
		"dying/p_test.go":  source(`func TestDies(t *testing.T) { println("last words"); os.Exit(3) }`),
		"broken/p_test.go": source(`func TestTypo(t *testing.T) { nonsense() }`),
	}))
	events, err := tests.Output()
	require.Error(t, err)

	var out strings.Builder
	counted := newTally(&out)
	counted.read(bytes.NewReader(events))
	counted.summarise()
	for _, text := range []string{
		"wrong answer", "last words", "undefined: nonsense", "Skipped: needs a GPU\n    1 in m/mixed\n",
		"m/mixed TestBad\n", "m/dying TestDies\n", "m/broken (outside any test)\n", "\n1 passed, 3 failed, 1 skipped\n",
	} {
		assert.Contains(t, out.String(), text)
	}
	assert.NotContains(t, out.String(), "chatter")
}
