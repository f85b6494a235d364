package wire

import (
	"time"

	"ranktop/procs/inspect/gpu"
)

// Protocol changes whenever a message does.
const Protocol = 2

// Failure is the reply to a request that could not be met.
type Failure struct {
	Text string
	// Code is 126 or 127 when the job's command is at fault, and else 0.
	Code int `json:",omitempty"`
}

func (f Failure) Error() string { return f.Text }

// Done is the reply to a request that has nothing to tell. As a request it acknowledges Welcome, and times the link.
type Done struct{}

// Hello is the first request. Its reply is Welcome.
type Hello struct {
	Protocol int
	// Secret lets the agents of a run recognise each other.
	Secret []byte
	// Env is added to the agent's own environment, and PathPrefix put before its PATH.
	Env, PathPrefix Words
	// Resumable links are dialled again when they break. For others a break is the end.
	Resumable bool
	// Lease is the silence after which the agent ends its workers, with Fence
	// between SIGTERM and SIGKILL. 0 is for ever.
	Lease, Fence time.Duration
	// Peers asks for Welcome.Addresses, and Pins for Welcome.Nodes.
	Peers, Pins bool
}

// Welcome describes the host.
type Welcome struct {
	PID int
	// Binary is a path that runs this program there.
	Binary string
	Now    time.Time
	// Addresses are the host's own, the likeliest to be reachable first.
	Addresses []string
	// Nodes lists the CPUs that workers may use by NUMA node, a core's threads side by side.
	Nodes  [][]int
	Cores  int
	Memory int64
	GPUs   []gpu.Device
	// VisibleGPUs is the host's CUDA_VISIBLE_DEVICES, if it has one.
	VisibleGPUs *string
	// Scratch is a private folder for the length of the run, or "" when the host has no room.
	Scratch string
	// Warnings are sentences for the user.
	Warnings []string
}

// PortRange is an inclusive range. The zero value means any free port.
type PortRange struct{ First, Last int }

// Prepare readies the host for an attempt. Its reply is Prepared.
type Prepare struct {
	Workdir Exact
	// Programs must be runnable there, and Scripts readable.
	Programs, Scripts Words
	Ports             int // how many to reserve
	// Listen is set on the host that will run the tracker.
	Listen *Listen `json:",omitempty"`
	// FreePort asks for a port of this range, for a worker to serve the others on.
	FreePort *PortRange `json:",omitempty"`
}

// Listen says where the tracker listens.
type Listen struct {
	Ports  PortRange
	Public bool // to other hosts too
}

// Prepared holds the ports.
type Prepared struct {
	Ports                 []int
	TrackerPort, FreePort int
}

// Reserve asks for one more port. Its reply is Prepared.
type Reserve struct{}

// Meet makes the agent dial the tracker's host. Its reply is Met.
type Meet struct {
	Addresses []string // the best first
	Port      int
	// Trial hangs up again, instead of staying to vouch for this host's workers.
	Trial bool
}

// Met is the best route to the tracker's host.
type Met struct {
	Address string // that answered
	Source  string // this host's address on that route
}

// OpenTracker starts serving workers. Its reply is Done.
type OpenTracker struct {
	Attempt int
	// Addresses and IDs are the members', by tracker rank.
	Addresses []string
	IDs       []int
}

// Start starts workers. Each gives Started, and then Exited and Gone unless it could not start.
type Start struct {
	// Env is set for all of them, and Defaults where the host has no value.
	Env, Defaults Words
	// InterfaceVariables default to the name of the interface that has Address.
	Address            string
	InterfaceVariables []string
	Terminals          bool
	// WatchLibraries asks which frameworks they load.
	WatchLibraries bool
	// Files are written first, by path.
	Files   map[string]string `json:",omitempty"`
	Workers []Launch
}

// Ref names one attempt of one worker.
type Ref struct{ ID, Attempt int }

// Launch is one worker to start.
type Launch struct {
	Ref
	Args, Env   Words
	Defaults    Words `json:",omitempty"`
	TrackerRank int   // or tracker.NoRank
	Cores       []int `json:",omitempty"`
	// AwaitPort, when it starts to listen, is reported with Listening.
	AwaitPort int `json:",omitempty"`
	// Preload is set for a Python command that is to be forked from a warm interpreter.
	Preload *Preload `json:",omitempty"`
}

// Preload says what that interpreter imports.
type Preload struct {
	Modules []string
	// Env is the part of the launch's Env that imports may depend on.
	Env Words
}

// Stop ends workers: SIGTERM once, or SIGKILL.
type Stop struct {
	IDs []int `json:",omitempty"`
	// All takes in hooks and processes that belong to no worker, and is answered with Clear.
	All  bool `json:",omitempty"`
	Kill bool `json:",omitempty"`
	// Hooks, with All, takes in the spared hooks too.
	Hooks bool `json:",omitempty"`
	// Held waits a moment, since the scheduler may be about to signal the workers itself.
	Held bool `json:",omitempty"`
}

// Signal sends a signal, by a name such as "SIGUSR1", to workers' main processes.
type Signal struct {
	IDs  []int
	Name string
}

// Input goes to a worker's standard input.
type Input struct {
	ID            int
	Data          []byte
	Rows, Columns int
}

// Feed is a piece of a file for a worker's standard input, or without Data its end. Its reply is Done.
type Feed struct {
	ID   int
	Data []byte
}

// Forget tells the tracker that a rank has died and will join anew. Its reply is Done.
type Forget struct {
	TrackerRank int
	Successor   Ref
}

// Hook runs a shell command. Its reply is HookResult.
type Hook struct {
	Command Exact
	// Spared hooks run on when their attempt ends.
	Spared bool
	// Workdir is set for an agent that has had no Prepare.
	Workdir Exact
	Env     Words
}

// HookResult is how a hook ended.
type HookResult struct {
	Code   int // 128 plus the signal, if one ended it
	Output string
}

// Describe asks about a worker. Its reply is Description.
type Describe struct{ ID int }

// Description is a worker as it was started, secrets included, and its processes now.
type Description struct {
	Args, Env []string
	Workdir   string
	Terminal  bool // it has one, not pipes
	Processes []Process
}

// Process is one process of a worker's tree.
type Process struct {
	PID, Depth int
	Command    string
}

// Debug asks for native frames, which stops workers for a moment. Its reply is Debugged.
type Debug struct{}

// Suspend holds the lease while the supervisor is suspended. Its reply is Done.
type Suspend struct{ Suspended bool }

// Finish asks for the last output. After its reply, Finished, the agent ends with the stream.
type Finish struct{}

// Finished counts the output that the host had no room to keep.
type Finished struct{ DroppedBytes int64 }
