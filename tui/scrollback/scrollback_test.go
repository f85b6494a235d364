package scrollback

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"ranktop/supervisor/logs"
	"ranktop/supervisor/ranks"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/tui/screentext"
)

// fixture is a real log store and a position in it.
type fixture struct {
	t      require.TestingT
	store  logs.Store
	writer *logs.Writer
	now    time.Time
	*position
}

func newFixture(t interface {
	require.TestingT
	Cleanup(func())
}, view View) *fixture {
	dir, err := os.MkdirTemp("", "scrollback")
	require.NoError(t, err)
	store := logs.Store{Folder: runs.Folder(dir), Roles: snapshot.Roles{{Name: snapshot.WorkerRole, Count: 8}}}
	f := &fixture{t, store, logs.NewWriter(store), time.Unix(1e9, 0), &position{window: newWindow(store, Filter{})}}
	f.show(view)
	t.Cleanup(func() {
		f.writer.Close()
		f.Close()
		os.RemoveAll(dir)
	})
	return f
}

func (f *fixture) print(worker int, text string) {
	require.NoError(f.t, f.writer.Write(logs.Source{Worker: worker, Attempt: 1}, f.now, []byte(text)))
}

// page works in the shortest stints there are, until the page is complete.
func (f *fixture) page() Page {
	for {
		if page := f.advance(time.Time{}); !page.Loading {
			require.NoError(f.t, page.Err)
			return page
		}
	}
}

func texts(lines []Line) []string {
	out := []string{}
	for _, line := range lines {
		if line.Workers != nil {
			line.Text = ranks.Format(line.Workers) + ": " + line.Text
		}
		out = append(out, line.Text)
	}
	return out
}

func numbered(from, to int) []string {
	var lines []string
	for i := from; i < to; i++ {
		lines = append(lines, fmt.Sprint("line ", i))
	}
	return lines
}

func TestLinesDoNotDependOnHowOutputIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, all := newFixture(t, View{Rows: 5}), ""
		piece := rapid.SampledFrom([]string{"a", "é", "\n", "\r", "\r\n", strings.Repeat("x", 400)})
		for range rapid.IntRange(1, 25).Draw(t, "chunks") {
			text := strings.Join(rapid.SliceOfN(piece, 1, 4).Draw(t, "chunk"), "")
			f.print(0, text)
			f.print(1, "noise")
			if all += text; rapid.Bool().Draw(t, "look") {
				f.page()
			}
		}
		want := strings.Split(strings.TrimSuffix(all, "\n"), "\n")
		for i := range want {
			want[i] = screentext.Current(want[i])
		}
		require.Equal(t, want[max(len(want)-5, 0):], texts(f.page().Lines))
		tail, _, err := Tail(f.store, Filter{}, len(want))
		require.NoError(t, err)
		require.Equal(t, want, texts(tail))
		var each []Line
		require.NoError(t, Each(f.store, Filter{}, func(l Line) error { each = append(each, l); return nil }))
		require.Equal(t, want, texts(each))
	})
}

func TestScrollingAgreesWithAList(t *testing.T) {
	const rows, count = 10, 20_000
	f := newFixture(t, View{Rows: rows})
	for i := 0; i < count; i += 10 {
		f.print(0, strings.Join(numbered(i, i+10), "\n")+"\n")
		f.print(1, "noise\n")
	}
	rapid.Check(t, func(t *rapid.T) {
		f.follow()
		f.page()
		top := count - rows
		for _, by := range rapid.SliceOfN(rapid.OneOf(rapid.IntRange(-20, 20), rapid.IntRange(-6000, 6000)), 1, 2).Draw(t, "moves") {
			if f.scroll(by, rows); by == 13 {
				f.jump(Place{})
				top = -by
			}
			top = max(min(top+by, count-rows), 0)
			require.Equal(t, numbered(top, top+rows), texts(f.page().Lines))
		}
	})
}

func TestHeldPageStaysAndCountsNewLines(t *testing.T) {
	f := newFixture(t, View{Rows: 2})
	f.print(0, "a\nb\nc\n")
	f.page()
	f.scroll(-1, 2)
	f.print(0, "d\ne\n")
	f.print(1, "another rank's\n")
	page := f.page()
	require.Equal(t, []string{"a", "b"}, texts(page.Lines))
	require.Equal(t, 2, page.New)
	f.follow()
	require.Equal(t, []string{"d", "e"}, texts(f.page().Lines))
}

func TestProgressBarIsOneLine(t *testing.T) {
	f := newFixture(t, View{Rows: 5})
	f.print(0, "start\n")
	for i := range 10_000 {
		if f.print(0, fmt.Sprintf("\r%d/10000", i+1)); i%3000 == 0 {
			f.page()
		}
	}
	require.Equal(t, []string{"start", "10000/10000"}, texts(f.page().Lines))
	for i := range 3 { // as tqdm draws a bar within a bar
		f.print(0, fmt.Sprintf("\n\rinner %d\x1b[A", i))
	}
	require.Equal(t, []string{"start", "10000/10000", "inner 2\x1b[A"}, texts(f.page().Lines))
}

func TestEndlessLineShowsItsEnd(t *testing.T) {
	f := newFixture(t, View{Rows: 5})
	for range 8 {
		f.print(0, strings.Repeat("x", 100_000))
	}
	f.print(0, "end\n")
	require.Equal(t, []string{"…" + strings.Repeat("x", MaxLineBytes-3) + "end"}, texts(f.page().Lines))
}

func TestFolding(t *testing.T) {
	f := newFixture(t, View{Filter: Filter{Worker: AllWorkers}, Rows: 20, Fold: true})
	f.print(0, "warning\ntick\ntick\n")
	f.print(1, "warning\ntick\n")
	f.print(3, "mine\nwarning\n")
	f.now = f.now.Add(time.Minute)
	f.print(2, "warning\n")
	require.Equal(t, []string{"0-1: warning", "0-1: tick", "tick", "mine", "warning", "warning"}, texts(f.page().Lines),
		"repeats stay, rank 3's lines keep their order, and a late line is its own")
}

func TestSearchWalksBothWays(t *testing.T) {
	f := newFixture(t, View{Rows: 10})
	for i := range 2000 {
		if f.print(0, fmt.Sprintln("line", i)); i%900 == 100 {
			f.print(0, fmt.Sprintf("\x1b[31mNa\x1b[0mN at %d\n", i))
		}
	}
	f.page()
	find := func(text string, above bool) string {
		f.startSearch(text, above)
		page := f.page()
		if page.Search.Missed {
			return "missed"
		}
		require.Equal(t, page.Search.Match, page.Lines[linesAboveMatch].Place)
		return screentext.Bare(page.Lines[linesAboveMatch].Text)
	}
	require.Equal(t, []string{"NaN at 1900", "NaN at 1000", "NaN at 100", "missed", "NaN at 1000", "missed"},
		[]string{find("nan", true), find("nan", true), find("nan", true), find("nan", true), find("nan", false), find("NAN", true)})
}

func TestMemoryAndReadingDoNotGrowWithTheLog(t *testing.T) {
	f := newFixture(t, View{Rows: 50})
	chunk := strings.Repeat("step 1 loss=0.5 and some more words\n", 1000)
	for range 300 {
		f.print(0, chunk)
		require.Len(t, f.page().Lines, 50)
		require.Less(t, f.weight, 2*spareWeight)
	}
	f.jump(Place{})
	f.page()
	require.Less(t, f.end, 10, "the start is shown without reading on")
}

func TestDeletedLogIsEmpty(t *testing.T) {
	f := newFixture(t, View{Rows: 5})
	f.print(0, "gone\n")
	require.NoError(t, os.RemoveAll(f.store.Folder.Path("logs")))
	require.Empty(t, f.page().Lines)
}
