// Package keeper is the process above a host's agent. It does nothing until the
// agent dies, and then ends whatever the agent has left.
package keeper

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"ranktop/procs/family"
	"ranktop/procs/ledger"
	"ranktop/procs/wire"
)

// The hidden commands under which the binary runs on a host.
const (
	Command      = "__keeper"
	AgentCommand = "__agent"
)

// The descriptors that an agent inherits beside its link.
const (
	// LifelineFD reaches its end when the keeper dies.
	LifelineFD = 3
	// LedgerFD is the ledger, or the null device on a host that can store none.
	LedgerFD = 4
)

// Args are the arguments of a keeper, which passes them on to its agent.
type Args struct {
	// ID names the agent on its host. It is no secret.
	ID    string
	Grace time.Duration
	// Workers is about how many the agent will run.
	Workers int
}

// Words is the command line after the program's name.
func (a Args) Words() []string {
	return []string{Command, a.ID, a.Grace.String(), strconv.Itoa(a.Workers)}
}

// ParseArgs reads the words after the command.
func ParseArgs(words []string) (Args, error) {
	if len(words) != 3 {
		return Args{}, fmt.Errorf("%s is started by `ranktop run`, not by hand", Command)
	}
	grace, err := time.ParseDuration(words[1])
	workers, errWorkers := strconv.Atoi(words[2])
	return Args{ID: words[0], Grace: grace, Workers: workers}, cmp.Or(err, errWorkers)
}

// Main runs a keeper whose standard input and output are the link.
func Main(words []string) error {
	args, err := ParseArgs(words)
	if err != nil {
		return err
	}
	// A run that starts again must not overlap with its earlier workers.
	dismiss(args.ID)
	ledger.Await(args.ID)

	reaped := make(chan struct{}, 1)
	kin := family.Adopt(func() {
		select {
		case reaped <- struct{}{}:
		default:
		}
	})
	book, err := ledger.Create(args.ID)
	if err != nil {
		if book, err = os.Open(os.DevNull); err != nil {
			return err
		}
	}
	defer book.Close()
	lifeline, held, err := os.Pipe()
	if err != nil {
		return err
	}
	defer held.Close()
	defer lifeline.Close()
	self, err := Self()
	if err != nil {
		return err
	}
	agent, exited := 0, make(chan struct{})
	err = kin.Start(family.Child{
		Path: self, Args: append([]string{os.Args[0], AgentCommand}, words...), Env: os.Environ(),
		Files:   withRoom([]uintptr{0, 1, 2, LifelineFD: lifeline.Fd(), LedgerFD: book.Fd()}, args.Workers),
		Started: func(pid int) { agent = pid }, Exited: func(syscall.WaitStatus) { close(exited) },
	})
	if err != nil {
		return fmt.Errorf("cannot start the agent: %w", err)
	}

	// Signals are caught rather than ignored, which workers would inherit.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	for agent != 0 {
		select {
		case sig := <-signals:
			if sig == syscall.SIGTERM {
				kin.Signal(syscall.SIGTERM, agent)
			}
		case <-exited:
			agent = 0
		}
	}
	endAll(kin, args.Grace, reaped)
	ledger.Remove(args.ID)
	wire.SayFarewell(os.Stdout) // after a job's end, no new login could tell
	return nil
}

// withRoom pads the agent's descriptors with closed ones, so that its table is
// grown before it has threads. Afterwards each doubling stalls it for some 10 ms.
func withRoom(files []uintptr, workers int) []uintptr {
	const spare, closed = 64, ^uintptr(0)
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // without it there is no padding
	size := min(3*workers+spare, int(min(limit.Cur, 1<<20))-spare)
	return append(files, slices.Repeat([]uintptr{closed}, max(0, size-len(files)))...)
}

// Self returns a path that runs this very program, even after an upgrade has replaced its file.
func Self() (string, error) {
	path, err := os.Executable()
	onDisk, errOnDisk := os.Stat(path)
	running, errRunning := os.Stat("/proc/self/exe")
	if errRunning == nil && (errOnDisk != nil || !os.SameFile(onDisk, running)) {
		return "/proc/self/exe", nil
	}
	return path, err
}

func endAll(kin *family.Family, grace time.Duration, reaped <-chan struct{}) {
	killAt := time.Now().Add(grace)
	for asked := map[int]bool{}; ; {
		children := kin.Orphans(func(pids []int) {
			for _, pid := range pids {
				if time.Now().After(killAt) {
					family.End(syscall.SIGKILL, pid)
				} else if !asked[pid] {
					family.End(syscall.SIGTERM, pid)
				}
				asked[pid] = true
			}
		})
		if children == 0 {
			return
		}
		select {
		case <-reaped:
		case <-time.After(50 * time.Millisecond): // nothing tells of an orphan whose parent was not ours
		}
	}
}
