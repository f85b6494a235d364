package inspect

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// The files of /proc are read here with bare system calls. An agent reads
// hundreds a second, and os.File would triple the calls for each.

func procPath(pid int, name string) string {
	return "/proc/" + strconv.Itoa(pid) + "/" + name
}

func taskPath(pid, tid int, name string) string {
	return procPath(pid, "task/"+strconv.Itoa(tid)+"/"+name)
}

func readProc(path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	data := make([]byte, 0, 512)
	for {
		n, err := unix.Read(fd, data[len(data):cap(data)])
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return nil, err
		case n == 0:
			return data, nil
		}
		if data = data[:len(data)+n]; len(data) == cap(data) {
			data = slices.Grow(data, 3*len(data))
		}
	}
}

// numbered lists the entries of a folder whose names are numbers.
func numbered(path string) []int {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	var (
		buffer  [4096]byte
		numbers []int
	)
	for {
		n, err := unix.ReadDirent(fd, buffer[:])
		if err != nil || n == 0 {
			return numbers
		}
		_, _, names := unix.ParseDirent(buffer[:n], -1, nil)
		for _, name := range names {
			if number, err := strconv.Atoi(name); err == nil {
				numbers = append(numbers, number)
			}
		}
	}
}

// value returns the first word after key, where key starts a line of text.
func value(text []byte, key string) string {
	for line := range bytes.Lines(text) {
		if rest, ok := bytes.CutPrefix(line, []byte(key)); ok {
			for word := range bytes.FieldsSeq(rest) {
				return string(word)
			}
		}
	}
	return ""
}

func number(text []byte, key string) int64 { return decimal(value(text, key)) }

func decimal[T string | []byte](word T) int64 {
	n, _ := strconv.ParseInt(string(word), 10, 64)
	return n
}

// stat is what proc_pid_stat(5) says of a process or thread.
type stat struct {
	name    string
	state   byte
	parent  int
	forked  bool          // it has not called exec since its fork
	reaped  time.Duration // CPU time of the children that it has waited for
	threads int
	start   uint64
}

func readStat(path string) (stat, bool) {
	text, _ := readProc(path)
	return parseStat(text)
}

func parseStat(text []byte) (stat, bool) {
	const (
		forkNoExec = 0x40
		tick       = 10 * time.Millisecond // USER_HZ is 100 wherever Go runs
	)
	// The name may hold spaces and brackets of its own.
	from, to := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if from < 0 || to < from {
		return stat{}, false
	}
	fields := bytes.Fields(text[to+1:])
	if len(fields) < 20 {
		return stat{}, false
	}
	field := func(n int) int64 { return decimal(fields[n-3]) } // numbered as in the manual
	return stat{
		name:    string(text[from+1 : to]),
		state:   fields[0][0],
		parent:  int(field(4)),
		forked:  field(9)&forkNoExec != 0,
		reaped:  time.Duration(field(16)+field(17)) * tick,
		threads: int(field(20)),
		start:   uint64(field(22)),
	}, true
}

// exited is false for a process whose first thread alone has ended, though
// that too shows as a zombie.
func (s stat) exited() bool {
	return s.state == 'X' || s.state == 'Z' && s.threads <= 1
}

// cpuTime reads the clock that clock_getcpuclockid(3) names for a process.
func cpuTime(pid int) (time.Duration, bool) {
	const schedulerClock = 2
	var now unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &now)
	return time.Duration(now.Nano()), err == nil
}

// descriptorTarget returns a path, or a name such as "socket:[4711]". It
// touches no file system, so a dead NFS server cannot block it.
func descriptorTarget(pid, fd int) string {
	target, _ := os.Readlink(procPath(pid, "fd/"+strconv.Itoa(fd)))
	return target
}
