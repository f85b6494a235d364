package inspect

import (
	"io"
	"math"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"ranktop/procs/inspect/python"
)

// sources holds the lines of the files that stacks name, by path.
type sources map[string][]string

// UserCode tells a Python file of the user's from an installed one.
func UserCode(file string) bool {
	switch {
	case file == "":
		return false
	case strings.HasPrefix(file, "<"): // frozen modules and generated code
		return file == "<stdin>" || file == "<string>"
	}
	for _, folder := range []string{"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"} {
		if strings.Contains(file, folder) {
			return false
		}
	}
	return true
}

// frames annotates the stack of a process whose working folder is dir.
func (s sources) frames(stack []python.Frame, dir string) []Frame {
	frames := make([]Frame, len(stack))
	for i, f := range stack {
		frames[i] = Frame{Function: f.Function, File: f.File, Line: f.Line, User: UserCode(f.File)}
		if frames[i].User {
			s.quote(&frames[i], dir)
		}
	}
	return frames
}

func (s sources) quote(f *Frame, dir string) {
	file := f.File
	if !path.IsAbs(file) {
		file = path.Join(dir, file)
	}
	lines, ok := s[file]
	if !ok {
		lines = readLines(file)
		s[file] = lines
	}
	if f.Line >= 1 && f.Line <= len(lines) {
		f.Source = shorten(lines[f.Line-1])
		if head := enclosingLoop(lines[:f.Line]); head >= 0 && strings.HasSuffix(file, ".py") {
			f.Loop, f.LoopBreaks = shorten(lines[head]), breaks(lines[head:])
		}
	}
}

func shorten(line string) string {
	const most = 160
	line = strings.TrimSpace(line)
	return strings.ToValidUTF8(line[:min(len(line), most)], "")
}

// statement returns the depth and first word of a line of Python, unless the
// line cannot start a statement.
func statement(line string) (depth int, keyword string, ok bool) {
	code := strings.TrimLeft(line, " \t")
	keyword, _, _ = strings.Cut(strings.TrimSpace(strings.TrimPrefix(code, "async ")), " ")
	return len(line) - len(code), keyword, keyword != "" && keyword[0] != '#' && keyword[0] != ')'
}

// enclosingLoop returns the index of the loop that holds the last line, or -1.
func enclosingLoop(lines []string) int {
	within := math.MaxInt
	for i := len(lines) - 1; i >= 0 && within > 0; i-- {
		depth, keyword, ok := statement(lines[i])
		if !ok || depth >= within {
			continue
		}
		switch within = depth; keyword {
		case "for", "while":
			return i
		case "def", "class":
			return -1
		}
	}
	return -1
}

// breaks reports whether the loop at the first line can be left early.
func breaks(lines []string) bool {
	head, _, _ := statement(lines[0])
	for _, line := range lines[1:] {
		depth, keyword, ok := statement(line)
		if ok && (depth <= head || keyword == "break" || keyword == "return") {
			return depth > head
		}
	}
	return false
}

// readLines gives up on a slow file: the hang under study may well be that of
// the file system which holds the code.
func readLines(file string) []string {
	const patience, most = 500 * time.Millisecond, 4 << 20
	read := make(chan []string, 1)
	go func() {
		defer close(read)
		f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return
		}
		defer f.Close()
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			text, _ := io.ReadAll(io.LimitReader(f, most))
			read <- strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n")
		}
	}()
	select {
	case lines := <-read:
		return lines
	case <-time.After(patience):
		return nil
	}
}
