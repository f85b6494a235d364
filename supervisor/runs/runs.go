// Package runs finds, makes and locks the folders in which runs are stored.
package runs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Folder is the path of one run's folder.
type Folder string

// Name is the run's name.
func (f Folder) Name() string { return filepath.Base(string(f)) }

// Path is the path of a file in the folder.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// The files of a run folder, apart from the logs.
const (
	JournalFile = "journal.jsonl"
	JobFile     = "job.json"
	StacksFile  = "stacks.txt"
	SocketFile  = "control.sock"
	// CrashFile holds what a detached supervisor printed, which is nothing unless it crashed.
	CrashFile = "supervisor.log"
	lockFile  = "lock"
)

// Home is the folder that holds all run folders.
func Home() (string, error) {
	root := os.Getenv("RANKTOP_HOME")
	if root == "" {
		state := os.Getenv("XDG_STATE_HOME")
		if state == "" {
			home, err := os.UserHomeDir()
			if err != nil {
				return "", fmt.Errorf("there is nowhere to store runs (%w); set RANKTOP_HOME", err)
			}
			state = filepath.Join(home, ".local", "state")
		}
		root = filepath.Join(state, "ranktop")
	}
	return filepath.Abs(filepath.Join(root, "runs"))
}

const maxNameBytes = 100

// CheckName refuses a name that would not be a plain folder name.
func CheckName(name string) error {
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.+=@,", r)
	}
	if name == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, odd) || strings.ContainsAny(name[:1], ".-") {
		return fmt.Errorf("%q cannot name a run: use up to %d letters, digits and -_.+=@, and start with neither . nor -", name, maxNameBytes)
	}
	return nil
}

// Create makes the folder of a new run. Without a name it makes one up from stem.
func Create(name, stem string) (Folder, error) {
	home, err := Home()
	if err != nil {
		return "", err
	}
	if CheckName(stem+"-0000") != nil {
		stem = "run"
	}
	err = os.MkdirAll(home, 0o700)
	for err == nil {
		folder := Folder(filepath.Join(home, cmp.Or(name, stem+"-"+suffix())))
		switch err = os.Mkdir(string(folder), 0o700); {
		case err == nil:
			return folder, nil
		case errors.Is(err, fs.ErrExist) && name == "":
			err = nil
		case errors.Is(err, fs.ErrExist) && !folder.Exists():
			return "", fmt.Errorf("%s is there already, and is no run of ranktop's; choose another --name", folder)
		case errors.Is(err, fs.ErrExist):
			err = folder.setAside()
			if errors.Is(err, ErrLive) {
				return "", fmt.Errorf("a run named %s is live; choose another --name, or `ranktop stop %[1]s`", name)
			}
		}
	}
	return "", fmt.Errorf("cannot store the run: %w; set RANKTOP_HOME to a writable folder with free space", err)
}

// suffix avoids vowels, which spell words, and characters that look alike.
func suffix() string {
	const alphabet = "bcdfghjkmnpqrstvwxz23456789"
	letters := make([]byte, 4)
	for i := range letters {
		letters[i] = alphabet[rand.IntN(len(alphabet))]
	}
	return string(letters)
}

// setAside frees an ended run's name by renaming it to NAME.1, NAME.2 and so on.
func (f Folder) setAside() error {
	if f.justMade() {
		return ErrLive
	}
	lock, err := f.Lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	for n := 1; ; n++ {
		aside := fmt.Sprintf("%s.%d", f, n)
		if _, err := os.Lstat(aside); err != nil {
			return os.Rename(string(f), aside)
		}
	}
}

// Exists reports whether the folder is a run's. RANKTOP_HOME may also hold the
// user's own runs/, which must be neither listed, renamed nor deleted.
func (f Folder) Exists() bool {
	for _, name := range []string{JournalFile, JobFile} {
		if _, err := os.Stat(f.Path(name)); err == nil {
			_, err = os.Stat(f.Path(lockFile))
			return err == nil
		}
	}
	// A run that is being made has at most its lock, as has one that found the disk full.
	entries, err := os.ReadDir(string(f))
	return err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != lockFile && e.Name() != CrashFile })
}

// justMade covers the moment between making a folder and locking it.
func (f Folder) justMade() bool {
	_, err := os.Stat(f.Path(lockFile))
	return err != nil && time.Since(f.started()) < 5*time.Second
}

// started is when a supervisor last took the folder.
func (f Folder) started() time.Time {
	for _, path := range []string{f.Path(lockFile), string(f)} {
		if info, err := os.Stat(path); err == nil {
			return info.ModTime()
		}
	}
	return time.Time{}
}

// List returns all runs, newest first.
func List() ([]Folder, error) {
	home, err := Home()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(home)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var folders []Folder
	started := map[Folder]time.Time{}
	for _, entry := range entries {
		if folder := Folder(filepath.Join(home, entry.Name())); entry.IsDir() && folder.Exists() {
			folders, started[folder] = append(folders, folder), folder.started()
		}
	}
	slices.SortStableFunc(folders, func(a, b Folder) int { return started[b].Compare(started[a]) })
	return folders, nil
}
