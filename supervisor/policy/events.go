package policy

import (
	"time"

	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/launch"
	"ranktop/supervisor/snapshot"
)

// Event is something that has happened: one of the types in this file, or an
// agent's wire.Started, Exited, Orphaned, Gone, Listening, Progress or Tracked.
type Event any

// Tick says that time has passed. The first one starts the run, and the next is due at Run.Wake.
type Tick struct{}

// Paused says that the supervisor was suspended, which no deadline may count.
type Paused struct{ For time.Duration }

// Noted adds a line to the run's story.
type Noted struct {
	Level snapshot.Level
	Text  string
}

// HostNews says what a host's link is doing: "uploading".
type HostNews struct {
	Host int
	Text string
}

// HostUp says that a new agent has answered.
type HostUp struct {
	Host    int
	Welcome wire.Welcome
}

// HostSilent says that a host has not been heard for a while.
type HostSilent struct {
	Host int
	For  time.Duration
}

// HostHeard says that a silent host has been heard again.
type HostHeard struct{ Host int }

// HostDown says that a host could not be reached, or that its agent has ended
// and left nothing behind.
type HostDown struct {
	Host   int
	Reason string
}

// HostResigned passes on a host's wire.Resigned.
type HostResigned struct {
	Host int
	wire.Resigned
}

// HostRead passes on a host's wire.Readings.
type HostRead struct {
	Host      int
	RoundTrip time.Duration
	wire.Readings
}

// HostClear passes on a host's wire.Clear.
type HostClear struct{ Host int }

// Arranged answers Arrange.
type Arranged struct {
	Attempt int
	Posts   []launch.Post
	Sites   map[int]*launch.Site
	Tracker string // its address, or "" when ranktop serves none
	// Faults holds what went wrong, by host. With any, the rest is unset.
	Faults map[int]wire.Failure
}

// Renewed answers Renew.
type Renewed struct {
	wire.Ref
	Port int
}

// HooksDone answers RunHooks.
type HooksDone struct {
	Point  job.HookPoint
	Worker wire.Ref
	// Failure is the first, if any hook failed.
	Failure *wire.Failure
}

// Diagnosed is the latest judgement of the running job.
type Diagnosed struct {
	Attempt int
	Verdict *snapshot.Verdict // nil while the job moves
	// Notes qualify the culprits' states, by ID.
	Notes map[int]string
}

// StopAsked asks to end the run. A second one kills.
type StopAsked struct {
	Kill bool
	// Terminated is set when SIGTERM asked, rather than a person.
	Terminated bool
}

// The other requests of a user, which Run.Refusal checks first. Worker is an ID or AllWorkers.
type (
	// RestartAsked costs no restart from the budget.
	RestartAsked struct{ Worker int }
	// SignalAsked names the signal as in "SIGUSR1".
	SignalAsked struct {
		Worker int
		Signal string
	}
	// ExtendAsked moves the running timeouts.
	ExtendAsked struct {
		Worker int
		By     time.Duration
	}
	// BlacklistAsked moves the job off a host.
	BlacklistAsked struct{ Host string }
	// ReadmitAsked lets the next attempt use a host again.
	ReadmitAsked struct{ Host string }
)

// AllWorkers stands for the whole job in a request.
const AllWorkers = -1
