package shipping

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"ranktop/procs/wire"
)

// Host is the receiving end, for one agent.
type Host struct {
	// Agent tells this host's partial files from those of others that share its home.
	Agent string

	mu     sync.Mutex
	store  store
	closed bool
}

// Handle carries one step out. It may take long, and is safe for concurrent use.
func (h *Host) Handle(step wire.Ship) (shipped wire.Shipped, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !filepath.IsLocal(step.Run) || filepath.Base(step.Run) != step.Run || step.Run == "." {
		return shipped, fmt.Errorf("%q is no name for a working folder", step.Run)
	}
	if h.closed {
		return shipped, errors.New("the run has ended") // a step of a stopped upload has been overtaken
	}
	h.closed = step.Close
	if h.store.path == "" {
		var found bool
		if h.store, found = storeOf(step.Run); !found && step.Close {
			return shipped, nil
		} else if !found {
			if h.store, err = writableStore(); err != nil {
				return shipped, err
			}
		}
	}
	shipped.Folder = cmp.Or(step.Named, wire.Exact(h.store.work(step.Run)))
	switch {
	case step.Close:
		h.store.prune(h.Agent, time.Now())
		if step.Named == "" {
			shipped.Written, err = removeUntouched(string(shipped.Folder))
		}
	case len(step.Pieces) > 0:
		for _, piece := range step.Pieces {
			err = cmp.Or(err, h.store.receive(h.Agent, piece))
		}
	default:
		err = h.fill(step, &shipped)
	}
	if errno, _ := errors.AsType[syscall.Errno](err); errno == syscall.ENOSPC || errno == syscall.EDQUOT {
		err = fmt.Errorf("%w; free some space for %s, or make %s a link to a larger disk", errno, shipped.Folder, h.store.path)
	}
	return shipped, err
}

func (h *Host) fill(step wire.Ship, shipped *wire.Shipped) error {
	path := string(shipped.Folder)
	if err := errors.Join(os.MkdirAll(h.store.cache(""), 0o700), os.MkdirAll(path, 0o700)); err != nil {
		return err
	}
	f, err := openFolder(path)
	if err != nil {
		return err
	}
	defer f.root.Close()
	due, left, err := f.compare(step.Fill)
	if err != nil {
		return err
	}
	for _, entry := range due {
		if !entry.Mode.IsRegular() || entry.Size == 0 {
			continue
		}
		if err := checkHash(entry.Content); err != nil {
			return err
		}
		if !h.store.has(h.Agent, entry) {
			shipped.Missing = append(shipped.Missing, entry.Content)
		}
	}
	if len(shipped.Missing) > 0 {
		return nil
	}
	if step.Named == "" {
		f.dropAllBut(step.Fill)
	}
	for _, entry := range due {
		if err = f.place(entry, h.store); errors.Is(err, errSpoilt) {
			shipped.Missing, err = append(shipped.Missing, entry.Content), nil
		} else if err != nil {
			break
		}
	}
	if len(left) > 0 {
		shipped.Warnings = append(shipped.Warnings, fmt.Sprintf("in %s, what has changed since it was shipped is left as it is: %s", path, Few(left)))
	}
	if h.store.temporary && step.Named == "" {
		shipped.Warnings = append(shipped.Warnings, "the home folder cannot be written, so the working folder is "+path+", which the system may clear")
	}
	return cmp.Or(err, f.saveRecord())
}
