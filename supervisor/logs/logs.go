// Package logs stores what workers print. Each stream of each worker and
// attempt has a file with exactly its bytes, and one index for the whole run
// says in which order and when the pieces came.
package logs

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"time"

	"ranktop/procs/wire"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
)

// Stream is one of a worker's outputs.
type Stream = wire.Stream

// The streams of a worker.
const (
	Stdout  = wire.Stdout
	Stderr  = wire.Stderr
	Tracker = wire.Tracker
)

// Source is one stream of one worker's attempt.
type Source = wire.Source

// Chunk is a piece of a source's file. It may begin and end within a line.
type Chunk struct {
	Source
	At     time.Time
	Offset int64
	Size   int
}

// Store is the logs of one run.
type Store struct {
	Folder runs.Folder
	Roles  snapshot.Roles
}

// Path is the file of a source. It exists once the source has printed.
func (s Store) Path(source Source) string {
	role, rank := s.Roles.Locate(source.Worker)
	return filepath.Join(s.Folder.Path("logs"), fmt.Sprintf("attempt-%d", source.Attempt),
		fmt.Sprintf("%s-%d.%s", role.Name, rank, source.Stream))
}

func (s Store) indexPath() string { return s.Folder.Path("logs.index") }

// An index record is the time, offset, size, worker, attempt and stream, little-endian.
const recordSize = 32

func appendRecord(b []byte, c Chunk) []byte {
	b = binary.LittleEndian.AppendUint64(b, uint64(c.At.UnixNano()))
	b = binary.LittleEndian.AppendUint64(b, uint64(c.Offset))
	for _, field := range [...]int{c.Size, c.Worker, c.Attempt, int(c.Stream)} {
		b = binary.LittleEndian.AppendUint32(b, uint32(field))
	}
	return b
}

func parseRecord(b []byte) Chunk {
	field := func(i int) int { return int(binary.LittleEndian.Uint32(b[16+4*i:])) }
	return Chunk{
		At:     time.Unix(0, int64(binary.LittleEndian.Uint64(b))),
		Offset: int64(binary.LittleEndian.Uint64(b[8:])),
		Size:   min(field(0), wire.MaxOutput),
		Source: Source{Worker: field(1), Attempt: field(2), Stream: Stream(field(3))},
	}
}
