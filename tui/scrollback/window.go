package scrollback

import (
	"slices"

	"ranktop/supervisor/logs"
)

// window holds the lines that end in the chunks from start up to end.
type window struct {
	reader
	start, end int
	lines      []Line
	sources    map[logs.Source]bool // those with a chunk in the window
	weight     int                  // about the bytes that the lines take
	version    int                  // changes with the lines
}

func newWindow(store logs.Store, filter Filter) *window {
	return &window{reader: reader{Reader: logs.NewReader(store), filter: filter}, sources: map[logs.Source]bool{}}
}

func (w *window) restartAt(chunk int) {
	w.start, w.end, w.lines, w.weight = chunk, chunk, nil, 0
	clear(w.sources)
	w.version++
}

func (w *window) growOlder() error {
	batch, start, err := w.batch(w.start, 0)
	if err != nil {
		return err
	}
	lines, err := w.reader.lines(batch, w.sources)
	w.start = start
	w.insert(0, lines)
	return err
}

func (w *window) growNewer(total int) error {
	batch, end, err := w.batch(w.end, total)
	if err != nil {
		return err
	}
	continued := map[logs.Source]bool{}
	lines, err := w.reader.lines(batch, continued)
	for source := range continued {
		w.sources[source] = true
	}
	if w.end = end; len(batch) > 0 {
		w.lines = slices.DeleteFunc(w.lines, func(l Line) bool { return l.Open && continued[l.Source] })
		w.version++
	}
	w.insert(len(w.lines), lines)
	return err
}

func (w *window) insert(at int, lines []Line) {
	const lineOverhead = 128
	for _, line := range lines {
		w.weight += lineOverhead + len(line.Text)
		w.version++
	}
	w.lines = slices.Insert(w.lines, at, lines...)
}
