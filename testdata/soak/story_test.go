package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// target is a kind of process.
type target string

const (
	worker     target = "worker"
	agent      target = "agent"
	keeper     target = "keeper"
	connection target = "link"
	client     target = "client"
	supervisor target = "supervisor"
)

// action is what befalls a target, or what the user asks for.
type action string

const (
	kill    action = "kill"
	freeze  action = "freeze"
	stop    action = "stop"
	restart action = "restart"
)

type fault struct {
	after  time.Duration // the one before
	action action
	target target
	which  int           // among those of its kind
	lasts  time.Duration // of a freeze
}

func (f fault) String() string {
	return fmt.Sprintf("after %s %s %s #%d %s", f.after, f.action, f.target, f.which, f.lasts)
}

// story is all that a seed decides. When each fault strikes within the run also depends on the machine.
type story struct {
	workers, hosts int // no hosts means this machine
	detached       bool
	restarts       bool
	alone          bool // --restart worker
	// impatient gives a silent host up before a long freeze is over.
	impatient bool
	// early faults begin while the hosts still connect.
	early bool
	// trains runs the demo, whose workers meet at the tracker, in place of counters.
	trains bool
	faults []fault
}

const (
	hostTimeout = 3 * time.Second
	// longFreeze outlasts hostTimeout, and the silence at which a link is dialled again.
	longFreeze = 6 * time.Second
)

func imagine(seed uint64) story {
	random := rand.New(rand.NewPCG(seed, 0))
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	upTo := func(limit time.Duration) time.Duration {
		return time.Duration(random.Int64N(int64(limit))).Round(time.Millisecond)
	}
	s := story{workers: 3 + random.IntN(4), hosts: random.IntN(4), detached: oneIn(2), restarts: !oneIn(3), alone: oneIn(4), impatient: oneIn(4), early: oneIn(4)}
	s.trains = oneIn(4)
	targets := []target{worker, worker, agent, keeper, client, supervisor}
	if s.hosts > 0 {
		targets = append(targets, connection, connection, connection)
	}
	for range 1 + random.IntN(5) {
		f := fault{after: upTo(250 * time.Millisecond), action: kill, target: targets[random.IntN(len(targets))], which: random.IntN(12)}
		switch {
		case oneIn(8):
			f = fault{after: f.after, action: []action{stop, restart, restart}[random.IntN(3)]}
		case oneIn(20):
			f.action, f.lasts = freeze, longFreeze
		case oneIn(3):
			f.action, f.lasts = freeze, upTo(500*time.Millisecond)
		}
		s.faults = append(s.faults, f)
	}
	return s
}

// has reports whether the action befalls any of the targets, or happens at all if none is given.
func (s story) has(a action, targets ...target) bool {
	return slices.ContainsFunc(s.faults, func(f fault) bool {
		return f.action == a && (len(targets) == 0 || slices.Contains(targets, f.target))
	})
}

// mustSucceed reports whether nothing happens that may end the run.
func (s story) mustSucceed() bool {
	return !s.has(stop) && !s.has(kill, agent, keeper, supervisor) &&
		(s.restarts && !s.trains || !s.has(kill, worker)) && // the demo's master is among its workers
		(!s.early || !s.has(kill, connection)) &&
		(!s.impatient || !s.has(freeze) && !s.has(kill, connection))
}

// mustNotRestart reports whether the workers must not even notice.
func (s story) mustNotRestart() bool {
	return s.mustSucceed() && !s.has(restart) && !s.has(kill, worker)
}

// mayNeedClean reports whether a host may be left with nobody to tell it that the run is over.
func (s story) mayNeedClean() bool {
	return s.has(kill, supervisor) && (s.has(kill, connection) || s.has(freeze, connection) || s.has(kill, agent) && s.has(kill, keeper))
}
