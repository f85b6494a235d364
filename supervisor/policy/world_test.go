package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/launch"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// driverQueue stands among the hosts for what the driver answers by itself.
const driverQueue = -1

// world plays the driver and the hosts. Each host's news keeps its order, as on a link.
type world struct {
	t   require.TestingT
	run *Run
	now time.Time

	queues    map[int][]Event
	processes map[int]*process // by worker ID
	clearing  map[int]bool
	leaving   map[int]bool
	cut       map[int]bool // nothing passes
	deferred  map[int][]wire.Message
	// These make the world misbehave.
	unreachable  map[int]bool
	unfit        map[int]wire.Failure
	stubborn     map[int]bool // ignores SIGTERM
	lastWords    map[int]wire.LastWords
	failingHooks map[job.HookPoint]int
	awaited      map[int]bool // lost hosts that are dialled patiently

	seats    map[int]job.Seat
	finished int
	heard    func(Command)
}

type process struct {
	wire.Ref
	host       int
	terminated int
}

func newWorld(t require.TestingT, args ...string) *world {
	var spec job.Spec
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	spec.Flags(flags)
	require.NoError(t, flags.Parse(args))
	spec.Command, spec.Hosts = []string{"train"}, cmp.Or(spec.Hosts, "lab")
	plan, err := job.Resolve(spec, "/")
	require.NoError(t, err)
	logPath := func(s wire.Source) string { return fmt.Sprintf("%d/%d.%s", s.Attempt, s.Worker, s.Stream) }
	return &world{
		t: t, run: New(plan, logPath, nil), now: epoch, heard: func(Command) {},
		queues: map[int][]Event{}, processes: map[int]*process{}, clearing: map[int]bool{}, leaving: map[int]bool{}, cut: map[int]bool{},
		deferred: map[int][]wire.Message{}, unreachable: map[int]bool{}, unfit: map[int]wire.Failure{}, stubborn: map[int]bool{},
		lastWords: map[int]wire.LastWords{}, failingHooks: map[job.HookPoint]int{}, awaited: map[int]bool{}, seats: map[int]job.Seat{},
	}
}

func (w *world) post(host int, event Event) { w.queues[host] = append(w.queues[host], event) }

// pending lists the hosts whose news can be delivered.
func (w *world) pending() []int {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.queues)), func(host int) bool { return len(w.queues[host]) == 0 || w.cut[host] })
}

func (w *world) deliver(host int) {
	event := w.queues[host][0]
	w.queues[host] = w.queues[host][1:]
	if _, isDown := event.(HostDown); isDown && host != driverQueue {
		w.forget(host)
	}
	w.step(event)
}

func (w *world) settle() {
	for hosts := w.pending(); len(hosts) > 0; hosts = w.pending() {
		for len(w.queues[hosts[0]]) > 0 {
			w.deliver(hosts[0])
		}
	}
}

// wait lets time pass, with a Tick at each moment that the policy has asked for.
func (w *world) wait(d time.Duration) {
	end := w.now.Add(d)
	for w.settle(); w.finished == 0 && !w.run.Wake().IsZero() && !w.run.Wake().After(end); w.settle() {
		if wake := w.run.Wake(); wake.After(w.now) {
			w.now = wake
		}
		w.step(Tick{})
	}
	w.now = end
}

func (w *world) step(event Event) {
	for _, command := range w.run.Step(w.now, event) {
		w.heard(command)
		w.obey(command)
	}
}

func (w *world) obey(command Command) {
	switch c := command.(type) {
	case Connect:
		switch {
		case !w.unreachable[c.Host] && !w.cut[c.Host]:
			w.post(c.Host, HostUp{Host: c.Host, Welcome: wire.Welcome{PID: 100 + c.Host}})
		case c.Patient:
			w.awaited[c.Host] = true
		default:
			w.post(driverQueue, HostDown{Host: c.Host, Reason: "no route"})
		}
	case Disconnect:
		w.forget(c.Host)
	case Arrange:
		w.arrange(c)
	case Start:
		for _, ref := range c.Workers {
			host := w.seats[ref.ID].Machine
			require.Nil(w.t, w.processes[ref.ID], "worker %d is started twice", ref.ID)
			w.tell(host, wire.Start{Workers: []wire.Launch{{Ref: ref}}})
		}
	case Renew:
		port := w.run.workers[c.ID].Port
		if c.FreshPort {
			port += 1000
		}
		w.post(driverQueue, Renewed{Ref: c.Ref, Port: port})
	case Tell:
		w.tell(c.Host, c.Message)
	case RunHooks:
		done := HooksDone{Point: c.Point, Worker: c.Worker}
		if code := w.failingHooks[c.Point]; code != 0 {
			done.Failure = &wire.Failure{Code: code, Text: fmt.Sprintf("the %s hook exited with code %d", c.Point, code)}
		}
		w.post(driverQueue, done)
	case Finish:
		w.finished++
	}
}

// forget ends everything on a host without a word.
func (w *world) forget(host int) {
	maps.DeleteFunc(w.processes, func(_ int, p *process) bool { return p.host == host })
	w.queues[host], w.deferred[host] = nil, nil
	w.clearing[host], w.leaving[host], w.awaited[host] = false, false, false
}

func (w *world) arrange(c Arrange) {
	arranged := Arranged{Attempt: c.Attempt, Sites: map[int]*launch.Site{}, Faults: map[int]wire.Failure{}}
	if w.run.plan.Describe().Tracker {
		arranged.Tracker = "lead:1"
	}
	for _, seat := range c.Seats {
		w.seats[seat.ID] = seat
		arranged.Posts = append(arranged.Posts, launch.Post{Seat: seat, Port: 9000 + seat.ID, Memory: int64(w.run.plan.Cast[seat.Role].Memory)})
		arranged.Sites[seat.Machine] = &launch.Site{Address: "10.0.0.1", Reason: "dialled"}
		if fault, isUnfit := w.unfit[seat.Machine]; isUnfit {
			arranged.Faults[seat.Machine] = fault
		}
	}
	w.post(driverQueue, arranged)
}

func (w *world) tell(host int, message wire.Message) {
	if w.cut[host] {
		w.deferred[host] = append(w.deferred[host], message)
		return
	}
	switch m := message.(type) {
	case wire.Start:
		ref := m.Workers[0].Ref
		w.processes[ref.ID] = &process{Ref: ref, host: host}
		w.post(host, wire.Started{Ref: ref, PID: 1000*ref.Attempt + ref.ID})
	case wire.Stop:
		ids := m.IDs
		if m.All {
			ids = slices.Sorted(maps.Keys(w.processes))
		}
		for _, id := range ids {
			if p := w.processes[id]; p != nil && p.host == host {
				w.stop(p, m.Kill)
			}
		}
		w.clearing[host] = w.clearing[host] || m.All
		w.checkClear(host)
	case wire.Signal:
		for _, id := range m.IDs {
			if m.Name == "SIGKILL" {
				w.exit(id, wire.Exited{Code: 137, Signal: m.Name})
			}
		}
	}
}

func (w *world) stop(p *process, kill bool) {
	if p.terminated++; kill {
		w.exit(p.ID, wire.Exited{Code: 137, Signal: "SIGKILL"})
	} else if !w.stubborn[p.ID] {
		w.exit(p.ID, wire.Exited{Code: 143, Signal: "SIGTERM"})
	}
}

func (w *world) exit(id int, e wire.Exited) {
	p := w.processes[id]
	if p == nil {
		return
	}
	delete(w.processes, id)
	if e.Ref, e.Stopped = p.Ref, p.terminated > 0; e.Code != 0 {
		e.LastWords = w.lastWords[id]
		delete(w.lastWords, id)
	}
	w.post(p.host, e)
	w.post(p.host, wire.Gone{Ref: p.Ref})
	w.checkClear(p.host)
}

func (w *world) checkClear(host int) {
	if !w.clearing[host] && !w.leaving[host] {
		return
	}
	for _, p := range w.processes {
		if p.host == host {
			return
		}
	}
	w.clearing[host] = false
	w.post(host, HostClear{Host: host})
	if w.leaving[host] {
		w.leaving[host] = false
		w.post(host, HostDown{Host: host, Reason: "its agent has ended"})
	}
}

func (w *world) cutOff(host int) {
	w.cut[host] = true
	w.step(HostSilent{Host: host, For: wire.SilentAfter})
}

func (w *world) heal(host int) {
	w.cut[host], w.unreachable[host] = false, false
	w.step(HostHeard{Host: host})
	deferred := w.deferred[host]
	w.deferred[host] = nil
	for _, message := range deferred {
		w.tell(host, message)
	}
	if w.awaited[host] {
		w.awaited[host] = false
		w.obey(Connect{Host: host})
	}
}

// resign has a host's agent end its workers unasked. Unless the host then vanishes, its end is seen.
func (w *world) resign(host int, terminated, vanishes bool) {
	w.post(host, HostResigned{Host: host, Resigned: wire.Resigned{Reason: "its agent gave up", Terminated: terminated}})
	w.tell(host, wire.Stop{All: true})
	if w.unreachable[host] = vanishes; !vanishes {
		w.leaving[host] = true
		w.checkClear(host)
	}
}

// killAgent ends a host's agent, whose keeper cleans up.
func (w *world) killAgent(host int) {
	w.forget(host)
	w.step(HostDown{Host: host, Reason: "its agent was killed"})
}
