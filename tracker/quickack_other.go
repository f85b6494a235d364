//go:build !linux

package tracker

import (
	"io"
	"net"
)

// ackAtOnce does nothing here, so Rabit's handshakes may be slower than on Linux.
func ackAtOnce(conn net.Conn) io.Reader { return conn }
