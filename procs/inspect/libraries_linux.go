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
			status, _ := readProc(procPath(pid, "status"))
			code := number(status, "VmLib:")
			if code != now.code {
				w.readMaps(pid)
			}
			now = loaded{cpu: cpu, code: code, children: Children(pid)}
		}
		seen[pid] = now
		return now.children
	})
	w.seen = seen
	return w.found
}

func (w *LibraryWatch) readMaps(pid int) {
	maps, _ := readProc(procPath(pid, "maps"))
	for line := range bytes.Lines(maps) {
		if at := bytes.IndexByte(line, '/'); at >= 0 && bytes.Contains(line[:at], []byte(" r-xp ")) {
			w.found.note(string(bytes.TrimSpace(line[at:])))
		}
	}
}
