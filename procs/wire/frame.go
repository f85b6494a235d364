// Package wire is the link between a supervisor and an agent: framed messages
// over any byte stream. The link outlives the stream, so nothing is lost when a
// connection breaks and another takes its place.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
)

// A frame is a kind byte, the payload's size as a little-endian uint32, and the payload.
type frameKind byte

const (
	ackFrame frameKind = iota + 1
	messageFrame
	outputFrame
)

const (
	frameHeaderSize = 5
	maxPayload      = 256 << 20
	// Frames of a flood are reused; small ones are cheaper to allocate than to pin.
	pooledSize    = frameHeaderSize + outputHeaderSize + MaxOutput
	minPooledSize = 16 << 10
)

var framePool = sync.Pool{New: func() any { return new([pooledSize]byte) }}

type frame []byte

// newFrame returns a header, with room to append the payload.
func newFrame(kind frameKind, payloadSize int) frame {
	var f frame
	if size := frameHeaderSize + payloadSize; size >= minPooledSize && size <= pooledSize {
		f = framePool.Get().(*[pooledSize]byte)[:0]
	} else {
		f = make(frame, 0, min(size, pooledSize))
	}
	return binary.LittleEndian.AppendUint32(append(f, byte(kind)), uint32(payloadSize))
}

func (f frame) kind() frameKind { return frameKind(f[0]) }
func (f frame) payload() []byte { return f[frameHeaderSize:] }

func (f frame) release() {
	if cap(f) == pooledSize {
		framePool.Put((*[pooledSize]byte)(f[:pooledSize]))
	}
}

var errMalformed = errors.New("malformed frame")

// readFrame grows the frame as bytes arrive, so a false size allocates nothing.
func readFrame(r io.Reader) (frame, error) {
	var header [frameHeaderSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	kind, size := frameKind(header[0]), int(binary.LittleEndian.Uint32(header[1:]))
	if kind < ackFrame || kind > outputFrame || size > maxPayload {
		return nil, fmt.Errorf("%w: %q", errMalformed, header)
	}
	f := newFrame(kind, size)
	for size > 0 {
		have, more := len(f), min(size, pooledSize-frameHeaderSize)
		f = append(f, make([]byte, more)...)
		if _, err := io.ReadFull(r, f[have:]); err != nil {
			return nil, err
		}
		size -= more
	}
	return f, nil
}

// ack is both heartbeat and credit.
type ack struct {
	Frames   uint64 // messages and outputs received
	Consumed uint64 // bytes of output frames dealt with
}

func (a ack) frame() frame {
	f := newFrame(ackFrame, 16)
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(f, a.Frames), a.Consumed)
}

func parseAck(b []byte) (ack, error) {
	if len(b) != 16 {
		return ack{}, errMalformed
	}
	return ack{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[8:])}, nil
}

// farewell is no frame: it is written for a process that may have died in the
// middle of one, and is recognised as the last bytes of the stream.
const farewell = "\x00ranktop-farewell-7f3a9c\n"

// ErrFarewell means that the other end is gone for good, rather than cut off.
var ErrFarewell = errors.New("the other end has ended")

// SayFarewell ends a stream so that its reader gets ErrFarewell.
func SayFarewell(w io.Writer) {
	_, _ = io.WriteString(w, farewell) // a reader that has left needs no word
}

// endingReader remembers how the stream has ended so far.
type endingReader struct {
	io.Reader
	last []byte
}

func (r *endingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.last = append(r.last, p[max(0, n-len(farewell)):n]...)
	r.last = r.last[:copy(r.last, r.last[max(0, len(r.last)-len(farewell)):])]
	return n, err
}

func (r *endingReader) saidFarewell() bool { return IsFarewell(r.last) }

// IsFarewell reports whether the bytes of a stream end in a farewell.
func IsFarewell(stream []byte) bool { return bytes.HasSuffix(stream, []byte(farewell)) }
