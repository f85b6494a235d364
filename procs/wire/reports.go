package wire

import (
	"net/netip"
	"time"

	"ranktop/procs/inspect"
	"ranktop/procs/inspect/gpu"
	"ranktop/procs/progress"
	"ranktop/tracker"
)

// Started says that a worker runs, or why it could not start.
type Started struct {
	Ref
	PID     int      `json:",omitempty"`
	Failure *Failure `json:",omitempty"`
}

// Exited says that a worker's main process has ended.
type Exited struct {
	Ref
	Code   int    `json:",omitempty"`
	Signal string `json:",omitempty"`
	// Stopped is set when the agent had asked it to end.
	Stopped bool `json:",omitempty"`
	// OutOfMemory is set when the kernel has lately killed for want of memory.
	OutOfMemory bool              `json:",omitempty"`
	Libraries   inspect.Libraries `json:",omitzero"`
	LastWords   LastWords         `json:",omitzero"`
}

// LastWords is the end of a worker's output.
type LastWords struct {
	Stdout, Stderr string `json:",omitempty"`
	// Ago is the time since it last wrote to stderr.
	Ago time.Duration `json:",omitempty"`
	// WentOn is set when it wrote to stdout after that.
	WentOn bool `json:",omitempty"`
}

// Gone says that a worker's descendants have ended too.
type Gone struct{ Ref }

// Orphaned says that a worker which succeeded has left a process running, which is now told to end.
type Orphaned struct {
	Ref
	Command string
}

// Clear says that no process is left, after a Stop of all.
type Clear struct{}

// Listening says that a worker listens on its AwaitPort.
type Listening struct{ Ref }

// Progress holds the workers whose output has told something new.
type Progress struct{ Workers []WorkerProgress }

// WorkerProgress is one worker's part of Progress.
type WorkerProgress struct {
	Ref
	progress.Report
}

// Readings come once a second, while the link is in touch.
type Readings struct {
	Load       float64
	MemoryUsed int64
	GPUs       []gpu.Device `json:",omitempty"`
	// Workers holds those whose reading has changed.
	Workers []Reading `json:",omitempty"`
	// Observed holds those that have run, or whose traceback has come or gone.
	Observed []Observed `json:",omitempty"`
	// The tracker's host adds who waits there, and NCCL's count of collectives by rank.
	Waits       []tracker.Wait `json:",omitempty"`
	Collectives map[int]int64  `json:",omitempty"`
}

// Observed is what one worker is doing. A nil field is as it was.
type Observed struct {
	Ref
	Observation *inspect.Observation `json:",omitempty"`
	// Traceback is empty unless the worker has just printed one, or nothing since.
	Traceback *LastWords `json:",omitempty"`
}

// Debugged holds observations with native frames.
type Debugged struct {
	Observed []Observed
	// Problem says why some are missing.
	Problem string
}

// Reading is what one worker takes from its host.
type Reading struct {
	Ref
	CPU     float64 `json:",omitempty"` // percent of one core
	Memory  int64   `json:",omitempty"`
	Ports   []int   `json:",omitempty"`
	Writing bool    `json:",omitempty"`
	// GPUMemory is what its processes hold, by device index.
	GPUMemory map[int]int64 `json:",omitempty"`
}

// Tracked is an event of the tracker that this host runs.
type Tracked struct {
	Attempt int
	tracker.Event
}

// Resigned says that the agent is ending its workers unasked, and then itself.
type Resigned struct {
	Reason string
	// Terminated is set when SIGTERM was the reason, as at a scheduler's time limit.
	Terminated bool
}

// The rest passes between agents: the tracker's host asks the others who is calling.

// Member introduces a host. Its reply is Done.
type Member struct{ Addresses []netip.Addr }

// Vouch asks about the client end of a connection. Its reply is Vouched.
type Vouch struct {
	Client, Server netip.AddrPort
	// Hint is set when the rank is wanted, which costs more to find.
	Hint *tracker.Hint `json:",omitempty"`
}

// Vouched is what a host knows of a connection.
type Vouched struct {
	Found bool // the connection starts on this host
	Ours  bool // in a process of the run's user
	UID   int
	Rank  int
}
