// Package control is the socket between a run's supervisor and its clients:
// snapshots go out and requests come in. The socket lies in the run's private
// folder, so only its owner can reach it.
package control

import (
	"time"

	"ranktop/supervisor/snapshot"
)

// Op is what a client asks for.
type Op string

// The requests, with the fields of Request that each reads.
const (
	Stop      Op = "stop"      // with grace; a second one kills
	Kill      Op = "kill"      // at once
	Restart   Op = "restart"   // Worker
	Signal    Op = "signal"    // Worker, Signal
	Extend    Op = "extend"    // Worker, By: moves the running timeouts
	Blacklist Op = "blacklist" // Host
	Readmit   Op = "readmit"   // Host
	Answer    Op = "answer"    // Prompt, Data
	Input     Op = "input"     // Worker, Data, and Rows and Columns when set; Ctrl-C interrupts
	Describe  Op = "describe"  // Worker; gives Reply.Details
	Stacks    Op = "stacks"    // Native; gives Reply.Stacks

	watch Op = "watch"
)

// AllWorkers as Request.Worker means the whole job.
const AllWorkers = -1

// Request is one thing that a client asks of a run.
type Request struct {
	Op      Op
	Worker  int           // an ID, or AllWorkers
	Signal  string        `json:",omitempty"` // such as "SIGUSR1"
	By      time.Duration `json:",omitempty"`
	Host    string        `json:",omitempty"`
	Prompt  int           `json:",omitempty"`
	Data    []byte        `json:",omitempty"`
	Rows    int           `json:",omitempty"`
	Columns int           `json:",omitempty"`
	Native  bool          `json:",omitempty"`
}

// Reply answers a Request.
type Reply struct {
	Error   string   `json:",omitempty"`
	Details *Details `json:",omitempty"`
	// Stacks is the merged tree, as lines that hold workers' own text.
	Stacks []string `json:",omitempty"`
}

// Details is what a snapshot is too small to say of a worker.
type Details struct {
	Command     []string            `json:"command"`     // without secrets
	Environment []string            `json:"environment"` // NAME=value, without secrets
	Workdir     string              `json:"workdir"`
	Terminal    bool                `json:"terminal"`  // it has one, not pipes
	Processes   []Process           `json:"processes"` // parents before their children
	Links       []string            `json:"links"`     // its place at the tracker, in words
	Deadlines   []snapshot.Deadline `json:"deadlines"`
}

// Process is one process of a worker's tree.
type Process struct {
	PID     int    `json:"pid"`
	Depth   int    `json:"depth"`
	Command string `json:"command"`
}
