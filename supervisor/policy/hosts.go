package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
)

type link int

const (
	unlinked link = iota
	connecting
	up
	silent
	resigning // its agent is ending its workers
	down
)

type host struct {
	snapshot.Host
	index   int
	link    link
	workers int // seated there
	// banned hosts are blacklisted. One that was lost is taken back if it returns.
	banned, mayReturn bool
	// reusable is set when its agent died, but the host is there and clean.
	reusable bool
	// strikes counts the attempts in a row that it has spoilt at their start.
	strikes int
	unclear bool
	emptied bool // it has resigned, and its workers are gone
	timeout deadline
	// fencedUntil is when a lost host's workers are sure to have ended.
	fencedUntil time.Time
}

func (h *host) hasAgent() bool { return h.link == up || h.link == silent || h.link == resigning }

func (h *host) usable() bool { return !h.banned && h.link != down }

func (h *host) state() snapshot.HostState {
	if h.banned {
		return snapshot.HostBlacklisted
	}
	return [...]snapshot.HostState{
		unlinked: snapshot.HostSpare, connecting: snapshot.HostConnecting, up: snapshot.HostUp,
		silent: snapshot.HostSilent, resigning: snapshot.HostLost, down: snapshot.HostLost,
	}[h.link]
}

const (
	// latecomerPatience is how long an elastic run that could start waits for more hosts.
	latecomerPatience = 5 * time.Second
	// confirmPatience is how long an ending run waits for a silent host.
	confirmPatience = 5 * time.Second
	maxStrikes      = 2
)

func (r *Run) machines(holds func(*host) bool) []int {
	var indexes []int
	for _, h := range r.hosts {
		if holds(h) {
			indexes = append(indexes, h.index)
		}
	}
	return indexes
}

// countLogins spares gather a seating of all workers for each host that logs in.
func (r *Run) countLogins(event Event) {
	switch e := event.(type) {
	case Noted, HostNews, HostRead:
	case HostUp:
		if h := r.hosts[e.Host]; h.banned {
			r.logins = nil
		} else {
			delete(r.logins, h)
		}
	default:
		r.logins = nil
	}
}

// gather seats the workers, and reports whether all their hosts are there.
func (r *Run) gather() bool {
	if len(r.logins) > 0 && (r.deadline.name == hostsDeadline && r.now.Before(r.deadline.at) || r.withoutLatecomers() == nil) {
		return false
	}
	r.logins = nil
	seats, err := r.plan.Place(r.machines((*host).usable), r.seats)
	if missing := r.machines(func(h *host) bool { return h.link == down && h.workers > 0 && !h.banned }); err != nil || len(missing) > 0 && !r.plan.Tolerant() {
		// Every host that is at fault is named at once.
		if len(r.machines(func(h *host) bool { return h.link == connecting && h.workers > 0 })) == 0 {
			r.adopt(&ending{state: snapshot.RunFailed, code: exitOwnFault, verdict: r.tooFewHosts(err)})
		}
		return false
	}
	needed := map[int]bool{}
	for _, seat := range seats {
		needed[seat.Machine] = true
	}
	complete, logins := true, map[*host]bool{}
	for _, h := range r.hosts {
		// Spares log in now, so that any prompt comes before the table does.
		if h.link == unlinked && h.usable() && (needed[h.index] || r.plan.Tolerant()) {
			h.link = connecting
			r.do(Connect{Host: h.index})
		}
		complete = complete && (h.link == up || !needed[h.index])
		if needed[h.index] && h.link == connecting {
			logins[h] = true
		}
		if r.now.Before(h.fencedUntil) {
			r.wakeAt(h.fencedUntil)
			return false
		}
	}
	if !complete {
		if seats = r.withoutLatecomers(); seats == nil {
			r.logins = logins
			return false
		}
	}
	for _, h := range r.hosts {
		if h.link == down && !h.banned {
			r.ban(h)
		}
	}
	if full := r.plan.Cast[0].Count; len(seats) < r.roles.Total() {
		r.note(snapshot.Warning, "going on with %d of up to %d workers", full-r.roles.Total()+len(seats), full)
	}
	r.deadline = deadline{}
	r.seat(seats)
	return true
}

// withoutLatecomers seats an elastic run on the hosts that are up, once the others have had their time.
func (r *Run) withoutLatecomers() []job.Seat {
	if !r.plan.Elastic() {
		return nil
	}
	seats, err := r.plan.Place(r.machines(func(h *host) bool { return h.usable() && h.link == up }), r.seats)
	switch {
	case err != nil:
		r.deadline = deadline{}
	case r.deadline.name == "":
		r.setDeadline(&r.deadline, hostsDeadline, latecomerPatience)
	case !r.now.Before(r.deadline.at):
		return seats
	}
	return nil
}

func (r *Run) tooFewHosts(placing error) *snapshot.Verdict {
	var reasons []string
	for _, h := range r.hosts {
		if !h.usable() {
			reasons = append(reasons, fmt.Sprintf("host %s: %s", h.Name, h.Detail))
		}
	}
	if placing != nil && r.plan.Tolerant() && len(r.hosts) > 1 {
		reasons = append(reasons, placing.Error())
	}
	return &snapshot.Verdict{Kind: snapshot.HostFault, At: r.now, Summary: reasons[0], Evidence: reasons[1:]}
}

// suffices reports whether the job could run without these hosts.
func (r *Run) suffices(without ...int) bool {
	_, err := r.plan.Place(r.machines(func(h *host) bool { return h.usable() && !slices.Contains(without, h.index) }), nil)
	return err == nil
}

func (r *Run) ban(h *host) {
	h.banned = true
	r.note(snapshot.Warning, "host %s is blacklisted: %s", h.Name, h.Detail)
	if h.link == down && r.plan.Elastic() {
		h.mayReturn = true
		r.do(Connect{Host: h.index, Patient: true})
	}
}

func (h *host) beforeNextAttempt(r *Run) {
	switch {
	case h.link != down || h.banned:
	case h.reusable && (h.strikes < maxStrikes || !r.suffices()):
		h.link, h.reusable, h.Detail = unlinked, false, ""
	default:
		r.ban(h)
	}
}

// strike counts an early failure against the culprit's host, which may lack a driver or a mount.
func (r *Run) strike(culprit *worker) {
	const early = time.Minute
	h := culprit.host
	for _, other := range r.hosts {
		if other != h && other.link == up {
			other.strikes = 0
		}
	}
	elsewhereToo := slices.ContainsFunc(r.current.failures, func(w *worker) bool { return w.host != h && !w.isVictim() })
	if elsewhereToo || culprit.Joined || culprit.Step != nil || culprit.isVictim() || culprit.Ended.Sub(culprit.Started) > early {
		h.strikes = 0
		return
	}
	if h.strikes++; h.strikes >= maxStrikes && r.ending.again && r.suffices(h.index) {
		h.Detail = fmt.Sprintf("its workers have failed to start %d times in a row", h.strikes)
		r.ban(h)
	}
}

// unfit deals with hosts on which an attempt could not be arranged.
func (r *Run) unfit(faults map[int]wire.Failure) {
	indexes := slices.Sorted(maps.Keys(faults))
	if r.plan.Tolerant() && r.suffices(indexes...) {
		for _, index := range indexes {
			r.hosts[index].Detail = faults[index].Text
			r.ban(r.hosts[index])
		}
		r.end(&ending{again: true})
		return
	}
	var reasons []string
	kind := snapshot.HostFault
	if faults[indexes[0]].Code != 0 && len(r.hosts) == 1 {
		kind = snapshot.Crash // the command is at fault
	}
	for _, index := range indexes {
		reason := faults[index].Text
		if len(r.hosts) > 1 || r.hosts[index].Remote {
			reason = fmt.Sprintf("host %s: %s", r.hosts[index].Name, reason)
		}
		reasons = append(reasons, reason)
	}
	r.end(&ending{
		state: snapshot.RunFailed, code: cmp.Or(faults[indexes[0]].Code, exitOwnFault),
		verdict: &snapshot.Verdict{Kind: kind, At: r.now, Summary: reasons[0], Evidence: reasons[1:]},
	})
}

func (r *Run) hostUp(h *host, welcome wire.Welcome) {
	if h.mayReturn {
		h.banned, h.mayReturn, h.Unconfirmed = false, false, false
		r.note(snapshot.Info, "host %s is back, and joins at the next restart", h.Name)
	}
	h.link, h.Detail, h.AgentPID, h.Cores, h.MemoryTotal = up, "", welcome.PID, welcome.Cores, welcome.Memory
	h.GPUs = devices(welcome.GPUs)
	for _, warning := range welcome.Warnings {
		r.note(snapshot.Warning, "host %s: %s", h.Name, warning)
	}
}

func (r *Run) hostSilent(h *host, silence time.Duration) {
	if h.link != up {
		return
	}
	h.link = silent
	r.setDeadline(&h.timeout, hostDeadline, r.plan.HostTimeout.Duration-silence)
	text := fmt.Sprintf("host %s is silent", h.Name)
	if r.ending == nil && h.workers > 0 {
		text += "; its workers run on for up to " + job.FormatDuration(r.plan.HostTimeout.Duration)
	}
	r.note(snapshot.Warning, "%s", text)
	r.watchSilence(h)
}

// watchSilence keeps a run that is ending for good from waiting hours for a silent host.
func (r *Run) watchSilence(h *host) {
	// The host's silence may be why the workers failed, and an elastic run goes on without it.
	mayGoOn := r.ending == nil || r.ending.again || r.ending.blame && r.plan.Elastic() && !r.stopping
	if h.link == silent && !mayGoOn && h.timeout.at.After(r.now.Add(confirmPatience)) {
		r.setDeadline(&h.timeout, hostDeadline, confirmPatience)
	}
}

func (r *Run) hostHeard(h *host) {
	if h.link != silent {
		return
	}
	h.link, h.Detail, h.timeout = up, "", deadline{}
	r.note(snapshot.Info, "host %s answers again", h.Name)
	// What happened there in the meantime is only now arriving.
	for _, w := range r.those(func(w *worker) bool { return w.host == h }) {
		r.expectStep(w)
	}
}

func (r *Run) hostResigned(h *host, resigned wire.Resigned) {
	if !h.hasAgent() {
		return
	}
	h.link, h.Detail, h.emptied = resigning, resigned.Reason, false
	r.setDeadline(&h.timeout, hostDeadline, r.plan.Grace.Duration+confirmPatience)
	switch {
	case !resigned.Terminated || h.Remote && !r.plan.Slurm:
		r.lose(h)
	case !r.stopping:
		// The supervisor's own SIGTERM is probably on its way, and is no second request.
		r.stop(exitTerminated, false)
	}
}

// hostEmptied is a host's word that no process is left.
func (r *Run) hostEmptied(h *host) {
	if h.link != resigning {
		r.hostClear(h)
		return
	}
	// It is not used again before its agent has left, which a host that shuts down may never tell.
	h.emptied = true
	r.setDeadline(&h.timeout, hostDeadline, confirmPatience)
}

func (r *Run) hostTimedOut(h *host) {
	if h.link == resigning && h.emptied {
		r.do(Disconnect{h.index})
		r.hostDown(h, h.Detail)
		h.reusable = false
	} else {
		r.giveUp(h, "does not answer")
	}
}

func (r *Run) hostDown(h *host, reason string) {
	if h.link == down {
		return
	}
	if h.link != resigning {
		h.Detail = reason
	}
	if h.link == connecting {
		h.link = down
		if r.phase != gathering || h.workers == 0 {
			r.note(snapshot.Warning, "spare host %s: %s", h.Name, reason)
		}
		if r.plan.Elastic() && r.phase != gathering && !h.banned {
			r.ban(h) // which waits for its return
		}
		return
	}
	h.link, h.reusable = down, true
	h.strikes++
	r.lose(h)
	r.unlink(h)
}

// giveUp stops waiting for a host that may still have processes.
func (r *Run) giveUp(h *host, reason string) {
	h.Detail, h.Unconfirmed = "it "+reason, true
	if pids := r.pidsOf(h); pids != "" {
		h.Detail += " (pids " + pids + ")"
	}
	if h.workers > 0 {
		h.fencedUntil = r.now.Add(r.plan.Fence() + 2*wire.Heartbeat)
	}
	r.do(Disconnect{h.index})
	h.link = down
	r.lose(h)
	r.unlink(h)
}

// lose ends the attempt, if the host has a part in it.
func (r *Run) lose(h *host) {
	lost := r.those(func(w *worker) bool { return w.host == h && w.life < exited })
	if len(lost) == 0 && r.seated[0].host != h || r.phase == gathering || r.phase > clearing {
		r.note(snapshot.Warning, "host %s is lost: %s", h.Name, h.Detail)
		return
	}
	verdict := &snapshot.Verdict{Kind: snapshot.HostFault, At: r.now, Summary: fmt.Sprintf("host %s is lost: %s", h.Name, h.Detail)}
	for _, w := range lost {
		verdict.Culprits = append(verdict.Culprits, r.culprit(w))
	}
	if len(lost) > 0 {
		verdict.Evidence = []string{"it ran " + r.label(lost...)}
	}
	r.current.lostHost = verdict
	// An elastic job has agreed to go on without a host, whatever its budget.
	r.end(&ending{state: snapshot.RunFailed, code: exitOwnFault, verdict: verdict, retry: !r.plan.Elastic(), again: r.plan.Elastic()})
}

func (r *Run) unlink(h *host) {
	h.timeout = deadline{}
	for _, w := range r.those(func(w *worker) bool { return w.host == h && w.life != waiting && w.life < gone }) {
		if w.life < exited {
			w.State, w.Note, w.Ended, w.CPU = snapshot.Lost, "its host was lost", r.now, 0
		}
		w.life, w.ending, w.steps.due = gone, deadline{}, deadline{}
		r.current.occupied--
	}
	r.hostClear(h)
}

func (r *Run) hostNamed(name string) *host {
	if i := slices.IndexFunc(r.hosts, func(h *host) bool { return h.Name == name }); i >= 0 {
		return r.hosts[i]
	}
	return nil
}
