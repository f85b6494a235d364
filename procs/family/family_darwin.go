package family

import (
	"syscall"
	"time"
)

// macOS has no subreapers, so what a child leaves behind is found by its process group.
func becomeSubreaper() {}

// childless cannot tell without reaping.
func childless() bool { return false }

const groupGrace = 2 * time.Second

// lastStatus carries the status from nextZombie, which has to reap, to collect.
var lastStatus syscall.WaitStatus

func nextZombie() (int, error) { return syscall.Wait4(-1, &lastStatus, 0, nil) }

func collect(pid int) syscall.WaitStatus {
	giveUp := time.Now().Add(groupGrace)
	for err := syscall.Kill(-pid, syscall.SIGTERM); err == nil; err = syscall.Kill(-pid, 0) {
		if time.Now().After(giveUp) {
			_ = syscall.Kill(-pid, syscall.SIGKILL)
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return lastStatus
}

// WithOnly only calls start.
func (*Family) WithOnly(_ []uintptr, start func()) { start() }
