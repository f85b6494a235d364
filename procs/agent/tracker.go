package agent

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"ranktop/procs/rendezvous"
	"ranktop/procs/wire"
	"ranktop/tracker"
)

// members says whose log each rank's prints at the tracker go to.
type members struct {
	mu   sync.Mutex
	refs []wire.Ref // by tracker rank
}

func (a *agent) asHost() rendezvous.Host {
	return rendezvous.Host{Secret: a.hello.Secret, Holder: a.holder}
}

func (a *agent) meet(m wire.Meet, reply func(wire.Message)) {
	ctx := context.Background()
	if !m.Trial {
		a.leaveLead()
		ctx, a.leaveLead = context.WithCancel(ctx)
	}
	host := a.asHost()
	go func() { reply(orFailure(rendezvous.Meet(ctx, host, m))) }()
}

func (a *agent) closeRendezvous() {
	a.leaveLead()
	if lead := a.lead.Swap(nil); lead != nil {
		lead.Close()
	}
}

// tracker returns the tracker that this host serves, or nil.
func (a *agent) tracker() *tracker.Tracker {
	if lead := a.lead.Load(); lead != nil {
		return lead.Tracker()
	}
	return nil
}

func (a *agent) openTracker(open wire.OpenTracker) {
	a.members.mu.Lock()
	a.members.refs = make([]wire.Ref, len(open.IDs))
	for rank, id := range open.IDs {
		a.members.refs[rank] = wire.Ref{ID: id, Attempt: open.Attempt}
	}
	a.members.mu.Unlock()
	a.joined.Store(false)
	a.lead.Load().Open(open.Addresses, func(event tracker.Event) { a.tracked(open.Attempt, event) })
}

func (a *agent) forget(forget wire.Forget) {
	if serving := a.tracker(); serving != nil {
		serving.Forget(forget.TrackerRank)
		a.members.mu.Lock()
		defer a.members.mu.Unlock()
		a.members.refs[forget.TrackerRank] = forget.Successor
	}
}

func (a *agent) tracked(attempt int, event tracker.Event) {
	if event.Kind != tracker.Printed {
		if event.Kind == tracker.Joined {
			a.joined.Store(true)
		}
		a.link.Send(wire.Tracked{Attempt: attempt, Event: event})
		return
	}
	a.members.mu.Lock()
	ref := a.members.refs[min(max(event.Rank, 0), len(a.members.refs)-1)]
	a.members.mu.Unlock()
	w := a.roster.get(ref.ID)
	for piece := range slices.Chunk([]byte(strings.TrimSuffix(event.Text, "\n")+"\n"), wire.MaxOutput) {
		if w != nil && w.Ref == ref {
			a.emit(w, wire.Tracker, piece)
		} else {
			a.link.SendOutput(wire.Output{Source: wire.Source{Worker: ref.ID, Attempt: ref.Attempt, Stream: wire.Tracker}, At: time.Now(), Data: piece})
		}
	}
}
