package runs

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ranktop/supervisor/journal"
	"ranktop/supervisor/snapshot"
)

// ErrLive means that a supervisor holds the run.
var ErrLive = errors.New("the run is live")

// Lock takes the run for one supervisor, until the file is closed in every
// process that holds it.
func (f Folder) Lock() (*os.File, error) { return f.lock(unix.LOCK_EX) }

// Hold keeps an ended run from starting again, without making it look live.
func (f Folder) Hold() (*os.File, error) { return f.lock(unix.LOCK_SH) }

func (f Folder) lock(how int) (*os.File, error) {
	file, err := os.OpenFile(f.Path(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	// Live holds a shared lock for a moment. A supervisor holds its own from its ending to its exit, which is waited for.
	const round, rounds = 50, 25
	for try := 1; try <= round*rounds && (try%round != 0 || f.hasEnded()); try++ {
		// Any other error means a file system without locks, where a run must still work.
		if err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return file, nil
		}
		time.Sleep(4 * time.Millisecond)
	}
	file.Close()
	return nil, ErrLive
}

func (f Folder) hasEnded() bool {
	run, err := journal.Read(f.Path(JournalFile))
	return err == nil && run.State.Over()
}

// MarkStarted makes the run the newest one.
func (f Folder) MarkStarted(now time.Time) error {
	return os.Chtimes(f.Path(lockFile), now, now)
}

// Live reports whether a supervisor holds the run.
func (f Folder) Live() bool {
	file, err := os.Open(f.Path(lockFile))
	if err != nil {
		return f.justMade()
	}
	defer file.Close()
	err = unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB)
	if err != nil && !errors.Is(err, unix.EWOULDBLOCK) {
		_, err := os.Lstat(f.Path(SocketFile)) // without locks, the socket is the best sign
		return err == nil
	}
	return err != nil
}

// Stored returns the run as its journal has it. A run without an ending whose
// supervisor is gone is lost.
func (f Folder) Stored() (*snapshot.Run, error) {
	live := f.Live() // first: a supervisor writes its ending before it lets go
	run, err := journal.Read(f.Path(JournalFile))
	if errors.Is(err, fs.ErrNotExist) {
		run, err = &snapshot.Run{}, nil
	}
	if err != nil {
		return nil, err
	}
	if v := run.Verdict; v != nil { // the folder may have been renamed or moved
		if within, found := strings.CutPrefix(v.Log, run.Folder+"/"); found {
			v.Log = f.Path(within)
		}
	}
	run.Name, run.Folder = f.Name(), string(f)
	run.State = cmp.Or(run.State, snapshot.RunStarting)
	if run.Started.IsZero() {
		run.Started = f.started()
	}
	if !live && !run.State.Over() {
		markLost(run)
	}
	return run, nil
}

func markLost(run *snapshot.Run) {
	run.State, run.Waiting, run.Deadline, run.Prompt = snapshot.RunLost, "", nil, nil
	for i := range run.Workers {
		if w := &run.Workers[i]; w.State.Alive() {
			w.State, w.Deadline = snapshot.Lost, nil
		}
	}
	for i := range run.Hosts {
		if h := &run.Hosts[i]; h.AgentPID != 0 {
			h.State, h.Unconfirmed = snapshot.HostLost, true
		}
	}
}
