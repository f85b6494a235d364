//go:build !linux

package tcpstore

import (
	"io"
	"net"
)

// direct changes nothing here, where system calls go through the C library.
func direct(conn net.Conn) io.ReadWriter { return conn }
