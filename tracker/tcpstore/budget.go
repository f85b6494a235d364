package tcpstore

import (
	"errors"
	"sync/atomic"
)

const (
	memoryLimit = 1 << 30
	// entryOverhead is roughly what a key costs beyond its bytes.
	entryOverhead = 128
)

var errFull = errors.New("the TCPStore is full at 1 GiB; delete keys, or use --framework none to let rank 0 host the store")

// budget counts the bytes of keys, values, waits and large requests in transit.
type budget struct {
	used  atomic.Int64
	limit int64
}

func (b *budget) add(bytes int64) { b.used.Add(bytes) }

func (b *budget) check() error {
	if b.used.Load() > b.limit {
		return errFull
	}
	return nil
}

func cost(key string, value []byte) int64 { return int64(len(key) + len(value) + entryOverhead) }
