package tcpstore

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// client is one connection. Its own goroutine reads requests and writes their
// replies; the end of a wait comes from another client's goroutine.
type client struct {
	socket net.Conn
	in     io.Reader

	// Guarded by Server.mu.
	wait *wait
	rank int
	pid  int

	woken    atomic.Bool // a wait has ended, and the client has not been told
	flushers sync.WaitGroup

	writing sync.Mutex
	out     *bufio.Writer // keeps its first error, which Flush then returns
}

func (r *reply) number(n int64) { r.head = binary.LittleEndian.AppendUint64(r.head, uint64(n)) }

// Read sends the replies so far before it waits for more requests.
func (c *client) Read(p []byte) (int, error) {
	// A client that has gone may have left requests behind, which still count.
	c.flush()
	return c.in.Read(p)
}

// wake answers the pending wait without blocking, even if the client has stopped reading.
func (c *client) wake() {
	c.woken.Store(true)
	c.flushers.Go(c.flush)
}

func (c *client) flush() {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.writeWoken()
	_ = c.out.Flush() // a broken connection also ends the reading
}

// send buffers a reply and empties r for the next.
func (c *client) send(r *reply) {
	c.writing.Lock()
	defer c.writing.Unlock()
	// A wait that ended just before its cancellation has to be answered first.
	c.writeWoken()
	_, _ = c.out.Write(r.head)
	for _, blob := range r.blobs {
		_, _ = c.out.Write(binary.LittleEndian.AppendUint64(c.out.AvailableBuffer(), uint64(len(blob))))
		_, _ = c.out.Write(blob)
	}
	clear(r.blobs)
	r.head, r.blobs = r.head[:0], r.blobs[:0]
}

func (c *client) writeWoken() {
	if c.woken.Swap(false) {
		_ = c.out.WriteByte(ready)
	}
}
