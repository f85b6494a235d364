package inspect

import (
	"io"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"ranktop/procs/inspect/golang"
	"ranktop/procs/inspect/python"
)

// sources holds the files that stacks name, by path.
type sources map[string]source

type source struct {
	lines []string
	loops map[int]loop // around the lines that have been quoted
}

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
		frames[i] = Frame{Function: f.Function, File: f.File, Line: f.Line, User: UserCode(f.File), Suspended: f.Suspended}
		if frames[i].User {
			frames[i].Variables = f.Variables
			s.quote(&frames[i], dir)
		}
	}
	return frames
}

func (s sources) goFrames(stack []golang.Frame, dir string) []Frame {
	frames := make([]Frame, len(stack))
	for i, f := range stack {
		if frames[i] = (Frame{Function: f.Function, File: f.File, Line: f.Line, User: f.User}); f.User {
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
	text, ok := s[file]
	if !ok {
		text = source{unlessSlow(func() []string { return readLines(file) }), map[int]loop{}}
		s[file] = text
	}
	if f.Line < 1 || f.Line > len(text.lines) {
		return
	}
	around, ok := text.loops[f.Line]
	if !ok && strings.HasSuffix(file, ".py") {
		around = loopAround(text.lines, f.Line-1)
		text.loops[f.Line] = around
	}
	f.Source, f.Loop, f.LoopBreaks, f.LoopBody = shorten(text.lines[f.Line-1]), around.head, around.breaks, around.body
}

func shorten(line string) string {
	const most = 160
	line = strings.TrimSpace(line)
	return strings.ToValidUTF8(line[:min(len(line), most)], "")
}

func readLines(file string) []string {
	const most = 4 << 20
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(f, most))
	return strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n")
}

// unlessSlow gives up on reading a slow file: the hang under study may well be
// that of the file system which holds the code.
func unlessSlow[T any](read func() T) (nothing T) {
	const patience = 500 * time.Millisecond
	done := make(chan T, 1)
	go func() { done <- read() }()
	select {
	case result := <-done:
		return result
	case <-time.After(patience):
		return nothing
	}
}
