package supervisor

import (
	"os"

	"golang.org/x/sys/unix"
)

// widen lets a flood of output cross a pipe with fewer switches between its two ends.
func widen(pipe *os.File) { _, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, 1<<20) }
