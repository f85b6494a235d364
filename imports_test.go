package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// mayImport lists the other top folders that code below a folder may import. The longest match counts.
var mayImport = map[string][]string{
	"main.go":     {"tui", "supervisor", "procs", "tracker", "ssh"},
	"tui/cli/":    {"supervisor", "procs", "ssh"},
	"tui/":        {"supervisor"},
	"supervisor/": {"procs", "tracker", "ssh"},
	"procs/":      {"tracker"},
	"tracker/":    {},
	"ssh/":        {},
}

// The files are parsed rather than listed by the go command, so that those of every platform count.
func TestImportsPointDownwards(t *testing.T) {
	require.NoError(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		allowed := importsAllowedIn(path)
		assert.NotEmpty(t, allowed, "%s lies outside the folders for Go code", path)
		for _, spec := range file.Imports {
			if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "ranktop/"); ours {
				assert.Contains(t, allowed, topFolder(imported), "%s imports %s", path, imported)
			}
		}
		return nil
	}))
}

func importsAllowedIn(path string) []string {
	longest := ""
	for prefix := range mayImport {
		if strings.HasPrefix(path, prefix) && len(prefix) > len(longest) {
			longest = prefix
		}
	}
	if longest == "" {
		return nil
	}
	return slices.Concat(mayImport[longest], []string{topFolder(path)})
}

func topFolder(path string) string {
	top, _, _ := strings.Cut(path, "/")
	return top
}
