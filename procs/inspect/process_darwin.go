package inspect

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func living(info *unix.KinfoProc) (Process, bool) {
	const zombie = 5 // SZOMB of sys/proc.h
	if info.Proc.P_stat == zombie {
		return Process{}, false
	}
	return Process{PID: int(info.Proc.P_pid), Start: uint64(info.Proc.P_starttime.Nano())}, true
}

// Find returns the process that has this pid now, unless it has exited.
func Find(pid int) (Process, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || pid <= 0 {
		return Process{}, false
	}
	return living(info)
}

// Signal sends sig after checking the start time. It returns os.ErrProcessDone
// if the process has exited.
func (p Process) Signal(sig syscall.Signal) error {
	if !p.Alive() {
		return os.ErrProcessDone
	}
	return unix.Kill(p.PID, sig)
}

// Children returns the children of a process, zombies included.
func Children(pid int) []int {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	var children []int
	for i := range all {
		if int(all[i].Eproc.Ppid) == pid {
			children = append(children, int(all[i].Proc.P_pid))
		}
	}
	return children
}

// All returns this user's processes.
func All() []Process {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	var all []Process
	for i := range infos {
		if p, ok := living(&infos[i]); ok {
			all = append(all, p)
		}
	}
	return all
}

// Command returns the short name of a process, such as "python3".
func Command(pid int) string {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return ""
	}
	return unix.ByteSliceToString(info.Proc.P_comm[:])
}
