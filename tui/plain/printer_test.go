package plain

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/logs"
	"ranktop/supervisor/snapshot"
)

// printed returns what reaches one file that is both stdout and stderr.
func printed(t *testing.T, onScreen bool, play func(feed func(worker int, second float64, data string))) string {
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	require.NoError(t, err)
	defer file.Close()
	p := NewPrinter(file, file, snapshot.Roles{{Name: "worker", Count: 2}, {Name: "server", Count: 2}, {Name: "master", Count: 1}})
	p.outputs[0].isScreen = onScreen
	play(func(worker int, second float64, data string) {
		p.Output(logs.Source{Worker: worker}, time.UnixMilli(int64(1000*second)), []byte(data), nil)
	})
	p.Flush(nil)
	p.Close(nil)
	text, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	return string(text)
}

func TestLinesAreWholeAndLabelled(t *testing.T) {
	require.Equal(t, "[1] bb\n[0] aa\n[0] \n[server 1] dos\n[master] \xff\x1b[2J\n[0] unfinished\n",
		printed(t, false, func(feed func(int, float64, string)) {
			feed(0, 0, "a")
			feed(1, 0, "b")
			feed(1, 0, "b\n")
			feed(0, 9, "a\n\nunfin")
			feed(3, 9, "dos\r")
			feed(3, 99, "\n")
			feed(4, 99, "\xff\x1b[2J\n")
			feed(0, 99, "ished")
		}))
}

func TestABarBecomesAFewLines(t *testing.T) {
	require.Equal(t, "[0] 1000\n[0] 6000\n[0] 9999\n", printed(t, false, func(feed func(int, float64, string)) {
		for i := range 10_000 {
			feed(0, float64(i)/1000, fmt.Sprint("\r", i))
		}
		feed(0, 10, "\n")
	}))
}

func TestAWipedBarIsNoLine(t *testing.T) {
	require.Equal(t, "[0] 2/2\n", printed(t, false, func(feed func(int, float64, string)) {
		feed(0, 0, "\r1/2")
		feed(0, 6, "\r   \r")
		feed(0, 6, "\r2/2\n")
	}))
}

func TestAScreenGetsOnlyTextAndColour(t *testing.T) {
	require.Equal(t, "[0] \x1b[31mred\x1b[m\n", printed(t, true, func(feed func(int, float64, string)) {
		feed(0, 0, "\x1b]0;title\a\x1b[31mred\x1b[2J\n")
	}))
}

func TestAnEndlessLineIsBroken(t *testing.T) {
	text := printed(t, false, func(feed func(int, float64, string)) {
		for range 3 * maxLineBytes / 1024 {
			feed(0, 0, strings.Repeat("x", 1024))
		}
	})
	require.Equal(t, 3, strings.Count(text, "\n"))
	require.Equal(t, 3*maxLineBytes, strings.Count(text, "x"))
}
