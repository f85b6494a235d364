package python

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func (p process) readBlocks(addresses []uint64, dst []byte) (int, error) {
	const batch = 256 // below IOV_MAX
	var remote [batch]unix.RemoteIovec
	done := 0
	for done < len(addresses) {
		count := min(batch, len(addresses)-done)
		for i, address := range addresses[done : done+count] {
			remote[i] = unix.RemoteIovec{Base: uintptr(address), Len: blockSize}
		}
		local := []unix.Iovec{{Base: &dst[done*blockSize]}}
		local[0].SetLen(count * blockSize)
		size, err := unix.ProcessVMReadv(int(p), local, remote[:count], 0)
		if errors.Is(err, unix.EFAULT) {
			break
		} else if err != nil {
			return done, os.NewSyscallError("process_vm_readv", err)
		}
		if done += size / blockSize; size < count*blockSize {
			break
		}
	}
	return done, nil
}
