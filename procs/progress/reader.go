package progress

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	// maxLineBytes is how much of a line is read; the rest is only stored.
	maxLineBytes = 2 << 10
	// lastLineBytes is more than any table shows.
	lastLineBytes = 400
	// Past bytesPerSecond, only marked lines and the end of each piece are read.
	bytesPerSecond = 64 << 10
	floodTailBytes = 256
	maxBars        = 16
	maxPoints      = 256
)

// Point is a step, with the metrics that were printed at it.
type Point struct {
	At      time.Time
	Step    int64
	Metrics map[string]float64 `json:",omitempty"`
}

// Report is the latest that a worker has said.
type Report struct {
	Step, Total, Rows *int64             `json:",omitempty"`
	Metrics           map[string]float64 `json:",omitempty"`
	Diverged          []string           `json:",omitempty"` // metrics that are NaN or infinite
	LastLine          string             `json:",omitempty"`
	Bytes             int64
	// Points are those since the last report.
	Points []Point `json:",omitempty"`
}

// Reader follows the streams of one worker. The zero value is ready.
type Reader struct {
	unfinished    [3][]byte // by stream
	report        Report
	metrics       map[string]float64
	source        source
	sightings     [marked + 1]int
	bars          map[int64]int64 // the last count of each, by its total
	heading       string          // of the last line that was not blank
	fraction      *count          // the first that was seen
	fractionMoves bool
	budget        int
	refilled      time.Time
}

// Feed reads the next piece of a stream, numbered from 0 to 2.
func (r *Reader) Feed(stream int, now time.Time, data []byte) {
	r.report.Bytes += int64(len(data))
	if now.Sub(r.refilled) >= time.Second {
		r.budget, r.refilled = bytesPerSecond, now
	}
	unfinished := &r.unfinished[stream]
	for len(data) > 0 {
		if r.budget <= 0 && len(*unfinished) == 0 {
			data = skipFlood(data)
		}
		end := bytes.IndexByte(data, '\n')
		if end < 0 {
			end = len(data)
		}
		if cr := bytes.IndexByte(data[:min(end, maxLineBytes)], '\r'); cr >= 0 {
			end = cr
		}
		*unfinished = append(*unfinished, data[:min(end, maxLineBytes-len(*unfinished))]...)
		r.budget -= end + 1
		if end == len(data) {
			break
		}
		r.read(now, string(*unfinished))
		*unfinished, data = (*unfinished)[:0], data[end+1:]
	}
	// tqdm ends a line only when it draws the next. Any other line may be cut within a number.
	if text := string(*unfinished); strings.HasSuffix(strings.TrimRight(text, " "), "]") {
		r.read(now, text)
	} else {
		r.noteLastLine(text)
	}
}

// skipFlood goes to the start of the next line that is worth reading.
func skipFlood(data []byte) []byte {
	target := len(data) - floodTailBytes
	if at := bytes.Index(data, []byte(Marker)); at >= 0 {
		target = min(target, at)
	}
	if target <= 0 {
		return data
	}
	return data[bytes.LastIndexAny(data[:target], "\r\n")+1:]
}

func (r *Reader) noteLastLine(text string) {
	if strings.TrimSpace(text) != "" {
		r.report.LastLine = strings.ToValidUTF8(text[:min(len(text), lastLineBytes)], "")
	}
}

func (r *Reader) read(now time.Time, text string) {
	r.noteLastLine(text)
	if strings.TrimSpace(text) == "" {
		return
	}
	l := parseLine(text, r.heading)
	r.heading = l.heading
	if l.fraction != nil {
		r.weighFraction(&l)
	}
	if l.rows != nil {
		r.report.Rows = l.rows
	}
	// One sighting may be "resuming from step 500", which must not outrank a live bar.
	counts := l.source != noStep && (l.source >= r.source || r.sightings[r.source] < 2 && r.source != marked)
	if l.source == bar && l.total > 0 {
		// An outer bar is drawn again when an inner one closes, which is no step.
		if step, known := r.bars[l.total]; known && step == l.step {
			counts = false
		} else if r.bars == nil || len(r.bars) >= maxBars {
			r.bars = map[int64]int64{}
		}
		r.bars[l.total] = l.step
	}
	if counts {
		if l.source != r.source {
			r.source = l.source
			if l.source != marked {
				r.report.Total = nil
			}
		}
		r.sightings[l.source]++
		if r.report.Step == nil || *r.report.Step != l.step {
			r.report.Step = &l.step
			r.addPoint(now)
		}
	}
	if l.total > 0 && (counts || l.source == noStep) {
		r.report.Total = &l.total
	}
	for _, m := range l.metrics {
		r.record(now, m)
	}
}

// weighFraction takes a fraction for the step unless it is always the same, as
// where an epoch prints only once. The epochs then show that the job moves.
func (r *Reader) weighFraction(l *line) {
	first := r.fraction == nil
	if first {
		r.fraction = l.fraction
	}
	if r.fractionMoves = r.fractionMoves || *l.fraction != *r.fraction; first || r.fractionMoves {
		l.offer(fraction, l.fraction.step, l.fraction.total)
	}
}

func (r *Reader) addPoint(now time.Time) {
	points := r.report.Points
	if len(points) == maxPoints { // thin out, so that a long wait for a report loses no stretch
		for i := range maxPoints / 2 {
			points[i] = points[2*i+1]
		}
		points = points[:maxPoints/2]
	}
	points = append(points, Point{At: now, Step: *r.report.Step})
	r.report.Points = points
}

func (r *Reader) record(now time.Time, m metric) {
	// A best value so far usually starts as infinity.
	if _, known := r.metrics[m.name]; !known && (len(r.metrics) == maxMetrics || math.IsInf(m.value, 0)) {
		return
	}
	if r.metrics == nil {
		r.metrics = map[string]float64{}
	}
	r.metrics[m.name] = m.value
	if r.report.Step == nil || !finite(m.value) {
		return
	}
	if len(r.report.Points) == 0 {
		r.addPoint(now)
	}
	point := &r.report.Points[len(r.report.Points)-1]
	if point.Metrics == nil {
		point.Metrics = map[string]float64{}
	}
	point.Metrics[m.name] = m.value
}

// Report returns the state, and the points that no earlier call has returned.
func (r *Reader) Report() Report {
	report := r.report
	r.report.Points = nil
	report.Metrics = maps.Clone(r.metrics)
	for name, value := range r.metrics {
		if !finite(value) {
			delete(report.Metrics, name)
			report.Diverged = append(report.Diverged, name)
		}
	}
	slices.Sort(report.Diverged)
	return report
}
