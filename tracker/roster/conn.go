package roster

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"time"
)

// Conn is a client's connection. All reading goes through In.
type Conn struct {
	Socket net.Conn
	In     *bufio.Reader
}

// Greeted lifts the deadline under which a client has to introduce itself.
func (c *Conn) Greeted() {
	_ = c.Socket.SetDeadline(time.Time{}) // fails only when closed, which the next read reports
}

// watch returns a context that ends when the client hangs up. Nothing may read
// from c until stop has returned.
func (c *Conn) watch(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if _, err := c.In.Peek(1); err != nil {
			cancel()
		}
	}()
	return ctx, func() {
		_ = c.Socket.SetReadDeadline(time.Unix(1, 0))
		<-done
		c.Greeted()
		cancel()
	}
}

// UnlessHangUp returns err unless it only says that the connection or the seat
// has ended. A worker's death is news that its agent brings, with the cause.
func UnlessHangUp(err error) error {
	var broken *net.OpError
	if errors.As(err, &broken) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
