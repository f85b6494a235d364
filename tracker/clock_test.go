package tracker_test

import (
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"

	"ranktop/tracker"
)

// onFakeClock runs a test that the tracker's timers would upset on a slow machine.
func onFakeClock(t *testing.T, size int, c tracker.Config, test func(*testing.T, *job)) {
	synctest.Test(t, func(t *testing.T) { test(t, serveOn(t, &pipeListener{conns: make(chan net.Conn)}, size, c)) })
}

// pipeListener hands over connections that need no kernel.
type pipeListener struct {
	conns  chan net.Conn
	dialed int
	closed bool
}

func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *pipeListener) Close() error {
	if !l.closed {
		l.closed = true
		close(l.conns)
	}
	return nil
}

// dial returns a connection that, like a socket, takes a write before the other end reads.
func (l *pipeListener) dial() net.Conn {
	client, near := net.Pipe()
	server, far := net.Pipe()
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			if _, err := io.Copy(ends[0], ends[1]); err == nil {
				ends[0].Close()
			}
		}()
	}
	l.dialed++
	address := &net.TCPAddr{Port: l.dialed}
	l.conns <- addressed{server, address}
	return addressed{client, address}
}

// addressed has the client's address at both ends, and fails as a socket does.
type addressed struct {
	net.Conn
	address net.Addr
}

func (a addressed) LocalAddr() net.Addr  { return a.address }
func (a addressed) RemoteAddr() net.Addr { return a.address }

func (a addressed) Read(p []byte) (int, error)  { return likeASocket(a.Conn.Read(p)) }
func (a addressed) Write(p []byte) (int, error) { return likeASocket(a.Conn.Write(p)) }

func likeASocket(n int, err error) (int, error) {
	if errors.Is(err, io.ErrClosedPipe) {
		err = &net.OpError{Op: "use", Err: net.ErrClosed}
	}
	return n, err
}
