package python

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"
)

// locate finds the interpreter in a process's executable or in its libpython.
func locate(p process) (runtimeState, error) {
	maps, err := os.Open(p.path("maps"))
	if err != nil {
		return runtimeState{}, err
	}
	defer maps.Close()
	executable, err := os.Readlink(p.path("exe"))
	if errors.Is(err, os.ErrNotExist) { // a zombie or a kernel thread
		return runtimeState{}, ErrNotPython
	} else if err != nil {
		return runtimeState{}, err
	}
	m := takeSnapshot(p, nil)
	defer m.release()
	return locateIn(m, maps, executable)
}

func locateIn(m *snapshot, maps io.Reader, executable string) (runtimeState, error) {
	var program scope
	var library uint64 // where the object that holds the interpreter is mapped
	lines := bufio.NewScanner(maps)
	for lines.Scan() {
		base, path, ok := startOfFile(lines.Bytes())
		isProgram := string(path) == executable
		if !ok || !isProgram && !bytes.Contains(path[bytes.LastIndexByte(path, '/'):], []byte("python")) {
			continue
		}
		o, ok := loadedObject(m, base)
		if ok && library == 0 && o.lookup("Py_GetVersion") != 0 {
			library = base
		}
		if ok && isProgram {
			program = scope{o}
		}
		m.forgiveTear() // mapped as data, or not yet wholly
		if m.err != nil || library != 0 && program != nil {
			break
		}
	}
	if err := errors.Join(m.err, lines.Err()); err != nil {
		return runtimeState{}, err
	}
	if library == 0 {
		return runtimeState{}, ErrNotPython
	}
	o, _ := loadedObject(m, library)
	return identify(m, append(program, o))
}

// startOfFile parses a line of /proc/PID/maps, if it maps the start of a file.
func startOfFile(line []byte) (base uint64, path []byte, ok bool) {
	start, rest, _ := bytes.Cut(line, []byte("-"))
	_, rest, _ = bytes.Cut(rest, []byte(" r"))
	slash := bytes.IndexByte(rest, '/')
	if slash < 0 || !bytes.HasPrefix(rest[min(2, len(rest)):], []byte("p 00000000 ")) {
		return 0, nil, false
	}
	base, err := strconv.ParseUint(string(start), 16, 64)
	return base, rest[slash:], err == nil
}
