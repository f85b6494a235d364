package shipping

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/procs/wire"
)

// tree maps paths to content. A folder is "/", and a link "-> TARGET".
type tree map[string]string

func (files tree) write(t *testing.T, dir string) {
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			require.NoError(t, os.RemoveAll(path))
			require.NoError(t, os.Symlink(target, path))
		} else if content == "/" {
			require.NoError(t, os.MkdirAll(path, 0o755))
		} else {
			require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
}

func read(t *testing.T, dir string) tree {
	files := tree{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(dir, path)
		switch {
		case err != nil || name == "." || name == recordName:
		case entry.IsDir():
			files[name] = "/"
		case entry.Type() == fs.ModeSymlink:
			files[name], err = os.Readlink(path)
			files[name] = "-> " + files[name]
		default:
			var content []byte
			content, err = os.ReadFile(path)
			files[name] = string(content)
		}
		return err
	}))
	return files
}

// yard is a source folder and a host with an empty home.
type yard struct {
	t            *testing.T
	source, home string
	where        wire.Workdir
	// before is called ahead of each step.
	before func(wire.Ship)
}

func newYard(t *testing.T, files tree) *yard {
	y := &yard{t: t, source: t.TempDir(), home: t.TempDir(), where: wire.Workdir{Run: "run"}, before: func(wire.Ship) {}}
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("HOME", y.home)
	files.write(t, y.source)
	return y
}

func (y *yard) try(agent string) (wire.Shipped, int64, error) {
	cargo, err := List([]string{"."}, y.source)
	if err == nil {
		err = cargo.Hash(y.t.Context(), nil)
	}
	if err != nil {
		return wire.Shipped{}, 0, err
	}
	host := &Host{Agent: agent}
	return cargo.Deliver(y.t.Context(), Delivery{
		Workdir: y.where, Turns: make(chan struct{}, 1), Progress: func(int64, int64) {},
		Ask: func(_ context.Context, step wire.Ship) (wire.Shipped, error) {
			y.before(step)
			return host.Handle(step)
		},
	})
}

func (y *yard) ship() (folder string, sent int64) {
	y.t.Helper()
	shipped, sent, err := y.try("agent")
	require.NoError(y.t, err)
	return string(shipped.Folder), sent
}

func (y *yard) close() []string {
	closed, err := (&Host{Agent: "agent"}).Handle(wire.Ship{Workdir: y.where, Close: true})
	assert.NoError(y.t, err)
	return closed.Written
}

func TestAFolderArrivesAsItIs(t *testing.T) {
	y := newYard(t, tree{
		"run": "#!/bin/sh", "a/b/c": "deep", "a/twin": "deep", "empty": "", "hollow": "/", "odd \xff\n": "name",
		"link": "a/b", "near": "-> a/b/c", "far": "-> /datasets", "large": strings.Repeat("0123456", batchBytes),
	})
	require.NoError(t, os.Chmod(y.source+"/run", 0o750))
	require.NoError(t, os.Chtimes(y.source+"/run", time.Time{}, time.Unix(1e9, 0)))
	want := read(t, y.source)
	require.NoError(t, syscall.Mkfifo(y.source+"/pipe", 0o600))
	folder, sent := y.ship()
	assert.Equal(t, want, read(t, folder))
	assert.EqualValues(t, 7*batchBytes+len("#!/bin/shdeepnamea/b"), sent)
	info, err := os.Stat(folder + "/run")
	require.NoError(t, err)
	assert.Equal(t, []any{fs.FileMode(0o750), int64(1e9)}, []any{info.Mode(), info.ModTime().Unix()})

	tree{"a/__pycache__/b.cpython-312.pyc": "compiled"}.write(t, folder)
	assert.Empty(t, y.close())
	assert.NoDirExists(t, folder)
}

func TestOnlyChangedContentTravelsWhateverWorkersWrite(t *testing.T) {
	y := newYard(t, tree{"data": "0123456789", "code": "one"})
	folder, _ := y.ship()
	tree{"data": "9876543210"}.write(t, folder)
	assert.Equal(t, []string{"data"}, y.close())

	y.where.Run = "second"
	tree{"code": "two"}.write(t, y.source)
	folder, sent := y.ship()
	assert.EqualValues(t, len("two"), sent)
	assert.Equal(t, tree{"data": "0123456789", "code": "two"}, read(t, folder))
}

func TestASpoiltCacheIsFilledAgain(t *testing.T) {
	y := newYard(t, tree{"data": "0123456789"})
	y.ship()
	y.close()
	for name := range read(t, y.home+"/.ranktop/cache") {
		tree{name: "01234"}.write(t, y.home+"/.ranktop/cache")
	}
	folder, sent := y.ship()
	assert.EqualValues(t, 10, sent)
	assert.Equal(t, tree{"data": "0123456789"}, read(t, folder))
}

func TestShippingAgainKeepsWhatWorkersWrote(t *testing.T) {
	y := newYard(t, tree{"code": "one", "checkpoint": "step 0", "old/gone": "x", "old/edited": "x", "grows": "x", "shrinks/x": "x", "link": "-> a"})
	folder, _ := y.ship()
	tree{"checkpoint": "step 9", "out/model": "m", "old/edited": "y"}.write(t, folder)
	y.source = t.TempDir()
	tree{"code": "two", "checkpoint": "step 1", "grows/x": "x", "shrinks": "x", "link": "-> b"}.write(t, y.source)
	shipped, _, err := y.try("agent")
	require.NoError(t, err)
	assert.Equal(t, tree{
		"code": "two", "checkpoint": "step 9", "out": "/", "out/model": "m", "old": "/", "old/edited": "y",
		"grows": "/", "grows/x": "x", "shrinks": "x", "link": "-> b",
	}, read(t, folder))
	assert.Contains(t, shipped.Warnings[0], "left as it is: checkpoint")
	assert.Equal(t, []string{"checkpoint", "old/", "out/"}, y.close())
	assert.Len(t, read(t, folder), 10, "nothing is removed from a folder that is kept")
}

func TestANamedFolderLosesNothing(t *testing.T) {
	y := newYard(t, tree{"code": "one", "notes": "theirs"})
	named := t.TempDir()
	y.where.Named = wire.Exact(named)
	tree{"notes": "mine"}.write(t, named)
	_, _, err := y.try("agent")
	assert.ErrorContains(t, err, "another notes is in "+named)
	assert.Equal(t, tree{"notes": "mine"}, read(t, named))

	require.NoError(t, os.Remove(y.source+"/notes"))
	y.ship()
	y.close()
	y.where.Run = "second"
	tree{"code": "two"}.write(t, y.source)
	y.ship()
	y.close()
	assert.Equal(t, tree{"code": "two", "notes": "mine"}, read(t, named))
}

func TestHostsMayShareAHome(t *testing.T) {
	files := tree{}
	for i := range 40 {
		files[fmt.Sprintf("d%d/f%d", i%4, i)], files[fmt.Sprintf("l%d", i)] = strings.Repeat("x", i*1000), "-> d0"
	}
	y := newYard(t, files)
	var hosts sync.WaitGroup
	for i := range 6 {
		hosts.Go(func() {
			shipped, _, err := y.try(fmt.Sprint("agent", i))
			assert.NoError(t, err)
			assert.Empty(t, shipped.Warnings)
		})
	}
	hosts.Wait()
	folder := y.home + "/.ranktop/work/run"
	assert.Equal(t, read(t, y.source), read(t, folder))
	for range 6 {
		hosts.Go(func() { assert.Empty(t, y.close()) })
	}
	hosts.Wait()
	assert.NoDirExists(t, folder)
}

func TestAHomeThatCannotBeWrittenGivesWayToAPrivatePlace(t *testing.T) {
	y := newYard(t, tree{"code": "one"})
	t.Setenv("HOME", y.home+"/absent")
	temporary := stores()[1].path
	require.NoError(t, os.Symlink(t.TempDir(), temporary))
	_, _, err := y.try("agent")
	assert.ErrorContains(t, err, "not a private folder")

	require.NoError(t, os.Remove(temporary))
	shipped, _, err := y.try("agent")
	require.NoError(t, err)
	assert.Contains(t, shipped.Warnings[0], temporary)
	t.Setenv("HOME", y.home)
	folder, _ := y.ship()
	assert.EqualValues(t, shipped.Folder, folder, "a run stays where its files are")
}

func TestAFileThatChangesOnTheWayIsNamed(t *testing.T) {
	y := newYard(t, tree{"log": "grows", "data": "before"})
	var once sync.Once
	y.before = func(wire.Ship) { once.Do(func() { tree{"log": "grows on", "data": "after!"}.write(t, y.source) }) }
	_, _, err := y.try("agent")
	assert.ErrorContains(t, err, "/data has changed while it was shipped")
}

func TestAStoppedUploadLeavesNothing(t *testing.T) {
	y, host := newYard(t, tree{}), &Host{Agent: "agent"}
	piece := wire.Ship{Workdir: y.where, Pieces: []wire.Piece{{Content: wire.Exact(strings.Repeat("a", 64)), Data: []byte("x")}}}
	for _, step := range []wire.Ship{piece, {Workdir: y.where, Close: true}} {
		_, err := host.Handle(step)
		require.NoError(t, err)
	}
	_, err := host.Handle(piece)
	assert.Error(t, err)
	assert.Empty(t, read(t, y.home+"/.ranktop/cache"))
}

func TestNoPathLeavesTheFolder(t *testing.T) {
	y := newYard(t, tree{"sub/file": "one"})
	outside := t.TempDir()
	folder, _ := y.ship()
	tree{"sub": "-> " + outside}.write(t, folder)
	tree{"sub/file": "two"}.write(t, y.source)
	y.ship()
	for _, path := range []wire.Exact{"../file", wire.Exact(outside + "/file"), "sub/new"} {
		_, err := (&Host{}).Handle(wire.Ship{Workdir: y.where, Fill: []wire.Entry{{Path: path}}})
		assert.Error(t, err, path)
	}
	_, err := (&Host{}).Handle(wire.Ship{Workdir: y.where, Pieces: []wire.Piece{{Content: "/../../file"}}})
	assert.ErrorContains(t, err, "no SHA-256")
	_, err = (&Host{}).Handle(wire.Ship{Workdir: wire.Workdir{Run: ".."}, Close: true})
	assert.Error(t, err)
	assert.Empty(t, read(t, outside))
}

func TestWords(t *testing.T) {
	y := newYard(t, tree{"src/a": "a", "lib/a": "b", "c#d": "c", "link": "-> src"})
	for words, want := range map[string]string{
		"src/a":           "a",
		"src/ src":        "src src/a",
		"link":            "link link/a",
		"src#.":           "a",
		"src/a#x/y lib#x": "x x/a x/y",
		"c#d c#d#e":       "c#d e",
		"nothing#x":       "--file nothing#x: there is no " + y.source + "/nothing",
		"src/a lib/a":     "--file lib/a: the name a is taken by " + y.source + "/src/a",
		". src/a#link/a":  "--file src/a#link/a: the name link is taken",
		"src/a#../a":      `--file src/a#../a: "../a" is no name within the working folder`,
		"src/a#/a":        `--file src/a#/a: "/a" is no name`,
		"src/a#":          `--file src/a#: "" is no name`,
		"src/a#.":         `--file src/a#.: "." is no name`,
		"/dev/null":       "--file /dev/null: it is neither",
	} {
		cargo, err := List(strings.Fields(words), y.source)
		if strings.HasPrefix(want, "--file") {
			assert.ErrorContains(t, err, want)
			continue
		}
		require.NoError(t, err, words)
		var names []string
		for _, entry := range cargo.Entries {
			names = append(names, string(entry.Path))
		}
		assert.Equal(t, want, strings.Join(names, " "), words)
	}
}

func FuzzNamesStayInside(f *testing.F) {
	dir := f.TempDir()
	require.NoError(f, os.WriteFile(dir+"/a", nil, 0o600))
	for _, name := range []string{"b", "../b", "..", "b//c/", "#"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if strings.Contains(name, "/..") {
			t.Skip("the whole word may name a folder above")
		}
		if cargo, err := List([]string{"a#" + name}, dir); err == nil {
			for _, entry := range cargo.Entries {
				assert.True(t, filepath.IsLocal(string(entry.Path)))
			}
		}
	})
}

func TestTheCacheIsPruned(t *testing.T) {
	s, now := store{path: t.TempDir()}, time.Now()
	require.NoError(t, s.prepare())
	const day = 24 * time.Hour
	for name, file := range map[string]struct {
		size int64
		age  time.Duration
	}{
		"today": {cacheBytes - 2, time.Hour}, "recent": {1, 2 * day}, "beyond the size": {5, 3 * day}, "old": {0, 40 * day},
		partPrefix + "other-1": {0, time.Hour}, partPrefix + "other-2": {0, 2 * day}, partPrefix + "own-1": {0, 0},
	} {
		tree{name: ""}.write(t, s.cache(""))
		require.NoError(t, os.Truncate(s.cache(name), file.size))
		require.NoError(t, os.Chtimes(s.cache(name), now, now.Add(-file.age)))
	}
	s.prune("own", now)
	left, _ := filepath.Glob(s.cache("*"))
	assert.Equal(t, []string{s.cache(partPrefix + "other-1"), s.cache("recent"), s.cache("today")}, left)
}
