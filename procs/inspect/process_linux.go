package inspect

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Find returns the process that has this pid now, unless it has exited.
func Find(pid int) (Process, bool) {
	s, ok := readStat(procPath(pid, "stat"))
	if !ok || s.exited() {
		return Process{}, false
	}
	return Process{PID: pid, Start: s.start}, true
}

// Signal sends sig to this process and never to a later one with its pid. It
// returns os.ErrProcessDone if the process has exited.
func (p Process) Signal(sig syscall.Signal) error {
	// The descriptor comes first: if the start time matches afterwards, it is
	// a descriptor of the right process.
	fd, err := unix.PidfdOpen(p.PID, 0)
	if err == nil {
		defer unix.Close(fd)
	}
	if !p.Alive() {
		return os.ErrProcessDone
	}
	if err == nil {
		err = unix.PidfdSendSignal(fd, sig, nil, 0)
	} else { // Linux before 5.3, a sandbox, or no descriptor to spare
		err = unix.Kill(p.PID, sig)
	}
	if errors.Is(err, unix.ESRCH) {
		return os.ErrProcessDone
	}
	return err
}

var kernelListsChildren = sync.OnceValue(func() bool {
	return unix.Access(taskPath(os.Getpid(), os.Getpid(), "children"), unix.F_OK) == nil
})

// Children returns the children of all threads of a process, zombies included.
// The kernel may skip one while others exit, so whoever must find all asks
// until none is left.
func Children(pid int) []int {
	if !kernelListsChildren() {
		return childrenByScan(pid)
	}
	var children []int
	for _, tid := range numbered(procPath(pid, "task")) {
		text, _ := readProc(taskPath(pid, tid, "children"))
		for word := range bytes.FieldsSeq(text) {
			children = append(children, int(decimal(word)))
		}
	}
	return children
}

func childrenByScan(parent int) []int {
	var children []int
	for _, pid := range numbered("/proc") {
		if s, ok := readStat(procPath(pid, "stat")); ok && s.parent == parent {
			children = append(children, pid)
		}
	}
	return children
}

// All returns this user's processes.
func All() []Process {
	var all []Process
	user := uint32(os.Geteuid())
	for _, pid := range numbered("/proc") {
		var folder unix.Stat_t
		if unix.Stat(procPath(pid, ""), &folder) != nil || folder.Uid != user {
			continue
		}
		if p, ok := Find(pid); ok {
			all = append(all, p)
		}
	}
	return all
}

// Getenv returns a variable of the environment that a process started with.
func Getenv(pid int, key string) string {
	environment, _ := readProc(procPath(pid, "environ"))
	return lookup(environment, key)
}

func lookup(environment []byte, key string) string {
	prefix := []byte(key + "=")
	for entry := range bytes.SplitSeq(environment, []byte{0}) {
		if text, ok := bytes.CutPrefix(entry, prefix); ok {
			return string(text)
		}
	}
	return ""
}

// Command returns the short name of a process, such as "python3".
func Command(pid int) string {
	s, _ := readStat(procPath(pid, "stat"))
	return s.name
}
