package shipping

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"time"

	"ranktop/procs/wire"
)

// Delivery is the way to one host.
type Delivery struct {
	Workdir wire.Workdir
	Ask     func(context.Context, wire.Ship) (wire.Shipped, error)
	// Turns admits a few uploads at a time, so that most hosts with a shared home need none.
	Turns chan struct{}
	// Progress hears how many bytes have arrived, of how many.
	Progress func(sent, total int64)
}

// maxUploads allows for a cache that was found spoilt after the first.
const maxUploads = 2

// Deliver fills a host's working folder, and returns how many bytes had to travel.
func (c *Cargo) Deliver(ctx context.Context, d Delivery) (shipped wire.Shipped, sent int64, err error) {
	fill := wire.Ship{Workdir: d.Workdir, Fill: c.Entries}
	if shipped, err = d.Ask(ctx, fill); err != nil || len(shipped.Missing) == 0 {
		return shipped, 0, err
	}
	select {
	case d.Turns <- struct{}{}:
	default:
		select {
		case d.Turns <- struct{}{}:
		case <-ctx.Done():
			return shipped, 0, ctx.Err()
		}
		shipped, err = d.Ask(ctx, fill)
	}
	defer func() { <-d.Turns }()
	for uploads := 0; err == nil && len(shipped.Missing) > 0; uploads++ {
		missing, size := c.sourcesOf(shipped.Missing)
		if uploads == maxUploads && len(missing) > 0 {
			return shipped, sent, changed(missing[0].path)
		} else if len(missing) == 0 {
			return shipped, sent, fmt.Errorf("it asks for content that was never offered: %q", shipped.Missing[0])
		}
		if err = d.upload(ctx, missing, size); err == nil {
			sent += size
			shipped, err = d.Ask(ctx, fill)
		}
	}
	return shipped, sent, err
}

func changed(path string) error {
	return fmt.Errorf("%s has changed while it was shipped; start again once nothing writes to it", path)
}

func (c *Cargo) sourcesOf(contents []wire.Exact) (sources []source, size int64) {
	wanted := map[wire.Exact]bool{}
	for _, content := range contents {
		wanted[content] = true
	}
	for _, entry := range c.Entries {
		if entry.Mode.IsRegular() && wanted[entry.Content] {
			delete(wanted, entry.Content)
			sources, size = append(sources, c.sources[entry.Path]), size+entry.Size
		}
	}
	return sources, size
}

const (
	batchBytes  = 128 << 10
	batchPieces = 256
	// A stop waits behind the batches in flight. Their number grows up to
	// maxInFlight for as long as each arrives within quickBatch.
	maxInFlight = 24
	quickBatch  = 500 * time.Millisecond
)

type batch struct {
	pieces []wire.Piece
	size   int64
}

func (d Delivery) upload(ctx context.Context, sources []source, total int64) error {
	type receipt struct {
		size int64
		took time.Duration
		err  error
	}
	receipts := make(chan receipt, maxInFlight)
	inFlight, window, arrived := 0, 2, int64(0)
	awaitBelow := func(limit func() int) error {
		for ; inFlight >= limit(); inFlight-- {
			r := <-receipts
			if r.err != nil {
				return r.err
			}
			if window = min(window+1, maxInFlight); r.took > quickBatch {
				window = max(1, window/2)
			}
			arrived += r.size
			d.Progress(arrived, total)
		}
		return nil
	}
	for b, err := range batches(sources) {
		if err != nil {
			return err
		}
		if err := awaitBelow(func() int { return window }); err != nil {
			return err
		}
		inFlight++
		go func() {
			asked := time.Now()
			_, err := d.Ask(ctx, wire.Ship{Workdir: d.Workdir, Pieces: b.pieces})
			receipts <- receipt{b.size, time.Since(asked), err}
		}()
	}
	return awaitBelow(func() int { return 1 })
}

// batches cuts large files up, and puts small ones together.
func batches(sources []source) iter.Seq2[batch, error] {
	return func(yield func(batch, error) bool) {
		var b batch
		for _, s := range sources {
			for offset := int64(0); offset < s.Size; {
				piece, err := s.read(offset, min(s.Size-offset, batchBytes-b.size))
				size := int64(len(piece.Data))
				b.pieces, b.size, offset = append(b.pieces, piece), b.size+size, offset+size
				if err != nil || b.size == batchBytes || len(b.pieces) == batchPieces {
					if !yield(b, err) || err != nil {
						return
					}
					b = batch{}
				}
			}
		}
		if len(b.pieces) > 0 {
			yield(b, nil)
		}
	}
}

func (s source) read(offset, size int64) (wire.Piece, error) {
	piece := wire.Piece{Content: s.Content, Offset: offset, Data: make([]byte, size)}
	file, err := os.Open(s.path)
	if err != nil {
		return piece, err
	}
	defer file.Close()
	if _, err = file.ReadAt(piece.Data, offset); errors.Is(err, io.EOF) {
		err = changed(s.path)
	}
	return piece, err
}
