// Package snapshot describes a run at one moment. Every view reads this one
// type, and its JSON is both what `status --json` prints and what the journal
// stores. A published snapshot is never changed, so it may be shared freely.
package snapshot

import "time"

// Run is a whole run at one moment.
type Run struct {
	Header
	Hosts   []Host   `json:"hosts"`
	Workers []Worker `json:"workers"` // ordered by ID
	Events  []Event  `json:"events"`  // the newest MaxEvents, oldest first
}

// Header is what is said of the run as a whole.
type Header struct {
	Name     string   `json:"run"`
	State    RunState `json:"state"`
	Attempt  int      `json:"attempt"`
	ExitCode *int     `json:"exit_code"`
	PID      int      `json:"pid"`
	Machine  string   `json:"machine"` // where the supervisor runs
	Folder   string   `json:"folder"`
	Workdir  string   `json:"workdir"`
	Roles    Roles    `json:"roles"`

	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`

	Restarts    int `json:"restarts"`
	MaxRestarts int `json:"max_restarts"`
	// WholeJobOnly says why one worker cannot be restarted alone; empty when it can.
	WholeJobOnly string `json:"whole_job_only,omitempty"`

	Tracker *Tracker `json:"tracker"`
	// Waiting says what the run waits for: "3 of 4 joined, waiting for rank 2".
	Waiting  string    `json:"waiting,omitempty"`
	Deadline *Deadline `json:"deadline"`
	Verdict  *Verdict  `json:"verdict"`
	Prompt   *Prompt   `json:"prompt,omitempty"`

	// Forwarded names the variables that travel to remote hosts.
	Forwarded []string `json:"forwarded,omitempty"`
	// Kept says where workers have left files of their own, in sentences.
	Kept []string `json:"kept,omitempty"`
	// DroppedBytes counts output that could not be stored.
	DroppedBytes int64 `json:"dropped_bytes,omitempty"`
}

// RunState is where a run is in its life.
type RunState string

// The states of a run.
const (
	RunStarting   RunState = "starting"
	RunRunning    RunState = "running"
	RunRestarting RunState = "restarting"
	RunStopping   RunState = "stopping"
	RunSucceeded  RunState = "succeeded"
	RunFailed     RunState = "failed"
	RunStopped    RunState = "stopped"
	RunLost       RunState = "lost" // its supervisor died
)

// Over reports whether the run has ended.
func (s RunState) Over() bool {
	return s == RunSucceeded || s == RunFailed || s == RunStopped || s == RunLost
}

// Tracker is the rendezvous of the current attempt.
type Tracker struct {
	Address  string `json:"address"`
	Protocol string `json:"protocol"` // empty until a worker has joined
	Joined   int    `json:"joined"`
	Size     int    `json:"size"`
}

// Deadline is a running timeout.
type Deadline struct {
	Name string    `json:"name"`
	At   time.Time `json:"at"`
}

// Prompt is a question from ssh that waits for the user.
type Prompt struct {
	ID   int    `json:"id"`
	Host string `json:"host"`
	Text string `json:"text"`
	Echo bool   `json:"echo"`
}

// Host is one machine of a run.
type Host struct {
	Name     string    `json:"name"`
	State    HostState `json:"state"`
	AgentPID int       `json:"agent_pid"`
	Slots    int       `json:"slots,omitempty"`
	Remote   bool      `json:"remote"`
	// Detail says what the link is doing, or why the host is out.
	Detail        string    `json:"detail,omitempty"`
	Address       string    `json:"address,omitempty"` // what peers dial
	AddressReason string    `json:"address_reason,omitempty"`
	Deadline      *Deadline `json:"deadline,omitempty"`
	// Unconfirmed is set when the run ended without word that the host is clean.
	Unconfirmed bool `json:"unconfirmed,omitempty"`

	RoundTripSeconds float64 `json:"round_trip_seconds,omitempty"`
	Cores            int     `json:"cores,omitempty"`
	Load             float64 `json:"load,omitempty"`
	MemoryUsed       int64   `json:"memory_used,omitempty"`
	MemoryTotal      int64   `json:"memory_total,omitempty"`
	GPUs             []GPU   `json:"gpus,omitempty"`
}

// HostState is the condition of a host's link.
type HostState string

// The states of a host.
const (
	HostSpare       HostState = "spare" // not needed, so not contacted
	HostConnecting  HostState = "connecting"
	HostUp          HostState = "up"
	HostSilent      HostState = "silent"
	HostLost        HostState = "lost"
	HostBlacklisted HostState = "blacklisted"
)

// GPU is one device. In a Worker, MemoryUsed is that worker's share.
type GPU struct {
	Index       int    `json:"index"` // physical, as nvidia-smi shows it
	Name        string `json:"name,omitempty"`
	Utilization int    `json:"utilization"`
	MemoryUsed  int64  `json:"memory_used"`
	MemoryTotal int64  `json:"memory_total"`
}

// Event is one line of the run's story.
type Event struct {
	Seq     int       `json:"seq"` // from 1
	At      time.Time `json:"at"`
	Level   Level     `json:"level"`
	Attempt int       `json:"attempt"`
	Text    string    `json:"text"`
	// Closing marks the failure that ends the run, which its summary repeats.
	Closing bool `json:"closing,omitempty"`
}

// MaxEvents bounds the events that a snapshot holds. The journal has them all.
const MaxEvents = 5000

// Level is how much an event matters.
type Level string

// The levels of an event. Plain output leaves Detail out.
const (
	Detail  Level = "detail"
	Info    Level = "info"
	Warning Level = "warning"
	Error   Level = "error"
)
