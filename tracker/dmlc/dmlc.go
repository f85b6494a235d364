// Package dmlc holds what both generations of XGBoost's tracker protocol share:
// the magic number, the encoding, and one request on each connection.
package dmlc

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"ranktop/tracker/roster"
)

// Magic opens every connection, and the tracker echoes it.
const Magic = "\x99\xff\x00\x00"

// Limits on what a client may send, in bytes.
const (
	MaxName = 4 << 10
	MaxText = 16 << 20
)

// Command is what a request asks for.
type Command int

// The commands. None is a request that its client abandoned. Enlist and Admit
// are ranktop's additions to classic Rabit.
const (
	None Command = iota
	Start
	Recover
	Print
	Shutdown
	Error
	Enlist
	Admit
)

// Request is all that a client sends before it needs an answer.
type Request struct {
	roster.Claim
	Command Command
	Text    string // of Print and Error
	Code    int    // of Error
	Port    int    // of Start, from XGBoost 2.1 on
}

// Decoder reads fields. After the first error it returns zero values.
type Decoder struct {
	In  io.Reader
	Err error
}

// Int reads a signed 32-bit integer.
func (d *Decoder) Int() int {
	var field [4]byte
	if d.Err == nil {
		_, d.Err = io.ReadFull(d.In, field[:])
	}
	if d.Err != nil {
		return 0
	}
	return int(int32(binary.LittleEndian.Uint32(field[:])))
}

// Bounded reads an integer that has to lie in 0..limit.
func (d *Decoder) Bounded(what string, limit int) int {
	n := d.Int()
	if n < 0 || n > limit {
		d.Err = fmt.Errorf("%s is %d, outside 0 to %d", what, n, limit)
		return 0
	}
	return n
}

// Bytes reads a length and that many bytes. Memory grows only as they arrive.
func (d *Decoder) Bytes(limit int) []byte {
	var field bytes.Buffer
	if n := d.Bounded("a length", limit); n > 0 {
		_, d.Err = io.CopyN(&field, d.In, int64(n))
	}
	return field.Bytes()
}

// AppendInts appends signed 32-bit integers to message.
func AppendInts(message []byte, values ...int) []byte {
	for _, value := range values {
		message = binary.LittleEndian.AppendUint32(message, uint32(value))
	}
	return message
}

// AppendString appends the length and bytes of text to message.
func AppendString(message []byte, text string) []byte {
	return append(AppendInts(message, len(text)), text...)
}
