package snapshot

import (
	"cmp"
	"slices"
	"time"
)

// Worker is one row of the table.
type Worker struct {
	ID        int         `json:"id"` // its place in Roles; the rank, for the worker role
	Role      string      `json:"role"`
	Rank      int         `json:"rank"`
	LocalRank int         `json:"local_rank"`
	Host      string      `json:"host"`
	PID       int         `json:"pid"`
	Attempt   int         `json:"attempt"`
	State     WorkerState `json:"state"`
	// Note qualifies the state: "waiting for input", "lost its peer".
	Note     string    `json:"note,omitempty"`
	Joined   bool      `json:"joined"`
	Port     int       `json:"port"`  // reserved for it
	Ports    []int     `json:"ports"` // listening
	Deadline *Deadline `json:"deadline"`
	ExitCode *int      `json:"exit_code"`
	Signal   *string   `json:"signal"`

	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Earlier holds its latest ended attempts, oldest first.
	Earlier []Attempt `json:"earlier,omitempty"`

	Progress
	CPU    float64 `json:"cpu"` // percent of one core
	Memory int64   `json:"memory"`
	Cores  []int   `json:"cores,omitempty"` // pinned to these
	GPUs   []GPU   `json:"gpus,omitempty"`
}

// Progress is what a worker's output tells.
type Progress struct {
	Step    *int64             `json:"step"`
	Total   *int64             `json:"total"`
	Rows    *int64             `json:"rows,omitempty"`
	Metrics map[string]float64 `json:"metrics"`
	// Diverged names the metrics whose latest value is NaN or infinite, which JSON cannot hold.
	Diverged    []string `json:"diverged,omitempty"`
	Rate        float64  `json:"rate,omitempty"` // steps a second
	SecondsLeft float64  `json:"seconds_left,omitempty"`
	// LastLine is the worker's own text: clean it before it reaches a screen.
	LastLine string `json:"last_line,omitempty"`
}

// Attempt is one ended start of a worker.
type Attempt struct {
	Number  int         `json:"attempt"`
	Host    string      `json:"host"`
	Started time.Time   `json:"started,omitzero"`
	Ended   time.Time   `json:"ended,omitzero"`
	State   WorkerState `json:"state"`
	Reason  string      `json:"reason"`
}

// WorkerState is where a worker is in its life.
type WorkerState string

// The states of a worker.
const (
	Pending  WorkerState = "pending"
	Starting WorkerState = "starting"
	Running  WorkerState = "running"
	Stopping WorkerState = "stopping"
	Finished WorkerState = "finished"
	Failed   WorkerState = "failed"
	Killed   WorkerState = "killed"
	Lost     WorkerState = "lost"
)

// Alive reports whether the worker has a process.
func (s WorkerState) Alive() bool {
	return s == Starting || s == Running || s == Stopping
}

// Worker returns the worker with this ID, or nil when the attempt has none.
func (r *Run) Worker(id int) *Worker {
	i, found := slices.BinarySearchFunc(r.Workers, id, func(w Worker, id int) int {
		return cmp.Compare(w.ID, id)
	})
	if !found {
		return nil
	}
	return &r.Workers[i]
}

// Count returns how many workers are in the state.
func (r *Run) Count(state WorkerState) int {
	n := 0
	for i := range r.Workers {
		if r.Workers[i].State == state {
			n++
		}
	}
	return n
}
