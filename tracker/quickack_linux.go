package tracker

import (
	"io"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// ackAtOnce returns a reader of conn that delays no acknowledgement. Rabit
// writes field by field with Nagle's algorithm on, so each delayed one would
// stall it for 40 ms.
func ackAtOnce(conn net.Conn) io.Reader {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			return quickAcker{tcp, raw}
		}
	}
	return conn
}

type quickAcker struct {
	conn io.Reader
	raw  syscall.RawConn
}

func (q quickAcker) Read(p []byte) (int, error) {
	// The kernel drops the option by itself. A failure costs only time.
	_ = q.raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
	return q.conn.Read(p)
}
