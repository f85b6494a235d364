// Package scrollback turns a run's stored output into pages of lines. It reads
// only around the place that is shown, so a log of any size opens at once.
package scrollback

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"ranktop/supervisor/logs"
	"ranktop/tui/screentext"
)

// AllWorkers as Filter.Worker merges the output of all.
const AllWorkers = -1

// Filter chooses output.
type Filter struct {
	Worker  int // an ID, or AllWorkers
	Attempt int // 0 for all
}

func (f Filter) admits(s logs.Source) bool {
	return (f.Worker == AllWorkers || f.Worker == s.Worker) && (f.Attempt == 0 || f.Attempt == s.Attempt)
}

// Line is one line of output, as its last carriage return left it.
type Line struct {
	logs.Source
	Place Place
	At    time.Time
	Text  string // the worker's own bytes: clean them before they reach a screen
	// Open is set while the line has no newline, like a prompt or a progress bar.
	Open bool
	// Workers lists all who printed the line, when it stands for several.
	Workers []int
}

// Place orders lines by where they end.
type Place struct{ chunk, line int }

func (p Place) compare(q Place) int {
	return cmp.Or(cmp.Compare(p.chunk, q.chunk), cmp.Compare(p.line, q.line))
}

// indexAt returns the first of the lines that is not before the place.
func indexAt(lines []Line, place Place) int {
	i, _ := slices.BinarySearchFunc(lines, place, func(l Line, p Place) int { return l.Place.compare(p) })
	return i
}

const (
	// MaxLineBytes is how much of a line's end is shown. The log file has the rest.
	MaxLineBytes = 16 << 10
	// usualLineBytes is how far back the first search for a line's start goes.
	usualLineBytes = 512

	// A batch is small enough to read in a few milliseconds.
	batchRecords = 8192
	batchChunks  = 512
	batchBytes   = 128 << 10
)

type direction int

const (
	older direction = -1
	newer direction = 1
)

type numberedChunk struct {
	logs.Chunk
	number int
}

// reader reads the lines that pass a filter.
type reader struct {
	*logs.Reader
	filter Filter
	buffer []byte
}

// batch returns the next chunks from an edge between chunks towards a limit, newest first, and the new edge.
func (r *reader) batch(edge, limit int) ([]numberedChunk, int, error) {
	first, count := edge, min(limit-edge, batchRecords)
	if limit < edge {
		count = min(edge-limit, batchRecords)
		first = edge - count
	}
	records, err := r.Chunks(first, count)
	if err != nil || len(records) < count { // an index that was cut short has no more
		return nil, limit, err
	}
	var chunks []numberedChunk
	taken, size := 0, 0
	for ; taken < count && size < batchBytes && len(chunks) < batchChunks; taken++ {
		i := taken
		if limit < edge {
			i = count - 1 - taken
		}
		if r.filter.admits(records[i].Source) {
			chunks, size = append(chunks, numberedChunk{records[i], first + i}), size+records[i].Size
		}
	}
	if limit < edge {
		return chunks, edge - taken, nil
	}
	slices.Reverse(chunks)
	return chunks, edge + taken, nil
}

// lines returns, oldest first, the lines that end in a batch. continued holds
// the sources that are known to go on later, and gains those of the batch.
func (r *reader) lines(batch []numberedChunk, continued map[logs.Source]bool) ([]Line, error) {
	var lines []Line
	for _, chunk := range batch {
		data, err := r.withLineStart(chunk.Chunk, continued[chunk.Source])
		if err != nil {
			return nil, err
		}
		before := len(lines)
		for n := 0; len(data) > 0; n++ {
			text, rest, ended := bytes.Cut(data, []byte{'\n'})
			data = rest
			if !ended && continued[chunk.Source] {
				break
			}
			line := Line{Source: chunk.Source, Place: Place{chunk.number, n}, At: chunk.At, Text: current(text), Open: !ended}
			// An inner progress bar moves back up, and its next version overwrites it.
			if line.Open || !strings.HasSuffix(line.Text, "\x1b[A") {
				lines = append(lines, line)
			}
		}
		slices.Reverse(lines[before:])
		continued[chunk.Source] = true
	}
	slices.Reverse(lines)
	return lines, nil
}

func current(line []byte) string {
	if len(line) > MaxLineBytes {
		return strings.Clone(screentext.Current("…" + string(line[len(line)-MaxLineBytes:])))
	}
	return strings.Clone(screentext.Current(string(line)))
}

// withLineStart reads a chunk together with the start of its first line, or
// gives nothing if the chunk is only the middle of a line.
func (r *reader) withLineStart(chunk logs.Chunk, continued bool) ([]byte, error) {
	for reach := usualLineBytes; ; reach = MaxLineBytes + 1 {
		lead := int(min(int64(reach), chunk.Offset))
		wider := chunk
		wider.Offset, wider.Size = chunk.Offset-int64(lead), chunk.Size+lead
		data, err := r.Data(wider, r.buffer)
		if r.buffer = data; err != nil || len(data) <= lead || continued && bytes.IndexByte(data[lead:], '\n') < 0 {
			return nil, err
		}
		if start := bytes.LastIndexByte(data[:lead], '\n') + 1; start > 0 || wider.Offset == 0 || reach > usualLineBytes {
			return data[start:], nil
		}
	}
}

// Each visits all lines stored so far, those without a newline last, until visit fails.
func Each(store logs.Store, filter Filter, visit func(Line) error) error {
	w := newWindow(store, filter)
	defer w.Close()
	total, err := w.Len()
	for err == nil && (w.end < total || len(w.lines) > 0) {
		var open []Line
		err = w.growNewer(total)
		for _, line := range w.lines {
			if line.Open && w.end < total {
				open = append(open, line)
			} else if err == nil {
				err = visit(line)
			}
		}
		w.lines = open
	}
	return err
}

// Tail returns up to n of the newest lines, and the number of the first chunk after them.
func Tail(store logs.Store, filter Filter, n int) ([]Line, int, error) {
	w := newWindow(store, filter)
	defer w.Close()
	total, err := w.Len()
	for w.restartAt(total); err == nil && w.start > 0 && len(w.lines) < n; {
		err = w.growOlder()
	}
	return w.lines[max(len(w.lines)-n, 0):], total, err
}
