package inspect

import (
	"io"

	"golang.org/x/sys/unix"
)

// addressSpace is the memory of the process with this pid.
type addressSpace int

// ReadAt stops at the first byte that cannot be read.
func (pid addressSpace) ReadAt(data []byte, address int64) (int, error) {
	var n int
	if address != 0 && len(data) > 0 {
		local := []unix.Iovec{{Base: &data[0]}}
		local[0].SetLen(len(data))
		n, _ = unix.ProcessVMReadv(int(pid), local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
	}
	if n < len(data) {
		return max(0, n), io.EOF
	}
	return n, nil
}
