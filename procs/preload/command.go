package preload

import (
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
)

// Command is a Python command line, cut where the program's own arguments start.
type Command struct {
	// Interpreter is the first word, and then its options.
	Interpreter []string
	// Head is all before the arguments, so it ends with a script or the value of -m or -c.
	Head      []string
	Arguments []string
}

// IsPython reports whether a program is named as interpreters are: python, python3.13t.
func IsPython(program string) bool {
	version, found := strings.CutPrefix(filepath.Base(program), "python")
	return found && strings.Trim(strings.TrimRight(version, "td"), "0123456789.") == ""
}

// Parse cuts a command line as Python does.
func Parse(words []string) Command {
	cut := func(start, length int) Command {
		start, end := min(start, len(words)), min(start+length, len(words))
		return Command{words[:start:start], words[:end:end], words[end:]}
	}
	for i := 1; i < len(words); i++ {
		word := words[i]
		valued := strings.IndexAny(word, "cmWX")
		takesNext := valued == len(word)-1
		switch {
		case word == "--":
			return cut(i, 2)
		case word == "-" || !strings.HasPrefix(word, "-"):
			return cut(i, 1)
		case word == "--check-hash-based-pycs":
			i++
		case valued < 0 || strings.HasPrefix(word, "--"):
		case word[valued] == 'W' || word[valued] == 'X':
			if takesNext {
				i++
			}
		default:
			c := cut(i, 1)
			if takesNext {
				c = cut(i, 2)
			}
			if valued > 1 { // as in -um, whose u is the interpreter's
				c.Interpreter = append(c.Interpreter, word[:valued])
			}
			return c
		}
	}
	return cut(len(words), 0)
}

// CheckModule refuses a name that `import` would not take.
func CheckModule(name string) error {
	for part := range strings.SplitSeq(name, ".") {
		foreign := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
		if part == "" || strings.ContainsFunc(part, foreign) || strings.HasSuffix(name, ".py") {
			return fmt.Errorf("%q is not the name of a module; write names as `import` takes them, such as torch,numpy.linalg", name)
		}
	}
	return nil
}
