package shipping

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"ranktop/procs/wire"
)

// recordName is the file in which a working folder lists what was shipped to it.
// Only what still matches that list is ever replaced or removed.
const recordName = ".ranktop-shipped"

type folder struct {
	root   *os.Root // which no path or link can leave
	record map[wire.Exact]wire.Entry
}

func openFolder(path string) (*folder, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	f := &folder{root, map[wire.Exact]wire.Entry{}}
	var entries []wire.Entry
	text, _ := root.ReadFile(recordName)
	_ = json.Unmarshal(text, &entries) // without a record, everything counts as the workers'
	for _, entry := range entries {
		f.record[entry.Path] = entry
	}
	return f, nil
}

func (f *folder) saveRecord() error {
	return f.write(recordName, 0o600, func(file *os.File) error {
		return json.NewEncoder(file).Encode(slices.Collect(maps.Values(f.record)))
	})
}

// look describes what is at a path now. A file is read only if it has one of the sizes.
func (f *folder) look(path wire.Exact, sizes ...int64) (wire.Entry, error) {
	info, err := f.root.Lstat(string(path))
	if err != nil {
		return wire.Entry{}, err
	}
	found := wire.Entry{Path: path, Mode: info.Mode()}
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := f.root.Readlink(string(path))
		found.Content = wire.Exact(target)
		return found, err
	case info.Mode().IsRegular() && slices.Contains(sizes, info.Size()):
		file, err := f.root.Open(string(path))
		if err != nil {
			return found, err
		}
		defer file.Close()
		found.Content, err = hash(file)
		return found, err
	}
	return found, nil
}

func same(a, b wire.Entry) bool {
	return a.Path == b.Path && a.Mode.Type() == b.Mode.Type() && a.Content == b.Content
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ESTALE)
}

// compare returns the entries that are due to be placed, and the paths at which a worker's change is left alone.
func (f *folder) compare(entries []wire.Entry) (due []wire.Entry, left []string, err error) {
	// What lies in a folder that is yet to be made, or that a worker has replaced, shares its fate.
	isDue, isLeft := map[string]bool{}, map[string]bool{}
	for _, entry := range entries {
		path, parent := string(entry.Path), filepath.Dir(string(entry.Path))
		if isLeft[parent] {
			isLeft[path] = true
			continue
		}
		shipped, recorded := f.record[entry.Path]
		found, err := wire.Entry{}, fs.ErrNotExist
		if !isDue[parent] {
			found, err = f.look(entry.Path, entry.Size, shipped.Size)
		}
		switch {
		case err != nil && !absent(err):
			return nil, nil, err
		case same(found, entry) && (!recorded || entry.Mode == shipped.Mode || !entry.Mode.IsRegular()):
			f.record[entry.Path] = entry
		case err != nil || same(found, shipped) || same(found, entry) || isLitter(path):
			due, isDue[path] = append(due, entry), true
		case recorded:
			left, isLeft[path] = append(left, path), true
		default:
			return nil, nil, fmt.Errorf("another %s is in %s already; move it away, or ship yours under another name with PATH#NAME", path, f.root.Name())
		}
	}
	return due, left, nil
}

// dropAllBut removes what was shipped earlier and is no longer, if it is unchanged.
func (f *folder) dropAllBut(entries []wire.Entry) {
	stale := maps.Clone(f.record)
	for _, entry := range entries {
		delete(stale, entry.Path)
	}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(stale))) {
		if found, _ := f.look(path, stale[path].Size); same(found, stale[path]) {
			_ = f.root.Remove(string(path)) // a folder stays if workers have written to it
		}
		delete(f.record, path)
	}
}

var errSpoilt = errors.New("the cached content is spoilt")

// place copies from the cache. A hard link would let a worker write to the cache.
func (f *folder) place(entry wire.Entry, from store) (err error) {
	path := string(entry.Path)
	if shipped, recorded := f.record[entry.Path]; recorded && shipped.Mode.Type() != entry.Mode.Type() {
		_ = f.root.Remove(path) // what follows says why, if it is still in the way
	}
	switch {
	case entry.Mode.IsDir():
		// Its owner must be able to fill it, and to empty it again.
		if err = f.root.MkdirAll(path, 0o700); err == nil {
			err = f.root.Chmod(path, entry.Mode.Perm()|0o700)
		}
	case entry.Mode.IsRegular():
		err = f.write(path, entry.Mode.Perm()|0o400, func(file *os.File) error { return from.copyTo(file, entry) })
		if err == nil {
			_ = f.root.Chtimes(path, entry.Modified, entry.Modified) // another host may be replacing it
		}
	default:
		part := partPrefix + rand.Text()
		if err = f.root.Symlink(string(entry.Content), part); err == nil {
			err = f.root.Rename(part, path)
		}
	}
	if err == nil {
		f.record[entry.Path] = entry
	}
	return err
}

func (s store) copyTo(file *os.File, entry wire.Entry) error {
	if entry.Size == 0 {
		return nil
	}
	cached, err := os.Open(s.cache(string(entry.Content)))
	if absent(err) {
		return errSpoilt
	} else if err != nil {
		return err
	}
	defer cached.Close()
	content, err := hash(io.TeeReader(cached, file))
	if err == nil && content != entry.Content {
		_ = os.Remove(cached.Name())
		return errSpoilt
	}
	return err
}

// write makes a file appear whole or not at all.
func (f *folder) write(path string, mode fs.FileMode, fill func(*os.File) error) error {
	part := filepath.Join(filepath.Dir(path), partPrefix+rand.Text())
	file, err := f.root.OpenFile(part, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = cmp.Or(fill(file), file.Chmod(mode), file.Close()); err == nil {
		err = f.root.Rename(part, path)
	}
	if err != nil {
		_ = f.root.Remove(part)
	}
	return err
}

// isLitter reports whether a path is ranktop's own, or Python's cache of compiled modules.
func isLitter(path string) bool {
	const bytecode = "__pycache__"
	name := filepath.Base(path)
	return path == recordName || strings.HasPrefix(name, partPrefix) || name == bytecode ||
		filepath.Base(filepath.Dir(path)) == bytecode && strings.HasSuffix(name, ".pyc")
}

// enough is the number of paths that Few shows.
const enough = 3

// Few names the first paths of a list.
func Few(paths []string) string {
	if len(paths) > enough {
		return strings.Join(paths[:enough], ", ") + " and more"
	}
	return strings.Join(paths, ", ")
}

// removeUntouched removes a folder, unless it holds something that was not shipped.
// It removes path by path, so that what appears meanwhile stays too.
func removeUntouched(path string) (written []string, err error) {
	f, err := openFolder(path)
	if absent(err) {
		return nil, nil // a host that shares it has been quicker
	} else if err != nil {
		return nil, err
	}
	defer f.root.Close()
	var untouched []string
	err = filepath.WalkDir(path, func(full string, child fs.DirEntry, err error) error {
		name, _ := filepath.Rel(path, full)
		if name == "." || absent(err) {
			return nil
		}
		shipped := f.record[wire.Exact(name)]
		found, errLook := f.look(wire.Exact(name), shipped.Size)
		switch {
		case err == nil && (absent(errLook) || same(found, shipped) || isLitter(name)):
			untouched = append(untouched, name)
			return nil
		case child.IsDir():
			written, err = append(written, name+"/"), fs.SkipDir
		default:
			written = append(written, name)
		}
		if len(written) > enough {
			return fs.SkipAll
		}
		return err
	})
	if err != nil || len(written) > 0 {
		return written, err
	}
	// The record goes last, or a host that shares the folder would take the rest for the workers'.
	for _, name := range slices.Backward(untouched) {
		if name != recordName {
			_ = f.root.Remove(name)
		}
	}
	_ = f.root.Remove(recordName)
	_ = os.Remove(path)
	return nil, nil
}
