package python

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

// process is a process of this machine, by its pid.
type process int

func (p process) path(name string) string { return "/proc/" + strconv.Itoa(int(p)) + "/" + name }

// threadIDs maps the id that each thread has inside the process's pid
// namespace to the one that it has here.
func (p process) threadIDs() map[int]int {
	ids := map[int]int{}
	nested := len(status(int(p)).NSpids) > 1
	tasks, _ := os.ReadDir(p.path("task")) // a process that has ended has none
	for _, task := range tasks {
		id, _ := strconv.Atoi(task.Name())
		if !nested {
			ids[id] = id
		} else if inner := status(id).NSpids; len(inner) > 0 {
			ids[int(inner[len(inner)-1])] = id
		}
	}
	return ids
}

// status returns the status of a process or thread, which is empty once it has ended.
func status(id int) procfs.ProcStatus {
	proc, err := procfs.NewProc(id)
	if err != nil {
		return procfs.ProcStatus{}
	}
	status, _ := proc.NewStatus()
	return status
}

// explain turns the system's errors into those that the package promises.
func (p process) explain(err error) error {
	switch {
	case errors.Is(err, ErrNotPython):
		return err
	case errors.Is(err, os.ErrPermission):
		err = fmt.Errorf("%w: %s", os.ErrPermission, p.access().remedy())
	case errors.Is(err, os.ErrNotExist), errors.Is(err, syscall.ESRCH):
		err = os.ErrProcessDone
	}
	return fmt.Errorf("cannot read the Python stacks of process %d: %w", p, err)
}

// access is what decides whether one process may read another.
type access struct {
	reader, owner int // user ids
	dumpable      bool
	ptraceScope   string // empty without Yama
}

func (p process) access() access {
	a := access{reader: os.Geteuid(), owner: int(status(int(p)).UIDs[1]), dumpable: true}
	// The kernel hands the files of a process that is not dumpable to root.
	if info, err := os.Stat(p.path("mem")); err == nil {
		a.dumpable = int(info.Sys().(*syscall.Stat_t).Uid) == a.owner
	}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	a.ptraceScope = strings.TrimSpace(string(scope))
	return a
}

func (a access) remedy() string {
	switch {
	case a.ptraceScope == "3":
		return "kernel.yama.ptrace_scope is 3, which forbids it to everyone; set it to 1 in /etc/sysctl.d and reboot"
	case a.reader == 0:
		return "root lacks CAP_SYS_PTRACE here, or a security policy forbids it; start a container with --cap-add SYS_PTRACE"
	case a.reader != a.owner:
		return fmt.Sprintf("it belongs to another user (uid %d); run ranktop as that user or as root", a.owner)
	case !a.dumpable:
		return "it is not dumpable (it is setuid, has file capabilities or called prctl); use a plain interpreter, or run ranktop as root"
	case a.ptraceScope == "2":
		return "kernel.yama.ptrace_scope is 2, which allows it only to root; run `sudo sysctl kernel.yama.ptrace_scope=1`"
	case a.ptraceScope == "1":
		return "kernel.yama.ptrace_scope is 1, which allows it only to the process's ancestors; start the job with ranktop, use sudo, or run `sudo sysctl kernel.yama.ptrace_scope=0`"
	}
	return "a seccomp filter or security policy forbids process_vm_readv; start a container with --cap-add SYS_PTRACE"
}
