// Package shipping fills a working folder on each host with the files of --file.
// The supervisor lists them as a Cargo. A host keeps their content in a cache,
// by hash, so that only what has changed travels, and copies it from there.
package shipping

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ranktop/procs/wire"
)

// MaxEntries keeps the list of a cargo to some tens of megabytes.
const MaxEntries = 200_000

// Cargo is what a job ships.
type Cargo struct {
	// Entries has each folder before what it holds.
	Entries []wire.Entry
	sources map[wire.Exact]source // by Entry.Path
}

type source struct {
	path string
	wire.Entry
}

// List reads the words of --file, PATH or PATH#NAME, and checks that all can be
// read. Paths are relative to dir. The files have no Content until Hash.
func List(words []string, dir string) (*Cargo, error) {
	c := &Cargo{sources: map[wire.Exact]source{}}
	for _, word := range words {
		if err := c.add(word, dir); err != nil {
			return nil, fmt.Errorf("--file %s: %w", word, err)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(c.sources)) {
		c.Entries = append(c.Entries, c.sources[path].Entry)
	}
	return c, nil
}

// split takes a word that names a file for a path, even if it has a #.
func split(word, dir string) (path, name string) {
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(dir, path)
	}
	path = absolute(word)
	if _, err := os.Lstat(path); err != nil {
		if before, after, found := cutLast(word, "#"); found && before != "" {
			return absolute(before), after
		}
	}
	if filepath.Clean(word) == "." {
		return path, "."
	}
	return path, filepath.Base(path)
}

func cutLast(text, separator string) (before, after string, found bool) {
	if i := strings.LastIndex(text, separator); i >= 0 {
		return text[:i], text[i+len(separator):], true
	}
	return text, "", false
}

func (c *Cargo) add(word, dir string) error {
	if word == "" {
		return errors.New("give the path of a file or folder")
	}
	path, name := split(word, dir)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no %s", path)
	case err != nil:
		return err
	case !info.IsDir() && !info.Mode().IsRegular():
		return errors.New("it is neither a file nor a folder")
	case !filepath.IsLocal(name) || filepath.Clean(name) == "." && !info.IsDir():
		return fmt.Errorf("%q is no name within the working folder; write PATH#NAME, as in data/train.svm#train.svm", name)
	}
	name = filepath.Clean(name)
	for parent := filepath.Dir(name); parent != "."; parent = filepath.Dir(parent) {
		if err := c.put(source{path, wire.Entry{Path: wire.Exact(parent), Mode: fs.ModeDir | 0o755}}); err != nil {
			return err
		}
	}
	return c.walk(path, name, info)
}

func (c *Cargo) walk(path, name string, info fs.FileInfo) error {
	entry := wire.Entry{Path: wire.Exact(name), Mode: info.Mode() & (fs.ModeType | fs.ModePerm)}
	switch {
	case name == recordName:
		return nil
	case info.Mode().IsRegular():
		if err := unix.Access(path, unix.R_OK); err != nil {
			return fmt.Errorf("cannot read %s: %w", path, err)
		}
		entry.Size, entry.Modified = info.Size(), info.ModTime().UTC()
		return c.put(source{path, entry})
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		entry.Content = wire.Exact(target)
		return errors.Join(err, c.put(source{path, entry}))
	case !info.IsDir():
		return nil // a socket, pipe or device means nothing on another host
	}
	children, err := os.ReadDir(path)
	if err == nil && name != "." {
		err = c.put(source{path, entry})
	}
	for _, child := range children {
		if err != nil {
			break
		}
		if info, errInfo := child.Info(); errInfo == nil {
			err = c.walk(filepath.Join(path, child.Name()), filepath.Join(name, child.Name()), info)
		} else if !errors.Is(errInfo, fs.ErrNotExist) {
			err = errInfo
		}
	}
	return err
}

// put lets folders merge, and nothing else share a name.
func (c *Cargo) put(s source) error {
	earlier, taken := c.sources[s.Path]
	switch {
	case taken && (earlier.Mode.IsDir() && s.Mode.IsDir() || earlier.path == s.path && earlier.Mode == s.Mode):
	case taken:
		return fmt.Errorf("the name %s is taken by %s; give one of them another with PATH#NAME", s.Path, earlier.path)
	case len(c.sources) == MaxEntries:
		return fmt.Errorf("there are more than %d files to ship; name fewer, or ship an archive", MaxEntries)
	default:
		c.sources[s.Path] = s
	}
	return nil
}

// Has reports whether the working folder will hold this path.
func (c *Cargo) Has(path string) bool {
	_, has := c.sources[wire.Exact(filepath.Clean(path))]
	return has
}

// Size counts the files and their bytes.
func (c *Cargo) Size() (files int, bytes int64) {
	for _, entry := range c.Entries {
		if entry.Mode.IsRegular() {
			files, bytes = files+1, bytes+entry.Size
		}
	}
	return files, bytes
}

// Hash reads the files, apart from those that look as they did in an earlier cargo, which may be nil.
func (c *Cargo) Hash(ctx context.Context, earlier *Cargo) error {
	for i, entry := range c.Entries {
		if !entry.Mode.IsRegular() {
			continue
		}
		s := c.sources[entry.Path]
		if earlier != nil {
			if old := earlier.sources[entry.Path]; old.path == s.path && old.Size == s.Size && old.Modified.Equal(s.Modified) {
				s.Content = old.Content
			}
		}
		if s.Content == "" {
			file, err := os.Open(s.path)
			if err != nil {
				return err
			}
			// A log that grows meanwhile is shipped as far as it was.
			s.Content, err = hash(io.LimitReader(interruptible{ctx, file}, s.Size))
			if file.Close(); err != nil {
				return err
			}
		}
		c.Entries[i], c.sources[entry.Path] = s.Entry, s
	}
	return nil
}

func hash(r io.Reader) (wire.Exact, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, r)
	return wire.Exact(hex.EncodeToString(sum.Sum(nil))), err
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
