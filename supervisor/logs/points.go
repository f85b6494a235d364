package logs

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

// Point is a worker's step and metrics at one moment, for plots.
type Point struct {
	Worker  int                `json:"worker"`
	Attempt int                `json:"attempt"`
	At      time.Time          `json:"at"`
	Step    int64              `json:"step"`
	Metrics map[string]float64 `json:"metrics,omitempty"`
}

// PointsPath is the file that has one Point a line, as JSON.
func (s Store) PointsPath() string { return s.Folder.Path("metrics.jsonl") }

// AppendPoints stores points.
func (s Store) AppendPoints(points []Point) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, point := range points {
		if err := encoder.Encode(point); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(s.PointsPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(lines.Bytes())
	return errors.Join(err, file.Close())
}

// ReadPoints calls visit for each point from a byte offset on, until it returns
// false, and returns the offset to go on from. Damaged lines are passed over.
func (s Store) ReadPoints(offset int64, visit func(Point) bool) (int64, error) {
	file, err := os.Open(s.PointsPath())
	if errors.Is(err, fs.ErrNotExist) {
		return offset, nil
	} else if err != nil {
		return offset, err
	}
	defer file.Close()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return offset, err
	}
	lines := bufio.NewReaderSize(file, 64<<10)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return offset, nil
		} else if err != nil {
			return offset, err
		}
		offset += int64(len(line))
		var point Point
		if json.Unmarshal(line, &point) == nil && !visit(point) {
			return offset, nil
		}
	}
}
