package inspect

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// openFiles is a process's descriptors and how far it has got in them.
type openFiles struct {
	sockets   []uint32           // inodes
	positions map[openFile]int64 // in regular files
	written   int64              // by write calls of any kind
	dirtied   int64              // bytes bound for storage
}

type openFile struct {
	fd   int
	path string
}

// read reports whether the process has written to a regular file since the
// last time. The kernel counts bytes bound for storage, but none for tmpfs and
// some network file systems; there, the position in the file tells.
func (f *openFiles) read(pid int) (wrote bool) {
	counters, _ := readProc(procPath(pid, "io"))
	next := openFiles{
		positions: map[openFile]int64{},
		written:   number(counters, "wchar:"),
		dirtied:   number(counters, "write_bytes:"),
	}
	wrote = next.dirtied > f.dirtied
	for _, fd := range numbered(procPath(pid, "fd")) {
		target := descriptorTarget(pid, fd)
		if inode, ok := socketInode(target); ok {
			next.sockets = append(next.sockets, inode)
		} else if isRegular(target) {
			info, _ := readProc(procPath(pid, "fdinfo/"+strconv.Itoa(fd)))
			flags, _ := strconv.ParseInt(value(info, "flags:"), 8, 64)
			file, position := openFile{fd, target}, number(info, "pos:")
			next.positions[file] = position
			// Another process may have moved a position that it shares with this one.
			if flags&unix.O_ACCMODE != unix.O_RDONLY && position != f.positions[file] && next.written > f.written {
				wrote = true
			}
		}
	}
	*f = next
	return wrote
}

// isRegular judges by the path alone, as a stat call could block for good.
func isRegular(target string) bool {
	under := func(folder string) bool { return strings.HasPrefix(target, folder) }
	return under("/dev/shm/") || under("/") && !under("/dev/") && !under("/proc/") && !under("/sys/")
}
