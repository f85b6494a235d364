package inspect

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// waitReader works out what the threads of one process wait for, from their
// system calls' arguments.
type waitReader struct {
	pid         int
	worker      int // the process whose standard input is the worker's
	connections map[uint32]tcpSocket
}

// mostDescriptors bounds how many of a poll's descriptors are looked at.
const mostDescriptors = 64

func (r waitReader) read(tid int) Wait {
	text, err := readProc(taskPath(r.pid, tid, "syscall"))
	if err != nil {
		return Wait{On: objectOfChannel(r.channel(tid)), Timed: true}
	}
	fields := strings.Fields(string(text))
	if len(fields) < 7 { // it runs again, or is in a page fault
		return Wait{}
	}
	var args [6]uint64
	for i := range args {
		args[i], _ = strconv.ParseUint(fields[i+1], 0, 64)
	}
	call := callName(decimal(fields[0]))
	wait := r.decode(call, args)
	wait.Call = call
	if wait.On == Input && call == "write" { // a terminal that nobody drains
		wait.On = Pipe
	}
	if wait.On == Storage && objectOfChannel(r.channel(tid)) == Pipe {
		wait.On = Pipe // a FIFO has a path like any file
	}
	return wait
}

func (r waitReader) decode(call string, args [6]uint64) Wait {
	switch call {
	case "futex":
		return Wait{On: Lock, Timed: args[3] != 0, Left: r.futexLeft(args[1], args[3])}
	case "flock", "fcntl":
		return Wait{On: FileLock, Target: descriptorTarget(r.pid, int(args[0]))}
	case "wait4", "waitid":
		// In another pid namespace, the number is no child's.
		if child := int(int32(args[0])); call == "wait4" && child > 0 && slices.Contains(Children(r.pid), child) {
			return Wait{On: Child, Child: child}
		}
		return Wait{On: Child}
	case "nanosleep":
		return sleep(r.timespec(args[0]))
	case "clock_nanosleep":
		if args[1]&unix.TIMER_ABSTIME != 0 {
			return sleep(r.until(int32(args[0]), args[2]))
		}
		return sleep(r.timespec(args[2]))
	case "pause", "sigsuspend", "sigtimedwait":
		return Wait{On: Sleep}
	case "openat":
		path, _, _ := bytes.Cut(r.memory(args[1], 256), []byte{0})
		return Wait{On: Storage, Target: string(path)}
	case "read", "write", "recv", "send", "accept", "connect", "fsync":
		return r.onDescriptors([]int{int(args[0])}, false)
	case "poll":
		return r.onDescriptors(r.polled(args[0], args[1]), int32(args[2]) >= 0)
	case "ppoll":
		return r.onDescriptors(r.polled(args[0], args[1]), args[2] != 0)
	case "select":
		if args[0] == 0 { // how Python sleeps before 3.11
			return sleep(r.timespec(args[4]))
		}
		return r.onDescriptors(append(r.selected(args[1], args[0]), r.selected(args[2], args[0])...), args[4] != 0)
	case "epoll_wait":
		timeout := time.Duration(int32(args[3])) * time.Millisecond
		wait := r.onDescriptors(r.registered(int(args[0])), timeout >= 0)
		wait.Left = max(0, timeout)
		return wait
	}
	return Wait{Timed: true}
}

// futexLeft reads a timeout, which futex(2) takes as a moment for one operation
// and as a span for the other.
func (r waitReader) futexLeft(operation, timeout uint64) time.Duration {
	const command, waitBitset, realtime = 0x7f, 9, 256
	switch {
	case operation&command != waitBitset:
		return r.timespec(timeout)
	case operation&realtime != 0:
		return r.until(unix.CLOCK_REALTIME, timeout)
	}
	return r.until(unix.CLOCK_MONOTONIC, timeout)
}

func (r waitReader) until(clock int32, address uint64) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now)
	return max(0, r.timespec(address)-time.Duration(now.Nano()))
}

func sleep(left time.Duration) Wait { return Wait{On: Sleep, Timed: true, Left: max(0, left)} }

// callName gives the calls of one family one name.
func callName(number int64) string {
	switch number {
	case unix.SYS_FUTEX:
		return "futex"
	case unix.SYS_FLOCK:
		return "flock"
	case unix.SYS_FCNTL:
		return "fcntl"
	case unix.SYS_WAIT4:
		return "wait4"
	case unix.SYS_WAITID:
		return "waitid"
	case unix.SYS_NANOSLEEP:
		return "nanosleep"
	case unix.SYS_CLOCK_NANOSLEEP:
		return "clock_nanosleep"
	case unix.SYS_RT_SIGSUSPEND:
		return "sigsuspend"
	case unix.SYS_RT_SIGTIMEDWAIT:
		return "sigtimedwait"
	case unix.SYS_OPENAT:
		return "openat"
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64, unix.SYS_PREADV:
		return "read"
	case unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITE64, unix.SYS_PWRITEV:
		return "write"
	case unix.SYS_RECVFROM, unix.SYS_RECVMSG:
		return "recv"
	case unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDFILE:
		return "send"
	case unix.SYS_ACCEPT, unix.SYS_ACCEPT4:
		return "accept"
	case unix.SYS_CONNECT:
		return "connect"
	case unix.SYS_FSYNC, unix.SYS_FDATASYNC:
		return "fsync"
	case unix.SYS_PPOLL:
		return "ppoll"
	case unix.SYS_PSELECT6:
		return "select"
	case unix.SYS_EPOLL_PWAIT:
		return "epoll_wait"
	}
	if runtime.GOARCH == "amd64" { // old calls that newer architectures lack
		switch number {
		case 7:
			return "poll"
		case 23:
			return "select"
		case 34:
			return "pause"
		case 232:
			return "epoll_wait"
		}
	}
	return "system call " + strconv.FormatInt(number, 10)
}

// channel returns the kernel function in which a thread sleeps. It needs less
// permission than the system call does.
func (r waitReader) channel(tid int) string {
	name, _ := readProc(taskPath(r.pid, tid, "wchan"))
	return string(name)
}

func objectOfChannel(name string) Object {
	has := func(part string) bool { return strings.Contains(name, part) }
	switch {
	case has("pipe"), has("fifo"), has("wait_for_partner"):
		return Pipe
	case has("futex"):
		return Lock
	case has("nanosleep"):
		return Sleep
	case has("do_wait"):
		return Child
	case has("accept"):
		return Clients
	}
	return ""
}

// onDescriptors names the most telling of the descriptors that a thread waits on.
func (r waitReader) onDescriptors(fds []int, timed bool) Wait {
	weight := map[Object]int{Pipe: 1, Storage: 2, Input: 3, Clients: 4, Network: 5}
	wait := Wait{Timed: timed}
	if len(fds) == 0 && timed {
		wait.On = Sleep
	}
	for _, fd := range fds[:min(len(fds), mostDescriptors)] {
		on, target := Pipe, descriptorTarget(r.pid, fd)
		inode, _ := socketInode(target)
		socket, isTCP := r.connections[inode]
		switch {
		case isTCP && socket.state == tcpListen:
			on, target = Clients, socket.local.String()
		case isTCP:
			on, target = Network, socket.remote.String()
			wait.Peers = append(wait.Peers, socket.remote)
		case isRegular(target):
			on = Storage
		case target == "/dev/tty" || target != "" && target == descriptorTarget(r.worker, 0):
			on = Input
		case !strings.HasPrefix(target, "pipe:") && inode == 0:
			on = ""
		}
		if weight[on] > weight[wait.On] {
			wait.On, wait.Target = on, target
		}
	}
	return wait
}

// polled reads an array of struct pollfd.
func (r waitReader) polled(address, count uint64) []int {
	var fds []int
	for entries := r.memory(address, 8*min(count, mostDescriptors)); len(entries) >= 8; entries = entries[8:] {
		fds = append(fds, int(int32(binary.NativeEndian.Uint32(entries))))
	}
	return fds
}

// selected reads an fd_set.
func (r waitReader) selected(address, count uint64) []int {
	var fds []int
	set := r.memory(address, (min(count, unix.FD_SETSIZE)+7)/8)
	for fd := range 8 * len(set) {
		if set[fd/8]>>(fd%8)&1 != 0 {
			fds = append(fds, fd)
		}
	}
	return fds
}

// registered lists what an epoll descriptor watches.
func (r waitReader) registered(epoll int) []int {
	var fds []int
	info, _ := readProc(procPath(r.pid, "fdinfo/"+strconv.Itoa(epoll)))
	for line := range bytes.Lines(info) {
		if fd := value(line, "tfd:"); fd != "" {
			fds = append(fds, int(decimal(fd)))
		}
	}
	return fds
}

func (r waitReader) timespec(address uint64) time.Duration {
	data := r.memory(address, 16)
	if len(data) < 16 {
		return 0
	}
	const century = 100 * 365 * 24 * 3600 // more would overflow
	seconds := min(binary.NativeEndian.Uint64(data), century)
	return time.Duration(seconds)*time.Second + time.Duration(binary.NativeEndian.Uint64(data[8:]))
}

// memory returns as much of the range as can be read.
func (r waitReader) memory(address, size uint64) []byte {
	data := make([]byte, size)
	n, _ := addressSpace(r.pid).ReadAt(data, int64(address))
	return data[:n]
}
