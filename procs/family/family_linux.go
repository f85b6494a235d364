package family

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func becomeSubreaper() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // cannot fail since Linux 3.4
}

// nextZombie waits for a child to exit, and leaves it unreaped.
func nextZombie() (int, error) {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOWAIT|unix.WALL, nil)
	// unix.Siginfo hides the union that follows its three integers.
	type childInfo struct {
		_   [3]int32
		_   [0]uintptr
		pid int32
	}
	return int((*childInfo)(unsafe.Pointer(&info)).pid), err
}

func collect(pid int) (status syscall.WaitStatus) {
	_, _ = syscall.Wait4(pid, &status, syscall.WNOHANG|syscall.WALL, nil) // os/exec may have been quicker
	return status
}
