// Package ledger lets a later process finish the job when a keeper and its agent
// were killed together. Each agent has a file on its host that lists the
// processes it has seen, locked while either of the two lives.
package ledger

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ranktop/procs/inspect"
)

// Marker is the variable that tells whose a process is: "AGENT/WORKER".
const Marker = "RANKTOP_WORKER"

// Folder returns this user's folder on this host. A home folder may be shared
// between hosts, and TMPDIR differs from login to login.
func Folder() (string, error) {
	return privateFolder(fmt.Sprintf("/tmp/ranktop-agents-%d", os.Geteuid()))
}

// privateFolder passes over names that another user has taken, or could write to.
func privateFolder(stem string) (string, error) {
	for path, n := stem, 2; ; path, n = fmt.Sprintf("%s.%d", stem, n), n+1 {
		_ = os.Mkdir(path, 0o700) // Lstat tells
		var stat unix.Stat_t
		if err := unix.Lstat(path, &stat); err != nil {
			return "", err
		}
		ours := int(stat.Uid) == os.Geteuid() && stat.Mode&unix.S_IFMT == unix.S_IFDIR
		if ours && stat.Mode&0o077 == 0 {
			return path, nil
		}
		if n > maxFolderNames {
			return "", fmt.Errorf("%s is not a private folder of this user", stem)
		}
	}
}

// maxFolderNames ends the search on a file system that keeps no owners or modes.
const maxFolderNames = 100

// Create makes and locks an agent's ledger.
func Create(agent string) (*os.File, error) {
	dir, err := Folder()
	if err != nil {
		return nil, err
	}
	// A sweep must not find it before it is locked.
	file, err := os.CreateTemp(dir, ".new-")
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(file.Fd()), unix.LOCK_EX); err == nil {
		err = os.Rename(file.Name(), filepath.Join(dir, agent))
	}
	if err != nil {
		file.Close()
		_ = os.Remove(file.Name())
		return nil, err
	}
	return file, nil
}

const scratchPrefix = ".scratch-"

// Scratch makes a private folder that lasts as long as the agent's ledger.
func Scratch(agent string) (string, error) {
	dir, err := Folder()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, scratchPrefix+agent)
	return dir, os.MkdirAll(dir, 0o700)
}

// Remove deletes the ledger of an agent whose processes have all ended.
func Remove(agent string) {
	if dir, err := Folder(); err == nil {
		_ = os.RemoveAll(filepath.Join(dir, scratchPrefix+agent))
		_ = os.Remove(filepath.Join(dir, agent))
	}
}

// RulesOut reports whether this host keeps ledgers and has none of the agent.
func RulesOut(agent string) bool {
	dir, err := Folder()
	if err == nil {
		_, err = os.Lstat(filepath.Join(dir, agent))
		return errors.Is(err, fs.ErrNotExist)
	}
	return false
}

// Await returns once neither the agent nor its keeper lives, and nothing that they started.
func Await(agent string) {
	if dir, err := Folder(); err == nil {
		settle(dir, agent, unix.LOCK_EX)
	}
}

// Write replaces a ledger's list.
func Write(file *os.File, processes []inspect.Process) {
	text := fmt.Appendf(nil, "%s\n", bootID())
	for _, p := range processes {
		text = fmt.Appendf(text, "%d %d\n", p.PID, p.Start)
	}
	// On a full disk the marker in their environment still finds most.
	if _, err := file.WriteAt(text, 0); err == nil {
		_ = file.Truncate(int64(len(text)))
	}
}

// bootID keeps a list from naming processes of a later boot, where start times begin anew.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// Sweep ends what dead agents have left on this host, and returns how many processes that was.
func Sweep() int {
	dir, err := Folder()
	if err != nil {
		return 0
	}
	entries, _ := os.ReadDir(dir)
	ended := 0
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			ended += settle(dir, entry.Name(), unix.LOCK_EX|unix.LOCK_NB)
		}
	}
	return ended
}

// settle ends what a ledger lists, if it can be locked in this way.
func settle(dir, agent string, lock int) (ended int) {
	file, err := os.Open(filepath.Join(dir, agent))
	if err != nil {
		return 0
	}
	defer file.Close()
	if unix.Flock(int(file.Fd()), lock) != nil || !stillNamed(file) {
		return 0
	}
	ended, all := end(agent, listed(file))
	if all {
		Remove(agent)
	}
	return ended
}

// stillNamed tells a dead agent's ledger from one that was just removed or replaced.
func stillNamed(file *os.File) bool {
	opened, err := file.Stat()
	named, errNamed := os.Stat(file.Name())
	return err == nil && errNamed == nil && os.SameFile(opened, named)
}

func listed(file *os.File) map[inspect.Process]bool {
	known := map[inspect.Process]bool{}
	lines := bufio.NewScanner(file)
	if !lines.Scan() || lines.Text() != bootID() {
		return known
	}
	for lines.Scan() {
		var p inspect.Process
		if _, err := fmt.Sscan(lines.Text(), &p.PID, &p.Start); err == nil {
			known[p] = true
		}
	}
	return known
}

const (
	sweepGrace    = 2 * time.Second
	sweepPatience = 10 * time.Second
)

// end ends the known processes, those with the agent's marker, and all their descendants.
func end(agent string, known map[inspect.Process]bool) (count int, all bool) {
	signalled := map[inspect.Process]bool{}
	for start := time.Now(); time.Since(start) < sweepPatience; time.Sleep(20 * time.Millisecond) {
		var roots []int
		for _, p := range inspect.All() {
			if known[p] || signalled[p] || strings.HasPrefix(inspect.Getenv(p.PID, Marker), agent+"/") {
				roots = append(roots, p.PID)
			}
		}
		alive := inspect.Tree(roots...)
		if len(alive) == 0 {
			return len(signalled), true
		}
		for _, p := range alive {
			if time.Since(start) > sweepGrace {
				_ = p.Signal(syscall.SIGKILL)
			} else if !signalled[p] {
				_ = p.Signal(syscall.SIGTERM)
			}
			signalled[p] = true
		}
	}
	return len(signalled), false
}
