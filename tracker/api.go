// Package tracker is the rendezvous that workers join to find each other. One
// listener serves classic Rabit, XGBoost 2.1 and later, PyTorch's TCPStore and
// PMI-1, which it tells apart by their first bytes.
package tracker

import (
	"net"

	"ranktop/tracker/roster"
)

type (
	// Protocol names a wire protocol.
	Protocol = roster.Protocol
	// Hint is what a client says of itself: NoRank and 0 when it says nothing.
	Hint = roster.Hint
	// EventKind says what happened.
	EventKind = roster.EventKind
	// Event is one thing that the tracker saw.
	Event = roster.Event
	// Wait says that a worker is blocked at the tracker.
	Wait = roster.Wait
)

// The protocols and kinds of event; package roster describes them.
const (
	Rabit   = roster.Rabit
	XGBoost = roster.XGBoost
	Torch   = roster.Torch
	PMI     = roster.PMI

	Joined   = roster.Joined
	Left     = roster.Left
	Printed  = roster.Printed
	Failed   = roster.Failed
	Refused  = roster.Refused
	Stranger = roster.Stranger
)

// NoRank stands where a rank is absent or unknown.
const NoRank = roster.NoRank

// AgentMagic opens a connection that is meant for Config.Agent.
const AgentMagic = "rtop"

// Config describes a job. Its functions are called from many goroutines at
// once, and never under a lock of the tracker's.
type Config struct {
	// Addresses holds, by rank, the IP under which peers reach that rank. Its
	// length is the world size. Ranks with equal addresses share a host.
	Addresses []string

	// Admit is called once the first four bytes name a protocol, before any
	// reply. An error makes the client a Stranger. Nil admits all.
	Admit func(conn net.Conn) error

	// Owner returns the rank whose process tree holds conn, or NoRank, which
	// is also what nil stands for. It is called only when a join needs it.
	Owner func(conn net.Conn, hint Hint) int

	// Report receives every event, and must not block.
	Report func(Event)

	// Agent takes over, and has to close, a connection that began with
	// AgentMagic. Exactly those bytes have been read, no deadline is set and
	// Admit has not been called. If Agent is still running at Close, its
	// connection is closed and Close waits for it. Nil makes the client a Stranger.
	Agent func(conn net.Conn)
}
