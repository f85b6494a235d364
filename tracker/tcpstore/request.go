package tcpstore

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

type op byte

const (
	opValidate op = iota
	opSet
	opCompareSet
	opGet
	opAdd
	opCheck
	opWait
	opNumKeys
	opDelete
	opAppend
	opMultiGet
	opMultiSet
	opCancelWait
	opPing
	opQueuePush
	opQueuePop
	opQueueLen
	opListKeys
	opBarrier
)

// The limits of PyTorch's own server.
const (
	maxKey   = 8 << 10
	maxValue = 8 << 20
	maxKeys  = 128 << 10
)

const (
	magic = 0x3C85F7CE
	// smallRequest is what a client may send without the store's budget being
	// asked, so that a full store can still be read and emptied.
	smallRequest = 64 << 10
)

type request struct {
	op     op
	keys   []string
	values [][]byte
	number int64
}

// decoder reads requests. After the first error its fields read as zero.
type decoder struct {
	in      *bufio.Reader
	budget  *budget
	size    int64 // of the current request
	charged int64 // how much of that the budget holds
	err     error
}

// next reads one request into r, whose slices it reuses.
func (d *decoder) next(r *request) error {
	d.release()
	clear(r.keys)
	clear(r.values)
	*r = request{op: op(d.fixed(1)), keys: r.keys[:0], values: r.values[:0]}
	if d.err != nil {
		return d.err
	}
	switch r.op {
	case opNumKeys, opCancelWait, opListKeys:
	case opValidate, opPing:
		r.number = int64(d.fixed(4))
	case opGet, opDelete, opQueuePop, opQueueLen:
		d.entry(r, 0)
	case opSet, opAppend, opQueuePush:
		d.entry(r, 1)
	case opCompareSet:
		d.entry(r, 2)
	case opAdd, opBarrier:
		d.entry(r, 0)
		r.number = int64(d.fixed(8))
	case opCheck, opWait, opMultiGet:
		d.entries(r, 0)
	case opMultiSet:
		d.entries(r, 1)
	default:
		d.err = fmt.Errorf("unknown operation %d", r.op)
	}
	return d.err
}

// release gives back to the budget what the current request took.
func (d *decoder) release() {
	if d.charged > 0 {
		d.budget.add(-d.charged)
	}
	d.size, d.charged = 0, 0
}

func (d *decoder) fixed(size int) uint64 {
	if d.err != nil {
		return 0
	}
	var padded [8]byte
	field, err := d.in.Peek(size)
	copy(padded[:], field)
	if d.err = err; err != nil {
		return 0
	}
	_, _ = d.in.Discard(size) // cannot fail after Peek
	return binary.LittleEndian.Uint64(padded[:])
}

func (d *decoder) bounded(what string, limit int) int {
	n := d.fixed(8)
	if n > uint64(limit) {
		d.err = fmt.Errorf("%s is %d, above the limit of %d", what, n, limit)
		return 0
	}
	return int(n)
}

func (d *decoder) entries(r *request, values int) {
	for n := d.bounded("the number of keys", maxKeys); n > 0 && d.err == nil; n-- {
		d.entry(r, values)
	}
}

func (d *decoder) entry(r *request, values int) {
	r.keys = append(r.keys, string(d.blob("the size of a key", maxKey)))
	for range values {
		r.values = append(r.values, d.blob("the size of a value", maxValue))
	}
}

// blob reads a length and that many bytes. Memory grows only as they arrive.
func (d *decoder) blob(what string, limit int) []byte {
	size := d.bounded(what, limit)
	var blob []byte
	for len(blob) < size && d.err == nil {
		have := len(blob)
		more := min(size-have, max(have, smallRequest))
		blob = slices.Grow(blob, more)[:have+more]
		_, d.err = io.ReadFull(d.in, blob[have:])
	}
	if d.size += int64(size) + entryOverhead; d.size > smallRequest && d.err == nil {
		d.budget.add(d.size - d.charged)
		d.charged = d.size
		d.err = d.budget.check()
	}
	return blob
}
