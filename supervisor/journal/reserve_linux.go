package journal

import (
	"os"

	"golang.org/x/sys/unix"
)

// reserve allocates disk space without changing the file's size, where the file system can.
func reserve(file *os.File, size int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size)
}
