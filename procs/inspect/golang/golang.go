// Package golang reads from its memory where a worker on ranktop's Go library
// is, without stopping it. The binary may be stripped.
//
// The layouts are those of Go 1.26 on amd64 and arm64. Tables, goroutines and
// stacks are checked, so that another layout gives no stack rather than a wrong one.
package golang

import (
	"debug/buildinfo"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
)

// libraryModule is the module of tracker/group and procs/iterate.
const libraryModule = "ranktop"

// Program is the Go program in one process. It holds nothing that needs
// closing, and is for one goroutine at a time.
type Program struct {
	memory     memory
	mainModule string
	standard   string // the folder of Go's own library; known from the runtime's frames
	tables     moduleData
	quantum    uint64
	list       uint64             // the address of runtime.allgs, once found
	calls      map[uint64][]Frame // by return address
}

// Open returns nil for any other program, and for one that cannot be read.
// Other Go programs are helpers, such as a metrics uploader, and hold no line of the user's.
func Open(pid int, addressSpace io.ReaderAt) *Program {
	proc := "/proc/" + strconv.Itoa(pid)
	exe, err := os.Open(proc + "/exe")
	if err != nil {
		return nil
	}
	defer exe.Close()
	file, err := elf.NewFile(exe)
	if err != nil {
		return nil
	}
	section := file.Section(".go.module")
	if section == nil {
		return nil
	}
	build, err := buildinfo.Read(exe)
	if err != nil || !slices.ContainsFunc(append(build.Deps, &build.Main), func(m *debug.Module) bool { return m.Path == libraryModule }) {
		return nil
	}
	p := &Program{memory: memory{addressSpace}, mainModule: build.Main.Path, calls: map[uint64][]Frame{}}
	if !p.readTables(section.Addr + entry(proc) - file.Entry) {
		return nil
	}
	return p
}

// entry returns where the program was entered, which shows how far a position-independent one has been moved.
func entry(proc string) uint64 {
	const atEntry = 9
	vector, _ := os.ReadFile(proc + "/auxv")
	for ; len(vector) >= 16; vector = vector[16:] {
		if binary.LittleEndian.Uint64(vector) == atEntry {
			return binary.LittleEndian.Uint64(vector[8:])
		}
	}
	return 0
}

// memory is another process's address space. What is not mapped reads as zeros.
type memory struct{ io.ReaderAt }

func (m memory) bytes(address uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = m.ReadAt(data, int64(address))
	return data
}

func read[T any](m memory, address uint64) (value T) {
	_, _ = binary.Decode(m.bytes(address, binary.Size(value)), binary.LittleEndian, &value)
	return value
}

// slice is the header of a Go slice.
type slice struct{ Data, Len, Cap uint64 }
