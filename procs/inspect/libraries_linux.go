package inspect

import (
	"bytes"
	"time"
)

// LibraryWatch follows what one worker loads. The zero value is ready.
type LibraryWatch struct {
	found Libraries
	seen  map[int]loaded
}

type loaded struct {
	cpu      time.Duration
	code     int64 // VmLib
	children []int
}

// Look returns all that root and its descendants have been seen to load.
func (w *LibraryWatch) Look(root int) Libraries {
	seen := make(map[int]loaded, len(w.seen))
	walk([]int{root}, func(pid int) []int {
		cpu, ok := cpuTime(pid)
		if !ok {
			return nil
		}
		now := w.seen[pid]
		if cpu != now.cpu {
			code := librarySize(pid)
			if code != now.code {
				w.found.readMaps(pid)
			}
			now = loaded{cpu: cpu, code: code, children: Children(pid)}
		}
		seen[pid] = now
		return now.children
	})
	w.seen = seen
	return w.found
}

func librarySize(pid int) int64 {
	status, _ := readProc(procPath(pid, "status"))
	return number(status, "VmLib:")
}

func (l *Libraries) readMaps(pid int) {
	maps, _ := readProc(procPath(pid, "maps"))
	for line := range bytes.Lines(maps) {
		if at := bytes.IndexByte(line, '/'); at >= 0 && bytes.Contains(line[:at], []byte(" r-xp ")) {
			l.note(string(bytes.TrimSpace(line[at:])))
		}
	}
}
