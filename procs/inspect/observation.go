package inspect

import (
	"net/netip"
	"time"
)

// Observation is what one worker's processes are doing at one moment. All
// counters only grow. Its slices are shared with later observations, so nobody
// may change them. Its text comes from the worker and is not safe to print raw.
type Observation struct {
	// Unchanged says that nothing has run since the last observation, so this
	// one need not be passed on.
	Unchanged bool `json:"unchanged,omitempty"`

	CPU         time.Duration `json:"cpu"`
	FileRead    int64         `json:"file_read,omitempty"`
	FileWritten int64         `json:"file_written,omitempty"`
	Received    int64         `json:"received,omitempty"` // over TCP
	Sent        int64         `json:"sent,omitempty"`
	// Ends has the local ends of its TCP connections, by which another
	// worker's Wait.Peers can be traced to this one.
	Ends []netip.AddrPort `json:"ends,omitempty"`

	Processes []Activity `json:"processes"` // the worker's own comes first
}

// Activity is what one process is doing.
type Activity struct {
	PID     int           `json:"pid"`
	Parent  int           `json:"parent"`
	Command string        `json:"command"`
	CPU     time.Duration `json:"cpu"`
	Python  bool          `json:"python,omitempty"`
	// Go marks a worker on ranktop's Go library. Its one thread stands for the
	// goroutine that trains, and has the counters of all.
	Go bool `json:"go,omitempty"`
	// MPI and CUDA say what it has loaded. Both wait by spinning.
	MPI  bool `json:"mpi,omitempty"`
	CUDA bool `json:"cuda,omitempty"`
	// Denied says why its stacks cannot be read, and what would allow it.
	Denied string `json:"denied,omitempty"`
	// Threads has the main thread first. Of a Python process's others, only
	// those that run Python code are listed.
	Threads []Thread `json:"threads"`
}

// Thread is one thread's state, counters and stack.
type Thread struct {
	ID      int           `json:"id"` // 0 where only the stack is known
	State   State         `json:"state,omitempty"`
	Wait    Wait          `json:"wait,omitzero"`
	CPU     time.Duration `json:"cpu,omitempty"`
	Wakes   int64         `json:"wakes,omitempty"`   // voluntary context switches
	Read    int64         `json:"read,omitempty"`    // bytes, from files, pipes and terminals
	Written int64         `json:"written,omitempty"` // likewise
	Frames  []Frame       `json:"frames,omitempty"`  // innermost first
}

// State is a thread's standing with the scheduler.
type State string

// The states of a thread.
const (
	Running State = "running" // or ready to
	Blocked State = "blocked"
	Stopped State = "stopped" // by a signal or a debugger
)

// Wait is what a blocked thread waits for.
type Wait struct {
	On     Object           `json:"on,omitempty"`
	Call   string           `json:"call,omitempty"`   // the system call
	Target string           `json:"target,omitempty"` // a path or address
	Peers  []netip.AddrPort `json:"peers,omitempty"`  // the far ends, on Network
	Child  int              `json:"child,omitempty"`  // the pid, on a certain Child
	Timed  bool             `json:"timed,omitempty"`  // it will give up by itself
	Left   time.Duration    `json:"left,omitempty"`   // of a Sleep, a timed Lock or an epoll, at most; 0 if unknown
}

// Object is a kind of thing to wait on. It is empty where that is unknown.
type Object string

// The things that threads wait on.
const (
	Sleep    Object = "sleep"
	Lock     Object = "lock" // any futex: also a queue, a condition, another thread
	FileLock Object = "file lock"
	Child    Object = "child"
	Pipe     Object = "pipe" // or a FIFO, or a Unix socket
	Input    Object = "input"
	Storage  Object = "storage" // or anything else that cannot be interrupted
	Network  Object = "network"
	Clients  Object = "clients" // a listening socket
)

// Frame is one call in a stack.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	User     bool   `json:"user,omitempty"` // the user's own code, not a library's
	// Source is a user frame's line, and Loop the head of the innermost Python
	// loop around it in the same function. LoopBreaks says that the loop's body
	// has a break or return.
	Source     string `json:"source,omitempty"`
	Loop       string `json:"loop,omitempty"`
	LoopBreaks bool   `json:"loop_breaks,omitempty"`
	LoopBody   Body   `json:"loop_body,omitempty"`
	// Variables changes when one of a user frame's variables does.
	Variables uint32 `json:"variables,omitempty"`
	// Suspended marks a coroutine of the main task of a resting asyncio event loop.
	Suspended bool `json:"suspended,omitempty"`
}

// Body is what a loop does on each turn, by the look of its lines.
type Body string

// The bodies of loops.
const (
	Waits Body = "waits" // it sleeps, tests and logs, and sets no variable
	Asks  Body = "asks"  // it also counts its tries, or keeps an answer to test it
	Works Body = "works" // anything else
)
