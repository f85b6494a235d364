package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
)

// Refusal says why a user's request cannot be met now, or is nil.
func (r *Run) Refusal(request Event) error {
	switch ask := request.(type) {
	case RestartAsked:
		return r.refuseRestart(ask.Worker)
	case SignalAsked:
		if !slices.ContainsFunc(r.addressed(ask.Worker), (*worker).hasProcess) {
			return errors.New("no such worker is running")
		}
	case ExtendAsked:
		if ask.By <= 0 || len(r.movable(ask.Worker)) == 0 {
			return errors.New("no timeout that can be extended is running")
		}
	case BlacklistAsked:
		h := r.hostNamed(ask.Host)
		if h == nil {
			return r.noSuchHost(ask.Host)
		}
		if !r.suffices(h.index) {
			return fmt.Errorf("the other hosts have too few slots to do without %s", h.Name)
		}
	case ReadmitAsked:
		if h := r.hostNamed(ask.Host); h == nil {
			return r.noSuchHost(ask.Host)
		} else if h.usable() {
			return fmt.Errorf("host %s is not blacklisted", h.Name)
		}
	}
	return nil
}

func (r *Run) noSuchHost(name string) error {
	var names []string
	for _, h := range r.hosts {
		names = append(names, h.Name)
	}
	if hint := job.Suggest(name, names); hint != "" {
		return fmt.Errorf("this run has no host %q%s", name, hint)
	}
	return fmt.Errorf("this run has no host %q; it has %s", name, strings.Join(names[:min(len(names), 20)], ", "))
}

func (r *Run) refuseRestart(id int) error {
	w := r.seatedWorker(id)
	switch {
	case r.ending != nil && !r.ending.again:
		return errors.New("the run is ending; restart it once it has ended")
	case r.phase != active:
		return errors.New("the workers are about to start")
	case id == AllWorkers:
		return nil
	case w == nil:
		return errors.New("this attempt has no such worker")
	case r.wholeJobOnly() != "":
		return fmt.Errorf("%s; restart the whole job instead", r.wholeJobOnly())
	case w.role.Leads() && w.role.Member:
		return errors.New("the master holds the job's state; restart the whole job instead")
	case w.again || w.life < alive || len(r.current.failures) > 0:
		return fmt.Errorf("%s is about to start", r.label(w))
	}
	return nil
}

// addressed returns the workers that a request means.
func (r *Run) addressed(id int) []*worker {
	if id == AllWorkers {
		return r.seated
	}
	if w := r.seatedWorker(id); w != nil {
		return []*worker{w}
	}
	return nil
}

func (r *Run) asked(request Event) {
	switch ask := request.(type) {
	case StopAsked:
		r.stopAsked(ask)
	case RestartAsked:
		if w := r.seatedWorker(ask.Worker); w != nil {
			r.note(snapshot.Info, "restarting %s, as asked", r.label(w))
			r.restartAlone(w, "restarted as asked")
		} else {
			r.note(snapshot.Info, "restarting the job, as asked")
			r.end(&ending{again: true})
		}
	case SignalAsked:
		workers := slices.DeleteFunc(slices.Clone(r.addressed(ask.Worker)), func(w *worker) bool { return !w.hasProcess() })
		r.note(snapshot.Info, "sending %s to %s", ask.Signal, r.label(workers...))
		r.signal("`ranktop signal`", ask.Signal, workers...)
	case ExtendAsked:
		moved := r.movable(ask.Worker)
		for _, d := range moved {
			d.at = d.at.Add(ask.By)
		}
		r.note(snapshot.Info, "the %s timeout is extended by %s", moved[0].name, job.FormatDuration(ask.By))
	case BlacklistAsked:
		h := r.hostNamed(ask.Host)
		h.Detail = "as asked"
		r.ban(h)
		if h.mayReturn = false; h.workers > 0 && r.phase >= beforeAttempt && r.phase <= active {
			r.end(&ending{again: true})
		}
	case ReadmitAsked:
		h := r.hostNamed(ask.Host)
		if h.banned, h.strikes, h.Detail = false, 0, ""; h.link == down {
			r.do(Disconnect{h.index})
			h.link, h.mayReturn = unlinked, false
		}
		r.note(snapshot.Info, "host %s may be used again from the next restart", h.Name)
	}
}

func (r *Run) signal(by, name string, workers ...*worker) {
	byHost := map[int][]int{}
	for _, w := range workers {
		if w.hasProcess() {
			w.signalled, w.signalledBy = name, by
			byHost[w.host.index] = append(byHost[w.host.index], w.ID)
		}
	}
	for _, index := range slices.Sorted(maps.Keys(byHost)) {
		r.do(Tell{index, wire.Signal{IDs: byHost[index], Name: name}})
	}
}
