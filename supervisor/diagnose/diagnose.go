// Package diagnose tells a stuck job from a slow one, and names the rank and the
// line. It has no clock, goroutine or I/O: samples go in, a finding comes out.
// docs/hangs.md explains the rules.
package diagnose

import (
	"time"

	"ranktop/procs/inspect"
	"ranktop/supervisor/snapshot"
)

// How long a job must stand still before it is reported.
const (
	patience        = 3 * time.Second  // where the signs are clear
	somePatience    = 6 * time.Second  // where an answer or the end of a loop may yet come
	morePatience    = 8 * time.Second  // where healthy jobs look the same for a while
	longPatience    = 30 * time.Second // where they often do
	servicePatience = 2 * time.Minute  // one fsync, or one answer of a model, can take this long
	promptPatience  = time.Second      // piped input is gone by then
)

// Worker is what is known of one started worker in one round.
type Worker struct {
	ID   int    `json:"id"`             // as numbered by snapshot.Roles
	Host string `json:"host,omitempty"` // may be empty if there is only one
	// Observation is the latest one, new or not. It is nil where that cannot be
	// trusted, as on a silent host.
	Observation *inspect.Observation `json:"observation,omitempty"`

	Exited   bool `json:"exited,omitempty"`
	ExitCode int  `json:"exit_code,omitempty"`

	Step        int64      `json:"step,omitempty"`        // any change is progress
	Collectives int64      `json:"collectives,omitempty"` // launched in the NCCL communicator of all ranks; 0 if unknown
	LastLine    string     `json:"last_line,omitempty"`   // of its output
	Exception   *Exception `json:"exception,omitempty"`   // if that output ends in one

	// WaitsFor and Missing are the tracker's word on it: what completes "waits
	// for …", and the IDs of those that it lacks.
	WaitsFor string `json:"waits_for,omitempty"`
	Missing  []int  `json:"missing,omitempty"`
}

// Exception is a traceback in a worker's output, which it may have caught.
type Exception struct {
	Text string    `json:"text"` // such as "KeyError: 'y'"
	File string    `json:"file"` // of the innermost frame in the user's code
	Line int       `json:"line"`
	At   time.Time `json:"at"`
}

// Finding says what holds a job up. Its sentences hold no control characters.
type Finding struct {
	Kind     snapshot.Kind // Hang, Input, Straggler or Stall
	Raised   bool          // a Hang whose culprit has raised and does not exit
	Since    time.Time
	Culprits []Culprit // none if no rank stands out
	Waiters  []int     // IDs
	Summary  []string  // a sentence on the culprits, then one on the waiters if there are any
	Evidence []string
}

// Culprit is a worker to blame, at its innermost frame in the user's code.
type Culprit struct {
	ID       int
	File     string
	Line     int
	Function string
	State    string // for its row, such as "waiting for input"
}

// Doctor follows one attempt of a job.
type Doctor struct {
	roles    snapshot.Roles
	tracks   map[int]*track
	examined time.Time
	pauses   pauses
	told     *Finding // by the last round
	lags     uint64   // a bit for each of the last rounds: most waited for a few
}

// New returns a Doctor that has seen nothing.
func New(roles snapshot.Roles) *Doctor { return &Doctor{roles: roles} }

// Examine takes in one round and returns what is wrong now, or nil. It is to be
// called about once a second, with all workers in the order of their IDs.
func (d *Doctor) Examine(now time.Time, workers []Worker) *Finding {
	// After a suspension, or a step of the clock, nobody knows what has stood still.
	if gap := now.Sub(d.examined); gap < 0 || gap > longPatience {
		d.tracks, d.pauses.open, d.told = nil, nil, nil
	}
	d.examined = now

	r := round{now: now, roles: d.roles, pauses: &d.pauses, all: make([]*track, len(workers))}
	tracks := make(map[int]*track, len(workers))
	for i, w := range workers {
		t := d.tracks[w.ID]
		if t == nil || t.restarted(w) {
			role, _ := d.roles.Locate(w.ID)
			t = newTrack(now, role.Name, w)
		}
		t.take(now, w)
		r.all[i], tracks[w.ID] = t, t
	}
	d.tracks, r.byID = tracks, tracks
	tracePeers(r.all)
	excuseEventLoops(r.all)
	for _, t := range r.all {
		t.settle(now)
	}

	finding, straggler := r.judge(), d.straggler(&r)
	if straggler != nil && (finding == nil || finding.Kind == snapshot.Stall) {
		finding = straggler
	}
	if finding == nil {
		finding = r.uphold(d.told)
	}
	r.accuse(finding)
	d.told = finding
	return finding
}

// State says in a few words what a worker did in the last round, such as
// "reading", "stopped" or "waiting for other ranks". It is empty if unknown.
func (d *Doctor) State(id int) string {
	t := d.tracks[id]
	if t == nil || t.chain == nil {
		return ""
	}
	return (&round{now: d.examined}).state(t, false)
}
