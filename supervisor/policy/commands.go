package policy

import (
	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
)

// Command is something for the driver to do: one of the types in this file.
type Command any

// Connect starts an agent on a host. It is answered with HostUp or HostDown.
type Connect struct {
	Host int
	// Patient keeps trying a host that was lost, and reports only its return.
	Patient bool
}

// Disconnect gives a host's link up. Nothing more is heard from it.
type Disconnect struct{ Host int }

// Arrange reserves ports and opens the tracker for an attempt.
type Arrange struct {
	Attempt int
	Seats   []job.Seat
}

// Start starts workers, on whichever hosts they are seated.
type Start struct {
	Workers []wire.Ref
	// Empty holds the workers that have no rows, by ID.
	Empty map[int]bool
}

// Renew readies a worker's seat for its next attempt.
type Renew struct {
	wire.Ref
	FreshPort bool
}

// Tell sends a message to a host's agent.
type Tell struct {
	Host    int
	Message wire.Message
}

// RunHooks runs the hooks of a point.
type RunHooks struct {
	Point job.HookPoint
	// Worker is set for hooks that run on a worker's host. Otherwise only its Attempt is.
	Worker wire.Ref
	// Outcome, for after-hooks, is a state such as "failed", and Code its exit code.
	Outcome string
	Code    int
	Verdict *snapshot.Verdict
}

// InterruptHooks ends the hooks that run beside the supervisor.
type InterruptHooks struct{ Kill bool }

// SaveStacks stores the latest stacks, before the workers that have them are stopped.
type SaveStacks struct{}

// Finish is the last command.
type Finish struct{}
