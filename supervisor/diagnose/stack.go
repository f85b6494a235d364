package diagnose

import (
	"encoding/binary"
	"hash/fnv"
	"path"
	"slices"
	"strings"

	"ranktop/procs/inspect"
)

// stack is a thread's frames, innermost first.
type stack []inspect.Frame

func isUser(f inspect.Frame) bool { return f.User }

// onDisk is false of generated code, and of that given with python -c.
func onDisk(f inspect.Frame) bool { return f.File != "" && f.File[0] != '<' }

// own drops what a forked child has inherited from its parent's stack, and the
// python -c that starts the helpers of multiprocessing.
func (s stack) own() stack {
	at := slices.IndexFunc(s, func(f inspect.Frame) bool {
		return f.Function == "_bootstrap" && strings.HasSuffix(f.File, "multiprocessing/process.py")
	})
	if at >= 0 {
		return s[:at]
	}
	if last := len(s) - 1; last > 0 && s[last].File == "<string>" && s[last-1].Function == "main" && containsAny(s[last-1].File, helperFiles) {
		return s[:last]
	}
	return s
}

func (s stack) hasUser() bool { return slices.ContainsFunc(s, isUser) }

// library returns the frames that the innermost user frame has called.
func (s stack) library() stack {
	if at := slices.IndexFunc(s, isUser); at >= 0 {
		return s[:at]
	}
	return s
}

// place returns the innermost user frame. A job that is installed as a package
// has none, and is placed by its innermost frame outside the known libraries.
func (s stack) place() inspect.Frame {
	if at := slices.IndexFunc(s, func(f inspect.Frame) bool { return f.User && onDisk(f) }); at >= 0 {
		return s[at]
	}
	if at := slices.IndexFunc(s, isUser); at >= 0 {
		return s[at]
	}
	for _, f := range s {
		if strings.Contains(f.File, "-packages/") && !containsAny(f.File, trainingLibraries) {
			return f
		}
	}
	return inspect.Frame{}
}

// in reports whether the library frames include one of these files.
func (s stack) in(files ...string) bool {
	return slices.ContainsFunc(s.library(), func(f inspect.Frame) bool { return containsAny(f.File, files) })
}

// call names the library function that the user's code has called.
func (s stack) call() inspect.Frame {
	library := s.library()
	if at := slices.Index(s, s.place()); at >= 0 {
		library = s[:at]
	}
	for _, f := range slices.Backward(library) {
		private := strings.HasPrefix(f.Function, "_") && !strings.HasSuffix(f.Function, "__")
		if !private && !slices.Contains(decorators, f.Function) {
			return f
		}
	}
	if len(library) > 0 {
		return library[len(library)-1]
	}
	return inspect.Frame{}
}

// fingerprint stands for a position in the code.
type fingerprint uint64

// route identifies the user's frames, or the place where there are none.
func (s stack) route() fingerprint {
	place := s.place()
	return s.fingerprint(func(f inspect.Frame) bool { return f.User || f == place })
}

// exact identifies all frames.
func (s stack) exact() fingerprint {
	return s.fingerprint(func(inspect.Frame) bool { return true })
}

func (s stack) fingerprint(include func(inspect.Frame) bool) fingerprint {
	hash := fnv.New64a()
	var buffer [128]byte
	for _, f := range s {
		if include(f) {
			// Hosts may keep the code in different folders.
			text := append(append(buffer[:0], path.Base(f.File)...), f.Function...)
			hash.Write(binary.AppendVarint(text, int64(f.Line)))
		}
	}
	return fingerprint(hash.Sum64())
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
