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
	storage   fileBytes          // fetched from storage, and bound for it
}

type openFile struct {
	fd   int
	path string
}

type fileBytes struct{ read, written int64 }

// read returns the bytes moved in regular files since the last time. The kernel
// counts those of storage, but none for cached reads, tmpfs and some network
// file systems; there, the position in the file tells.
func (f *openFiles) read(pid int) fileBytes {
	counters, _ := readProc(procPath(pid, "io"))
	next := openFiles{
		positions: map[openFile]int64{},
		written:   number(counters, "wchar:"),
		storage:   fileBytes{number(counters, "read_bytes:"), number(counters, "write_bytes:")},
	}
	var advanced fileBytes
	for _, fd := range numbered(procPath(pid, "fd")) {
		target := descriptorTarget(pid, fd)
		if inode, ok := socketInode(target); ok {
			next.sockets = append(next.sockets, inode)
		} else if isRegular(target) {
			info, _ := readProc(procPath(pid, "fdinfo/"+strconv.Itoa(fd)))
			flags, _ := strconv.ParseInt(value(info, "flags:"), 8, 64)
			file, position := openFile{fd, target}, number(info, "pos:")
			next.positions[file] = position
			before, wasOpen := f.positions[file]
			if flags&unix.O_ACCMODE != unix.O_RDONLY {
				advanced.written += max(0, position-before)
			} else if wasOpen { // to open a file again and again is to poll it
				advanced.read += max(0, position-before)
			}
		}
	}
	// A host that is short of memory fetches an idle process's own code again.
	const pagedIn = 256 << 10
	if fetched := next.storage.read - f.storage.read; fetched > pagedIn {
		advanced.read = max(advanced.read, fetched)
	}
	moved := fileBytes{
		read: advanced.read,
		// Storage counts whole pages, and another process may move a shared position.
		written: max(0, min(max(advanced.written, next.storage.written-f.storage.written), next.written-f.written)),
	}
	*f = next
	return moved
}

// isRegular judges by the path alone, as a stat call could block for good.
func isRegular(target string) bool {
	under := func(folder string) bool { return strings.HasPrefix(target, folder) }
	return under("/dev/shm/") || under("/") && !under("/dev/") && !under("/proc/") && !under("/sys/")
}
