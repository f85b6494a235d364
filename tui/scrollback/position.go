package scrollback

import (
	"bytes"
	"slices"
	"time"
)

const (
	// spareWeight is how far a window may grow before it is dropped and read afresh.
	spareWeight = 2 << 20
	// maxFoldedLines bounds what is read on each side of a page to fill it with folded lines.
	maxFoldedLines = 50_000
)

// position is a place in the logs, and the work that remains to show it.
type position struct {
	*window
	view    View
	total   int  // chunks in the store
	busy    bool // the last stint left work
	settled int  // the window's weight when it first filled a page; 0 until then

	held         bool
	top          Place
	shift, shown int // lines that top has yet to move, and lines on the screen

	counted, fresh int // chunks up to counted hold fresh lines since holding

	search search

	folded        []Line
	foldedVersion int
}

func (p *position) show(v View) {
	if p.view = v; v.Filter != p.filter {
		p.filter, p.search = v.Filter, search{text: p.search.text}
		p.follow()
		p.restart(p.total)
	}
	p.busy = false
}

func (p *position) restart(chunk int) {
	p.restartAt(chunk)
	p.settled = 0
}

func (p *position) follow() {
	p.held, p.shift, p.busy = false, 0, false
	p.search = search{text: p.search.text}
}

func (p *position) hold(top Place) {
	if !p.held {
		p.counted, p.fresh = p.total, 0
	}
	p.held, p.top = true, top
}

func (p *position) jump(to Place) {
	p.hold(to)
	p.shift, p.search.running = 0, false
	p.restart(to.chunk)
}

func (p *position) scroll(by, shown int) {
	if lines := p.visible(); !p.held && len(lines) > 0 && by <= 0 {
		p.hold(lines[max(len(lines)-max(shown, 1), 0)].Place)
	}
	if p.held {
		p.shift, p.shown, p.search.running = p.shift+by, shown, false
	}
}

// visible is the window's lines as the screen lists them.
func (p *position) visible() []Line {
	if !p.view.Fold || p.search.text != "" {
		return p.lines
	}
	if p.foldedVersion != p.version {
		p.folded, p.foldedVersion = fold(p.lines), p.version
	}
	return p.folded
}

// advance works until the page is complete or the time is up.
func (p *position) advance(until time.Time) Page {
	var err error
	// The end stays put while a page is being filled, or a flood would never let it finish.
	if !p.busy && (!p.view.Frozen || p.total == 0) || p.held && !p.view.Frozen {
		p.total, err = p.Len()
	}
	if err == nil && !p.busy && !p.held {
		err = p.catchUp()
	}
	for p.busy = true; p.busy && err == nil; {
		if p.busy, err = p.step(); time.Now().After(until) {
			break
		}
	}
	p.busy = p.busy && err == nil
	page := Page{Filter: p.filter, Held: p.held, Loading: p.busy, Search: p.search.state(p.total), Err: err}
	lines := p.visible()
	first := max(len(lines)-p.view.Rows, 0)
	if p.held {
		first, page.New = indexAt(lines, p.top), p.fresh
	}
	page.Lines = slices.Clone(lines[first:min(first+p.view.Rows, len(lines))])
	return page
}

// catchUp brings the window to the end, and skips there when much has come.
func (p *position) catchUp() error {
	const mostBatches = 2
	for n := 0; n < mostBatches && p.end < p.total && len(p.lines) > 0; n++ {
		if err := p.growNewer(p.total); err != nil {
			return err
		}
	}
	if p.end < p.total && p.start == 0 && p.total-p.end <= batchChunks { // a quiet worker: nothing to read again
		return nil
	}
	if p.end < p.total || p.overgrown() {
		p.restart(p.total)
	}
	return nil
}

func (p *position) overgrown() bool { return p.settled > 0 && p.weight > p.settled+spareWeight }

// step reads one batch, and reports whether there may be more to do.
func (p *position) step() (bool, error) {
	if p.search.running {
		return true, p.searchBatch()
	}
	lines := p.visible()
	top, rawTop, above := len(lines), len(p.lines), p.view.Rows
	if p.held {
		top, rawTop, above = indexAt(lines, p.top), indexAt(p.lines, p.top), -p.shift
	}
	below := p.view.Rows + p.shift + 1
	if p.view.Fold { // the lines at the window's edges lack some of their workers
		above, below = above+p.view.Rows/2, below+p.view.Rows/2
	}
	switch {
	case p.end < p.total && (!p.held || len(lines)-top < below && len(p.lines)-rawTop < maxFoldedLines):
		return true, p.growNewer(p.total)
	case p.start > 0 && top < above && rawTop < maxFoldedLines:
		return true, p.growOlder()
	case p.held && p.shift != 0:
		p.applyShift(lines, top)
		return true, nil
	case p.held && p.overgrown():
		p.restart(p.top.chunk)
		return true, nil
	case p.held && p.counted < p.total:
		return true, p.countBatch()
	}
	if p.settled == 0 {
		p.settled = p.weight + 1
	}
	return false, nil
}

func (p *position) applyShift(lines []Line, top int) {
	top += p.shift
	atEnd := p.end == p.total && top+p.shown >= len(lines)
	if len(lines) == 0 || p.shift > 0 && atEnd {
		p.follow()
		return
	}
	p.top, p.shift = lines[max(min(top, len(lines)-1), 0)].Place, 0
}

func (p *position) countBatch() error {
	batch, counted, err := p.batch(p.counted, p.total)
	for _, chunk := range batch {
		if p.buffer, err = p.Data(chunk.Chunk, p.buffer); err != nil {
			return err
		}
		p.fresh += bytes.Count(p.buffer, []byte{'\n'})
	}
	p.counted = counted
	return err
}
