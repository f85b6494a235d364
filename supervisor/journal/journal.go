// Package journal stores a run's history as lines of JSON: a first line with the
// format's version, then snapshot updates. It stores outcomes, not the inputs
// of the policy, so a later policy cannot change what a stored run says.
package journal

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"ranktop/supervisor/snapshot"
)

// Version is the format that this program writes, for the whole run folder.
const Version = 1

// reserveBytes is kept allocated past the end of the file, so that the run's
// ending can still be written when logs have filled the disk.
const reserveBytes = 256 << 10

type record struct {
	Version int `json:"version,omitempty"`
	snapshot.Update
}

// Writer appends to a journal.
type Writer struct {
	file     *os.File
	size     int64
	reserved int64
	stored   *snapshot.Run
	opened   time.Time
	readings time.Time // when steps and load were last stored
}

// Append opens a journal to write to. stored is what it holds already, or nil.
func Append(path string, stored *snapshot.Run, now time.Time) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	w := &Writer{file: file, size: size, stored: &snapshot.Run{}, opened: now, readings: now}
	if stored != nil {
		own := stored.With(snapshot.Update{}) // the caller goes on appending to its events
		w.stored.Workers, w.stored.Events = own.Workers, own.Events
	}
	if size > 0 {
		// The last line may be cut; a blank line after a whole one is harmless.
		_ = w.write([]byte{'\n'}) // on failure the next write reports the cause
	}
	return w, nil
}

// Record stores what has changed. After an error the next call tries the same changes again.
func (w *Writer) Record(now time.Time, run *snapshot.Run) error {
	// Readings are stored ever more rarely, so that a week's journal stays small.
	withReadings := run.State.Over() || now.Sub(w.readings) > max(2*time.Second, now.Sub(w.opened)/20)
	diff := snapshot.Milestones
	if withReadings {
		diff = snapshot.Diff
	}
	next := record{Update: diff(w.stored, run)}
	if next.Empty() {
		return nil
	}
	if w.size == 0 {
		next.Version = Version
	}
	line, err := json.Marshal(next)
	if err != nil {
		return err
	}
	if err := w.write(append(line, '\n')); err != nil {
		return err
	}
	w.stored.Apply(next.Update)
	if withReadings {
		w.readings = now
	}
	return nil
}

// write overwrites whatever a failed write has left, so lines stay whole.
func (w *Writer) write(line []byte) error {
	if end := w.size + int64(len(line)); end+reserveBytes/2 > w.reserved {
		w.reserved = end + reserveBytes
		reserve(w.file, w.reserved)
	}
	if _, err := w.file.WriteAt(line, w.size); err != nil {
		return err
	}
	w.size += int64(len(line))
	return nil
}

// Amend stores a later word on an ended run.
func Amend(path string, run *snapshot.Run) error {
	now := time.Now()
	w, err := Append(path, &snapshot.Run{Events: run.Events}, now)
	if err != nil {
		return err
	}
	return errors.Join(w.Record(now, run), w.Close())
}

// Close gives the reserve back.
func (w *Writer) Close() error {
	return errors.Join(w.file.Truncate(w.size), w.file.Close())
}

// Read replays a journal. Lines that are cut or damaged are passed over.
func Read(path string) (*snapshot.Run, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return replay(file)
}

func replay(r io.Reader) (*snapshot.Run, error) {
	run := &snapshot.Run{}
	lines := bufio.NewReaderSize(r, 64<<10)
	for {
		line, err := lines.ReadBytes('\n')
		var next record
		damaged := json.Unmarshal(line, &next) != nil
		if next.Version > Version {
			return nil, fmt.Errorf("it is stored in format %d, and this ranktop reads up to %d; upgrade ranktop", next.Version, Version)
		}
		if !damaged {
			run.Apply(next.Update)
		}
		if errors.Is(err, io.EOF) {
			return run, nil
		} else if err != nil {
			return nil, err
		}
	}
}
