// Package plain shows a run as lines: workers' output with a prefix, ranktop's
// own notes, and the closing summary.
package plain

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"ranktop/supervisor/logs"
	"ranktop/supervisor/snapshot"
	"ranktop/tui/screentext"
)

const (
	// maxLineBytes is where an endless line is broken. The log file has it whole.
	maxLineBytes = 1 << 20
	// maxUnfinishedBytes bounds all workers' unfinished lines together.
	maxUnfinishedBytes = 64 << 20
	// barInterval is how often a progress bar that redraws itself becomes a line.
	barInterval = 5 * time.Second
)

// Printer writes whole lines, however they arrive. It is safe for concurrent use.
type Printer struct {
	// Stamped starts each line with the time at which its end came. Set it before the first output.
	Stamped bool
	// prefix gives the start of a worker's lines.
	prefix  func(worker int) string
	outputs [2]output // stdout and stderr
	queue   chan block
	written chan struct{}

	mu         sync.Mutex
	sources    map[logs.Source]*source
	unfinished int
}

type output struct {
	file *os.File
	// isScreen is set for a terminal, which workers' text must not control.
	isScreen bool
}

type source struct {
	prefix     string
	unfinished []byte
	barShown   time.Time
}

type block struct {
	to    *output
	lines *[]byte
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// NewPrinter prints on standard output and error. With nil roles, lines have no prefix.
func NewPrinter(stdout, stderr *os.File, roles snapshot.Roles) *Printer {
	p := &Printer{queue: make(chan block, 4), written: make(chan struct{}), sources: map[logs.Source]*source{}}
	p.prefix = func(worker int) string {
		if roles == nil {
			return ""
		}
		return "[" + roles.Tag(worker) + "] "
	}
	for i, file := range []*os.File{stdout, stderr} {
		p.outputs[i] = output{file, term.IsTerminal(int(file.Fd()))}
	}
	go func() {
		defer close(p.written)
		closed := false
		for b := range p.queue {
			// A closed terminal or pipe ends no run.
			if _, err := b.to.file.Write(*b.lines); errors.Is(err, syscall.EPIPE) && !closed {
				closed = true
				_, _ = stderr.WriteString(Own("nothing reads the output any more; that stops no run, and the logs are stored"))
			}
			buffers.Put(b.lines)
		}
	}()
	return p
}

func (p *Printer) outputOf(stream logs.Stream) *output {
	if stream == logs.Stderr {
		return &p.outputs[1]
	}
	return &p.outputs[0]
}

// Output prints the lines that a piece of output completes; an empty piece ends
// its stream. It blocks while the reader is behind, or skips once hurry closes.
func (p *Printer) Output(from logs.Source, at time.Time, data []byte, hurry <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, to := p.sources[from], p.outputOf(from.Stream)
	if s == nil {
		s = &source{prefix: p.prefix(from.Worker)}
		p.sources[from] = s
	}
	if p.Stamped && !at.IsZero() {
		s.prefix = at.Local().Format("2006-01-02 15:04:05.000 ") + p.prefix(from.Worker)
	}
	buffer := buffers.Get().(*[]byte)
	lines, ended := (*buffer)[:0], len(data) == 0
	p.unfinished -= len(s.unfinished)

	verbatim := !to.isScreen && bytes.IndexByte(data, '\r') < 0
	for end := bytes.IndexByte(data, '\n'); end >= 0; end = bytes.IndexByte(data, '\n') {
		if verbatim && len(s.unfinished) == 0 {
			lines = append(append(lines, s.prefix...), data[:end+1]...)
		} else {
			lines = s.appendLine(lines, append(s.unfinished, data[:end]...), to)
			s.unfinished, s.barShown = s.unfinished[:0], time.Time{}
		}
		data = data[end+1:]
	}
	s.unfinished = append(s.unfinished, data...)
	if bytes.IndexByte(data, '\r') >= 0 {
		s.unfinished = s.unfinished[max(0, bytes.LastIndexByte(bytes.TrimRight(s.unfinished, "\r"), '\r')):]
		if s.barShown.IsZero() {
			s.barShown = at.Add(time.Second - barInterval)
		} else if at.Sub(s.barShown) >= barInterval && len(bytes.TrimSpace(s.unfinished)) > 0 { // tqdm.write wipes its bar first
			lines, s.barShown = s.appendLine(lines, s.unfinished, to), at
		}
	}
	if size := len(s.unfinished); size > 0 && (ended || size >= maxLineBytes || p.unfinished+size > maxUnfinishedBytes) {
		lines, s.unfinished = s.appendLine(lines, s.unfinished, to), nil
	}
	p.unfinished += len(s.unfinished)
	*buffer = lines
	p.send(block{to, buffer}, hurry)
}

func (s *source) appendLine(lines, line []byte, to *output) []byte {
	text := screentext.Current(string(line))
	if to.isScreen {
		text = screentext.Coloured(text)
	}
	return append(append(append(lines, s.prefix...), text...), '\n')
}

func (p *Printer) send(b block, hurry <-chan struct{}) {
	if len(*b.lines) == 0 {
		buffers.Put(b.lines)
		return
	}
	select {
	case p.queue <- b:
		return
	default:
	}
	select {
	case p.queue <- b:
	case <-hurry:
	}
}

// Say prints lines of ranktop's own.
func (p *Printer) Say(hurry <-chan struct{}, lines ...string) {
	text := []byte(Own(lines...))
	p.send(block{&p.outputs[1], &text}, hurry)
}

// Own formats lines of ranktop's own, which may quote workers and hosts.
func Own(lines ...string) string {
	var text bytes.Buffer
	for _, line := range lines {
		for part := range bytes.Lines([]byte(line)) {
			text.WriteString("ranktop: " + screentext.Bare(string(part)) + "\n")
		}
	}
	return text.String()
}

// Flush prints the lines that never ended.
func (p *Printer) Flush(hurry <-chan struct{}) {
	p.mu.Lock()
	sources := slices.Collect(maps.Keys(p.sources))
	p.mu.Unlock()
	slices.SortFunc(sources, func(a, b logs.Source) int {
		return cmp.Or(cmp.Compare(a.Attempt, b.Attempt), cmp.Compare(a.Worker, b.Worker), cmp.Compare(a.Stream, b.Stream))
	})
	for _, from := range sources {
		p.Output(from, time.Time{}, nil, hurry)
	}
}

// Close returns once all has been written, or hurry has closed.
func (p *Printer) Close(hurry <-chan struct{}) {
	close(p.queue)
	select {
	case <-p.written:
	case <-hurry:
	}
}
