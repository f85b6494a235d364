package agent

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"ranktop/procs/progress"
	"ranktop/procs/wire"
)

// How much of the end of each stream is kept to explain a failure. After a
// traceback, stderr may hold the stacks of all threads from an abort.
var tailBytes = [2]int{wire.Stdout: 2 << 10, wire.Stderr: 24 << 10}

// output is what the agent remembers of a worker's output.
type output struct {
	mu       sync.Mutex
	tails    [2][]byte
	written  [2]time.Time
	raised   time.Time // when stderr last had a traceback's heading
	progress progress.Reader
	unsent   bool
}

func (a *agent) follow(w *worker, stream wire.Stream) {
	other := wire.Stdout + wire.Stderr - stream
	w.streams[stream].sibling = func() {
		if w.streams[other].resting.Load() {
			w.streams[other].drain(func(data []byte) { a.emit(w, other, data) })
		}
	}
	w.streams[stream].follow(a.link.WaitForRoom, func(data []byte) { a.emit(w, stream, data) })
	w.output.mu.Lock()
	tail := w.output.tails[stream]
	unfinished := len(tail) > 0 && tail[len(tail)-1] != '\n'
	w.output.mu.Unlock()
	if unfinished {
		a.link.SendOutput(wire.Output{Source: wire.Source{Worker: w.ID, Attempt: w.Attempt, Stream: stream}, At: time.Now()})
	}
}

func (a *agent) drain(w *worker) {
	for _, stream := range []wire.Stream{wire.Stdout, wire.Stderr} {
		w.streams[stream].drain(func(data []byte) { a.emit(w, stream, data) })
	}
}

func (a *agent) emit(w *worker, stream wire.Stream, data []byte) {
	now := time.Now()
	a.link.SendOutput(wire.Output{Source: wire.Source{Worker: w.ID, Attempt: w.Attempt, Stream: stream}, At: now, Data: data})
	o := &w.output
	o.mu.Lock()
	defer o.mu.Unlock()
	if stream != wire.Tracker {
		o.tails[stream], o.written[stream] = keepTail(o.tails[stream], data, tailBytes[stream]), now
	}
	if tail := o.tails[wire.Stderr]; stream == wire.Stderr && bytes.Contains(tail[max(0, len(tail)-len(data)-len(tracebackHeading)+1):], []byte(tracebackHeading)) {
		o.raised = now
	}
	o.progress.Feed(int(stream), now, data)
	if !o.unsent {
		o.unsent = true
		a.reportSoon(w)
	}
}

// keepTail appends data and keeps between limit and twice as many of the last bytes.
func keepTail(tail, data []byte, limit int) []byte {
	if len(data) >= limit {
		return append(tail[:0], data[len(data)-limit:]...)
	}
	if len(tail)+len(data) > 2*limit {
		tail = tail[:copy(tail, tail[len(tail)-limit:])]
	}
	return append(tail, data...)
}

// flushSlack allows for stdout that was buffered before a traceback and flushed at exit.
const flushSlack = 50 * time.Millisecond

func (o *output) lastWords(now time.Time) wire.LastWords {
	o.mu.Lock()
	defer o.mu.Unlock()
	words := wire.LastWords{Stdout: string(o.tails[wire.Stdout]), Stderr: string(o.tails[wire.Stderr])}
	if wrote := o.written[wire.Stderr]; !wrote.IsZero() {
		words.Ago, words.WentOn = now.Sub(wrote), o.written[wire.Stdout].Sub(wrote) > flushSlack
	}
	return words
}

const tracebackHeading = "Traceback (most recent call last):"

const (
	// tracebackSettles is how long after its heading a traceback is whole.
	tracebackSettles = 300 * time.Millisecond
	// tracebackStands is how long one is reported although output goes on, as a heartbeat thread's would.
	tracebackStands = 3 * time.Second
)

// traceback returns the worker's last words while a traceback stands in them, and when it was written.
func (o *output) traceback(now time.Time) (wire.LastWords, time.Time) {
	o.mu.Lock()
	raised := o.raised
	wentOn := slices.ContainsFunc(o.written[:], func(wrote time.Time) bool { return wrote.Sub(raised) > tracebackStands })
	o.mu.Unlock()
	if raised.IsZero() || wentOn || now.Sub(raised) < tracebackSettles {
		return wire.LastWords{}, time.Time{}
	}
	words := o.lastWords(now)
	words.Ago = now.Sub(raised)
	return words, raised
}

// reporter sends progress in batches.
type reporter struct {
	mu  sync.Mutex
	due []*worker
	// sending keeps an older report from overtaking a newer one.
	sending sync.Mutex
}

// reportsPerTick spaces out the batches of a large run.
const reportsPerTick = 500

func (a *agent) reportSoon(w *worker) {
	a.reporter.mu.Lock()
	defer a.reporter.mu.Unlock()
	if a.reporter.due = append(a.reporter.due, w); len(a.reporter.due) == 1 {
		time.AfterFunc(untilTick(), a.reportWhenInTouch)
	}
}

func (a *agent) reportWhenInTouch() {
	a.reporter.mu.Lock()
	pause := time.Duration(len(a.reporter.due)/reportsPerTick) * restInterval
	a.reporter.mu.Unlock()
	time.Sleep(pause)
	if a.link.InTouch() {
		a.flushProgress()
	} else {
		time.AfterFunc(untilTick(), a.reportWhenInTouch)
	}
}

func (a *agent) flushProgress() {
	a.reporter.mu.Lock()
	due := a.reporter.due
	a.reporter.due = nil
	a.reporter.mu.Unlock()
	a.flushProgressOf(due...)
}

func (a *agent) flushProgressOf(workers ...*worker) {
	a.reporter.sending.Lock()
	defer a.reporter.sending.Unlock()
	var batch wire.Progress
	for _, w := range workers {
		w.output.mu.Lock()
		if w.output.unsent {
			w.output.unsent = false
			batch.Workers = append(batch.Workers, wire.WorkerProgress{Ref: w.Ref, Report: w.output.progress.Report()})
		}
		w.output.mu.Unlock()
	}
	if len(batch.Workers) > 0 {
		a.link.Send(batch)
	}
}
