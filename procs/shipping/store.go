package shipping

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"ranktop/procs/wire"
)

// A store holds a user's cache and working folders on a host. Other hosts may
// use the same one at the same time, so all that it holds appears by a rename.
type store struct {
	path      string
	temporary bool
}

func stores() []store {
	var all []store
	if home, _ := os.UserHomeDir(); filepath.IsAbs(home) {
		all = append(all, store{path: filepath.Join(home, ".ranktop")})
	}
	return append(all, store{filepath.Join(os.TempDir(), fmt.Sprintf("ranktop-files-%d", os.Geteuid())), true})
}

func (s store) cache(name string) string { return filepath.Join(s.path, "cache", name) }
func (s store) work(run string) string   { return filepath.Join(s.path, "work", run) }

// storeOf returns the store that has a run's folder.
func storeOf(run string) (store, bool) {
	for _, s := range stores() {
		if _, err := os.Lstat(s.work(run)); err == nil && s.checkPrivate() == nil {
			return s, true
		}
	}
	return store{}, false
}

// writableStore returns the first store that takes a byte.
func writableStore() (store, error) {
	var refusals []string
	for _, s := range stores() {
		err := s.prepare()
		if err == nil {
			return s, nil
		}
		refusals = append(refusals, err.Error())
	}
	return store{}, fmt.Errorf("there is no place for shipped files (%s); free some space there", strings.Join(refusals, "; "))
}

// Place returns the folder below which this host would keep shipped files.
func Place() (string, error) {
	s, err := writableStore()
	return s.path, err
}

func (s store) prepare() error {
	if err := os.Mkdir(s.path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := s.checkPrivate(); err != nil {
		return err
	}
	if err := os.MkdirAll(s.cache(""), 0o700); err != nil {
		return err
	}
	probe, err := os.CreateTemp(s.cache(""), partPrefix)
	if err != nil {
		return err
	}
	_, err = probe.Write([]byte{0})
	return errors.Join(err, probe.Close(), os.Remove(probe.Name()))
}

// checkPrivate matters in a folder that all users share. One at home may be a link to a larger disk.
func (s store) checkPrivate() error {
	if !s.temporary {
		return nil
	}
	info, err := os.Lstat(s.path)
	if err == nil && (!info.IsDir() || info.Mode().Perm()&0o077 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()) {
		err = fmt.Errorf("%s is not a private folder of this user", s.path)
	}
	return err
}

// partPrefix starts the name of a file that is still being written.
const partPrefix = ".ranktop-part-"

func (s store) part(agent string, content wire.Exact) string {
	return s.cache(partPrefix + agent + "-" + string(content))
}

func checkHash(content wire.Exact) error {
	if len(content) != 2*sha256.Size || strings.Trim(string(content), "0123456789abcdef") != "" {
		return fmt.Errorf("%q is no SHA-256", content)
	}
	return nil
}

func (s store) receive(agent string, piece wire.Piece) error {
	if err := checkHash(piece.Content); err != nil {
		return err
	}
	file, err := os.OpenFile(s.part(agent, piece.Content), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(piece.Data, piece.Offset)
	return errors.Join(err, file.Close())
}

// has reports whether the cache holds a file's content, taking in what the agent
// has received of it, and marks it as used.
func (s store) has(agent string, entry wire.Entry) bool {
	cached, part := s.cache(string(entry.Content)), s.part(agent, entry.Content)
	if file, err := os.Open(part); err == nil {
		content, _ := hash(file)
		file.Close()
		if content == entry.Content {
			_ = os.Link(part, cached) // replaces nothing that another host is reading
			if _, err := os.Stat(cached); err != nil {
				_ = os.Rename(part, cached)
			}
		}
		_ = os.Remove(part)
	}
	now := time.Now()
	return os.Chtimes(cached, now, now) == nil
}

// The cache keeps what was used lately, and beyond that the newest content up to a size.
const (
	cacheLately = 24 * time.Hour
	cacheAge    = 30 * 24 * time.Hour
	cacheBytes  = 4 << 30
)

// prune also removes what the agent had begun to receive.
func (s store) prune(agent string, now time.Time) {
	entries, _ := os.ReadDir(s.cache(""))
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var size int64
	for _, file := range files {
		size += file.Size()
		age := now.Sub(file.ModTime())
		unwanted := age > cacheAge || size > cacheBytes || strings.HasPrefix(file.Name(), partPrefix)
		if unwanted && age > cacheLately || strings.HasPrefix(file.Name(), partPrefix+agent+"-") {
			_ = os.Remove(s.cache(file.Name())) // another host may have been quicker
		}
	}
}
