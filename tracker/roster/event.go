// Package roster holds what all wire protocols share: the events that they
// report, and the rules by which a connection gets its rank.
package roster

import "net"

// Protocol names a wire protocol.
type Protocol string

// The protocols that the tracker serves.
const (
	Rabit   Protocol = "rabit"
	XGBoost Protocol = "xgboost"
	Torch   Protocol = "torch"
	PMI     Protocol = "pmi"
)

// NoRank stands where a rank is absent or unknown.
const NoRank = -1

// Hint is what a client says of itself: NoRank and 0 when it says nothing.
// It only makes the search for the owner of a connection fast.
type Hint struct{ Rank, PID int }

// EventKind says what happened.
type EventKind string

// The kinds of event.
const (
	Joined   EventKind = "joined"   // a worker arrived and has its rank
	Left     EventKind = "left"     // it said goodbye, which does not imply success
	Printed  EventKind = "printed"  // it sent Text for the log
	Failed   EventKind = "failed"   // it signalled an error, aborted with Code, or cannot reach a peer
	Refused  EventKind = "refused"  // its claim conflicts with the job; Text shows both values
	Stranger EventKind = "stranger" // a connection was no worker's; Text has its address and what it did
)

// Event is one thing that the tracker saw. Text may hold any bytes a client sent.
type Event struct {
	Kind     EventKind `json:"kind"`
	Protocol Protocol  `json:"protocol,omitempty"`
	Rank     int       `json:"rank"`
	Text     string    `json:"text,omitempty"`
	Code     int       `json:"code,omitempty"`
}

// MaxMissing caps Wait.Missing, so that the waits of n workers take O(n) space.
const MaxMissing = 16

// Wait says that a worker is blocked at the tracker.
type Wait struct {
	Rank    int    `json:"rank"`
	What    string `json:"what"`              // completes "waits for …"
	Missing []int  `json:"missing,omitempty"` // the lowest ranks that it waits for, where known
}

// Missing returns the lowest MaxMissing ranks below size that are not present.
func Missing(size int, present func(rank int) bool) []int {
	var ranks []int
	for rank := 0; rank < size && len(ranks) < MaxMissing; rank++ {
		if !present(rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// Job is what a protocol's server knows of the job that it serves.
type Job struct {
	Addresses []string // by rank
	Owner     func(net.Conn, Hint) int
	Report    func(Event)
}

// Size is the world size.
func (j Job) Size() int { return len(j.Addresses) }

// Has reports whether rank is one of the job's.
func (j Job) Has(rank int) bool { return 0 <= rank && rank < j.Size() }

// Known returns rank if it is one of the job's, and NoRank otherwise.
func (j Job) Known(rank int) int {
	if j.Has(rank) {
		return rank
	}
	return NoRank
}
