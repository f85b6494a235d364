package tcpstore

import (
	"io"
	"net"
	"unsafe"

	"golang.org/x/sys/unix"
)

// direct returns conn with system calls that Go's scheduler is not told of.
// They never block, but a reply wakes its client, which often takes the core.
// The scheduler would see a call that lasts, and wake other threads to stand in.
func direct(conn net.Conn) io.ReadWriter {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			return &directConn{conn, newTransfer(raw.Read, unix.SYS_RECVFROM), newTransfer(raw.Write, unix.SYS_SENDTO)}
		}
	}
	return conn
}

// directConn takes one reader and one writer at a time. It leaves errors, the
// end of the stream and the rest of a long reply to conn.
type directConn struct {
	conn          net.Conn
	receive, send transfer
}

func (d *directConn) Read(p []byte) (int, error) {
	if n := d.receive(p); n > 0 {
		return n, nil
	}
	return d.conn.Read(p)
}

func (d *directConn) Write(p []byte) (int, error) {
	sent := d.send(p)
	if sent == len(p) {
		return sent, nil
	}
	n, err := d.conn.Write(p[sent:])
	return sent + n, err
}

// A transfer waits until it can move bytes, and returns how many: 0 on any failure.
type transfer func(p []byte) int

func newTransfer(whenReady func(func(fd uintptr) bool) error, call uintptr) transfer {
	// Shared, so that a transfer allocates nothing.
	var buffer []byte
	var moved int
	try := func(fd uintptr) bool {
		n, _, errno := unix.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(buffer))), uintptr(len(buffer)), unix.MSG_NOSIGNAL, 0, 0)
		if errno == 0 {
			moved = int(n)
		}
		return errno != unix.EAGAIN
	}
	return func(p []byte) int {
		buffer, moved = p, 0
		_ = whenReady(try)
		buffer = nil
		return moved
	}
}
