package family

import (
	"math"
	"runtime"
	"slices"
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

func childless() bool {
	return unix.Waitid(unix.P_ALL, 0, &unix.Siginfo{}, unix.WEXITED|unix.WNOWAIT|unix.WALL|unix.WNOHANG, nil) == unix.ECHILD
}

// ownDescriptors lie below this number, the Go runtime's among them.
const ownDescriptors = 64

// WithOnly calls start on a thread that has just these descriptors and the lowest few.
//
// Each child inherits a copy of every open descriptor and closes it at exec,
// which makes starting thousands of workers quadratic. start must use no other
// descriptor, and what it opens or closes stays its own.
func (f *Family) WithOnly(fds []uintptr, start func()) {
	fds = slices.Sorted(slices.Values(fds))
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good, so that the thread and its table end with this goroutine
		if unix.Gettid() == unix.Getpid() {
			defer runtime.UnlockOSThread() // the main thread never ends, and /proc/self/fd is its table
			start()
			return
		}
		// A fork waits until all copies of a pipe are closed, so none may be under way.
		f.births.Lock()
		keepOnly(fds)
		f.births.Unlock()
		start()
	}()
	<-done
}

// keepOnly gives this thread a table of its own. Before Linux 5.9 that fails, which only costs time.
func keepOnly(sorted []uintptr) {
	next := uint(ownDescriptors)
	for _, fd := range append(sorted, math.MaxUint32) {
		if uint(fd) > next && unix.CloseRange(next, uint(fd)-1, unix.CLOSE_RANGE_UNSHARE) != nil {
			return
		}
		next = max(next, uint(fd)+1)
	}
}

func collect(pid int) (status syscall.WaitStatus) {
	_, _ = syscall.Wait4(pid, &status, syscall.WNOHANG|syscall.WALL, nil) // os/exec may have been quicker
	return status
}
