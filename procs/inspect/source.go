package inspect

import (
	"io"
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
		if strings.HasSuffix(file, ".py") {
			f.Loop = shorten(enclosingLoop(lines[:f.Line]))
		}
	}
}

func shorten(line string) string {
	const most = 160
	line = strings.TrimSpace(line)
	return strings.ToValidUTF8(line[:min(len(line), most)], "")
}

// enclosingLoop finds, by indentation, the loop that holds the last line.
func enclosingLoop(lines []string) string {
	depth := -1
	for i := len(lines) - 1; i >= 0 && depth != 0; i-- {
		code := strings.TrimLeft(lines[i], " \t")
		indent := len(lines[i]) - len(code)
		if strings.TrimSpace(code) == "" || code[0] == '#' || code[0] == ')' || depth >= 0 && indent >= depth {
			continue
		}
		depth = indent
		switch keyword, _, _ := strings.Cut(strings.TrimPrefix(code, "async "), " "); keyword {
		case "for", "while":
			return code
		case "def", "class":
			return ""
		}
	}
	return ""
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
