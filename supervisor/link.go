package supervisor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"ranktop/procs/keeper"
	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/logs"
	"ranktop/supervisor/policy"
)

// hookHost stands among the machines for the agent that runs hooks beside the supervisor.
const hookHost = -1

// transport is the way to one agent.
type transport interface {
	// open starts a keeper, and attaches its stream to the link.
	open(ctx context.Context, args keeper.Args) error
	// broke is told that the stream has. If the agent is gone it says why, once the host is clean.
	broke(cause error) (gone error)
	// silent is told every heartbeat how long the agent has been.
	silent(time.Duration)
	// close lets an agent go that has finished, and kill one that has not.
	close()
	kill()
}

// hostLink is the supervisor's side of one agent.
type hostLink struct {
	*driver
	machine   int
	link      *wire.Link
	transport transport
	ctx       context.Context
	cancel    context.CancelCauseFunc

	// greeted is closed once the fields below it are set.
	greeted   chan struct{}
	welcome   wire.Welcome
	skew      time.Duration // of the host's clock
	roundTrip time.Duration // of the greeting, which bounds the skew's error

	// announcing makes sure that a HostUp is followed, and never preceded, by its HostDown.
	announcing sync.Mutex
	announced  bool

	shipment   shipment
	wasSilent  bool
	silence    atomic.Int64
	latestTrip atomic.Int64
}

func (d *driver) newHostLink(machine int) *hostLink {
	h := &hostLink{driver: d, machine: machine, greeted: make(chan struct{})}
	h.ctx, h.cancel = context.WithCancelCause(context.Background())
	if machine == hookHost || d.Plan.Machines[machine].Local {
		h.transport = &pipe{hostLink: h}
	} else {
		h.transport = &login{hostLink: h}
	}
	h.link = wire.NewLink(wire.Handler{Message: h.received, Output: h.printed, Broken: h.broken, Silence: h.silent})
	d.hosts[machine] = h
	d.delivering.Go(h.link.AwaitDelivery)
	return h
}

// returnPatience is the pause between tries to reach a lost host that may come back.
const returnPatience = 3 * time.Second

func (d *driver) connect(machine int, patient bool) {
	if old := d.hosts[machine]; old != nil {
		old.abandon()
	}
	h := d.newHostLink(machine)
	go func() {
		err := h.greet()
		if err == nil {
			err = h.announce()
		}
		switch {
		case err == nil:
		case patient && worthRetrying(err):
			time.AfterFunc(returnPatience, func() { h.task(func() { d.connect(machine, true) }) })
		default:
			h.post(policy.HostDown{Host: machine, Reason: err.Error()})
		}
	}()
}

// announce tells the policy that the host is up, unless its agent has gone since its Welcome.
func (h *hostLink) announce() error {
	h.announcing.Lock()
	defer h.announcing.Unlock()
	if h.announced = h.ctx.Err() == nil; h.announced {
		h.post(policy.HostUp{Host: h.machine, Welcome: h.welcome})
		return nil
	}
	return context.Cause(h.ctx)
}

func (h *hostLink) greet() (err error) {
	defer func() {
		if err != nil {
			h.abandon()
		}
	}()
	plan := h.Plan
	args := keeper.Args{ID: plan.AgentID(h.machine), Grace: plan.Grace.Duration}
	if h.machine != hookHost {
		args.Workers = min(plan.Machines[h.machine].Seats, h.store.Roles.Total())
	}
	if err := h.transport.open(h.ctx, args); err != nil {
		return err
	}
	hello := wire.Hello{Protocol: wire.Protocol, Secret: h.secret}
	if h.machine != hookHost {
		hello.Peers, hello.Pins = len(plan.Machines) > 1, plan.Pins()
		hello.Env, hello.PathPrefix = plan.Environment.ForHost(), plan.Environment.PathPrefix
		if !plan.Machines[h.machine].Local {
			hello.Resumable, hello.Lease, hello.Fence = true, plan.HostTimeout.Duration, plan.Fence()
		}
	}
	patience := max(plan.ConnectTimeout.Duration, time.Minute) + plan.Grace.Duration
	ctx, cancel := context.WithTimeoutCause(h.ctx, patience, errors.New("its agent has not answered in "+job.FormatDuration(patience)))
	defer cancel()
	asked := time.Now()
	if h.welcome, err = wire.Ask[wire.Welcome](ctx, h.link, hello); err != nil {
		return err
	}
	if hello.Resumable {
		h.skew = time.Until(h.welcome.Now)
	}
	h.roundTrip = time.Since(asked)
	close(h.greeted)
	go h.timeLink()
	return nil
}

const timingInterval = 10 * time.Second

func (h *hostLink) timeLink() {
	for {
		asked := time.Now()
		if _, err := wire.Ask[wire.Done](h.ctx, h.link, wire.Done{}); err != nil {
			return
		}
		h.latestTrip.Store(int64(time.Since(asked)))
		time.Sleep(timingInterval)
	}
}

func (h *hostLink) isGreeted() bool {
	select {
	case <-h.greeted:
		return true
	default:
		return false
	}
}

// task runs on the driver's goroutine, unless this link has been given up by then.
func (h *hostLink) task(run func()) {
	h.inbox.Put(func() {
		if h.hosts[h.machine] == h {
			run()
		}
	})
}

func (h *hostLink) post(event policy.Event) {
	if h.machine != hookHost {
		h.task(func() { h.step(time.Now(), event) })
	}
}

func (h *hostLink) received(m wire.Message, _ func(wire.Message)) {
	switch m := m.(type) {
	case wire.Clear:
		h.post(policy.HostClear{Host: h.machine})
	case wire.Resigned:
		h.post(policy.HostResigned{Host: h.machine, Resigned: m})
	case wire.Exited:
		h.hide(&m.LastWords)
		h.post(m)
	case wire.Tracked:
		m.Text = h.Plan.Secrets.Hide(m.Text)
		h.post(m)
	case wire.Readings:
		for _, observed := range m.Observed {
			h.hide(observed.Traceback)
		}
		h.task(func() { h.read(h.machine, m) })
		h.post(policy.HostRead{Host: h.machine, RoundTrip: time.Duration(h.latestTrip.Load()), Readings: m})
	case wire.Progress:
		h.progressed(m)
	default:
		h.post(m)
	}
}

// hide keeps the job's secrets out of what verdicts quote, and so out of the journal.
func (h *hostLink) hide(words *wire.LastWords) {
	if words != nil {
		words.Stdout, words.Stderr = h.Plan.Secrets.Hide(words.Stdout), h.Plan.Secrets.Hide(words.Stderr)
	}
}

func (h *hostLink) progressed(m wire.Progress) {
	var points []logs.Point
	for i, w := range m.Workers {
		m.Workers[i].LastLine = h.Plan.Secrets.Hide(w.LastLine)
		for i := range w.Points {
			p := &w.Points[i]
			p.At = p.At.Add(-h.skew)
			points = append(points, logs.Point{Worker: w.ID, Attempt: w.Attempt, At: p.At, Step: p.Step, Metrics: p.Metrics})
		}
	}
	h.post(m)
	if len(points) > 0 {
		h.inbox.Put(func() { h.stored(h.store.AppendPoints(points)) }) // a slow disk must not look like a silent host
	}
}

func (h *hostLink) printed(o wire.Output) {
	o.At = o.At.Add(-h.skew)
	h.output(o)
}

func (h *hostLink) broken(cause error) {
	gone := h.transport.broke(cause)
	if gone == nil {
		return
	}
	h.announcing.Lock()
	h.cancel(gone)
	if h.announced {
		h.post(policy.HostDown{Host: h.machine, Reason: gone.Error()})
	}
	h.announcing.Unlock()
	h.link.Close()
}

func (h *hostLink) silent(silence time.Duration) {
	if !h.isGreeted() || h.ctx.Err() != nil {
		return
	}
	h.silence.Store(int64(silence))
	h.transport.silent(silence)
	if silent := silence >= wire.SilentAfter; silent && !h.wasSilent {
		h.post(policy.HostSilent{Host: h.machine, For: silence})
	} else if !silent && h.wasSilent {
		h.post(policy.HostHeard{Host: h.machine})
	}
	h.wasSilent = silence >= wire.SilentAfter
}

var errGivenUp = errors.New("the host was given up")

// abandon drops the link without waiting for anything.
func (h *hostLink) abandon() {
	h.cancel(errGivenUp)
	h.link.Close()
	go h.transport.kill()
}

// finishPatience is the silence after which the end of a run stops waiting for a host's last output.
const finishPatience = 8 * time.Second

// finish takes the agent's last output, and lets it go.
func (h *hostLink) finish() (dropped int64, confirmed bool) {
	if !h.isGreeted() || h.ctx.Err() != nil {
		h.cancel(errGivenUp)
		h.link.Close()
		h.transport.kill()
		return 0, true
	}
	go func() {
		for h.ctx.Err() == nil {
			if time.Duration(h.silence.Load()) >= finishPatience && !h.link.InTouch() {
				h.cancel(errGivenUp)
			}
			time.Sleep(wire.Heartbeat / 4)
		}
	}()
	h.closeWorkdir()
	finished, err := wire.Ask[wire.Finished](h.ctx, h.link, wire.Finish{})
	silent := errors.Is(err, errGivenUp)
	h.cancel(errGivenUp)
	h.link.Close()
	if silent {
		h.transport.kill()
	} else {
		h.transport.close()
	}
	return finished.DroppedBytes, !silent
}
