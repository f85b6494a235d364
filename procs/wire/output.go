package wire

import (
	"encoding/binary"
	"time"
)

// Stream is one of a worker's outputs.
type Stream uint8

// The streams of a worker.
const (
	Stdout Stream = iota
	Stderr
	Tracker // what it asked the tracker to print
)

func (s Stream) String() string {
	return [...]string{"stdout", "stderr", "tracker"}[min(s, Tracker)]
}

// Source is one stream of one worker's attempt.
type Source struct {
	Worker  int
	Attempt int
	Stream  Stream
}

// MaxOutput is the most bytes that one Output holds.
const MaxOutput = 64 << 10

// Output is a piece of what a worker printed. An empty one says that the stream has ended within a line.
type Output struct {
	Source
	At   time.Time // by the host's clock
	Data []byte
}

const outputHeaderSize = 17

func (o Output) appendTo(b []byte) []byte {
	b = binary.LittleEndian.AppendUint32(b, uint32(o.Worker))
	b = binary.LittleEndian.AppendUint32(b, uint32(o.Attempt))
	b = binary.LittleEndian.AppendUint64(b, uint64(o.At.UnixNano()))
	return append(append(b, byte(o.Stream)), o.Data...)
}

func parseOutput(b []byte) (Output, error) {
	if len(b) < outputHeaderSize || len(b) > outputHeaderSize+MaxOutput || Stream(b[16]) > Tracker {
		return Output{}, errMalformed
	}
	return Output{
		Source: Source{
			Worker:  int(binary.LittleEndian.Uint32(b)),
			Attempt: int(binary.LittleEndian.Uint32(b[4:])),
			Stream:  Stream(b[16]),
		},
		At:   time.Unix(0, int64(binary.LittleEndian.Uint64(b[8:]))),
		Data: b[outputHeaderSize:],
	}, nil
}
