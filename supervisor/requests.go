package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"ranktop/procs/wire"
	"ranktop/supervisor/control"
	"ranktop/supervisor/policy"
	"ranktop/supervisor/ranks"
	"ranktop/supervisor/secrets"
	"ranktop/tracker"
	"ranktop/tracker/rabit"
)

// inquiry is the part of a request that waits for a host, away from the driver's goroutine.
type inquiry func(context.Context) (control.Reply, error)

const inquiryTimeout = 30 * time.Second

// serve answers a client. It is called on the client's goroutine.
func (d *driver) serve(request control.Request) control.Reply {
	var then inquiry
	handled := make(chan error, 1)
	d.inbox.Put(func() {
		var err error
		then, err = d.handle(request)
		handled <- err
	})
	var reply control.Reply
	err := <-handled
	if err == nil && then != nil {
		ctx, cancel := context.WithTimeoutCause(context.Background(), inquiryTimeout, errors.New("its host does not answer"))
		defer cancel()
		reply, err = then(ctx)
	}
	if err != nil {
		reply.Error = err.Error()
	}
	return reply
}

func (d *driver) handle(request control.Request) (inquiry, error) {
	var event policy.Event
	switch request.Op {
	case control.Stop, control.Kill:
		event = policy.StopAsked{Kill: request.Op == control.Kill}
	case control.Restart:
		event = policy.RestartAsked{Worker: request.Worker}
	case control.Signal:
		if unix.SignalNum(request.Signal) == 0 {
			return nil, fmt.Errorf("there is no signal %q", request.Signal)
		}
		event = policy.SignalAsked{Worker: request.Worker, Signal: request.Signal}
	case control.Extend:
		event = policy.ExtendAsked{Worker: request.Worker, By: request.By}
	case control.Blacklist:
		event = policy.BlacklistAsked{Host: request.Host}
	case control.Readmit:
		event = policy.ReadmitAsked{Host: request.Host}
	case control.Answer:
		return nil, d.prompts.answered(request)
	case control.Input:
		h, err := d.hostOf(request.Worker)
		if err == nil {
			h.link.Send(wire.Input{ID: request.Worker, Data: request.Data, Rows: request.Rows, Columns: request.Columns})
		}
		return nil, err
	case control.Describe:
		return d.describe(request.Worker)
	case control.Stacks:
		return d.stacks(request.Native), nil
	default:
		return nil, fmt.Errorf("this run's supervisor does not know the request %q; it is older than this command", request.Op)
	}
	return nil, d.request(event)
}

// request passes a user's wish to the policy, and shows its effect at once.
func (d *driver) request(event policy.Event) error {
	if _, isStop := event.(policy.StopAsked); isStop {
		d.stopAsked = true
	}
	if err := d.run.Refusal(event); err != nil {
		return err
	}
	now := time.Now()
	d.step(now, event)
	d.publish(now)
	return nil
}

func (d *driver) hostOf(id int) (*hostLink, error) {
	if machine, started := d.run.MachineOf(id); started && d.hosts[machine] != nil {
		return d.hosts[machine], nil
	}
	return nil, errors.New("that worker is not running")
}

func (d *driver) describe(id int) (inquiry, error) {
	h, err := d.hostOf(id)
	if err != nil {
		return nil, err
	}
	details := &control.Details{Deadlines: d.run.Deadlines(id), Links: d.links(id)}
	return func(ctx context.Context) (control.Reply, error) {
		description, err := wire.Ask[wire.Description](ctx, h.link, wire.Describe{ID: id})
		details.Command, details.Workdir, details.Terminal = secrets.Command(description.Args), description.Workdir, description.Terminal
		for _, variable := range slices.Sorted(slices.Values(description.Env)) {
			details.Environment = append(details.Environment, secrets.Variable(variable))
		}
		for _, p := range description.Processes {
			details.Processes = append(details.Processes, control.Process(p))
		}
		return control.Reply{Details: details}, err
	}, nil
}

// links words a worker's place at the tracker.
func (d *driver) links(id int) []string {
	s, _ := d.Feed.Latest()
	w, rank := s.Worker(id), d.layout.Post(id).TrackerRank
	if s.Tracker == nil || rank == tracker.NoRank || w == nil {
		return nil
	}
	if !w.Joined {
		return []string{"has not joined " + s.Tracker.Address}
	}
	size := s.Tracker.Size
	lines := []string{fmt.Sprintf("rank %d of %d at %s (%s)", rank, size, s.Tracker.Address, s.Tracker.Protocol)}
	if protocol := tracker.Protocol(s.Tracker.Protocol); size > 1 && (protocol == tracker.Rabit || protocol == tracker.XGBoost) {
		lines = append(lines, fmt.Sprintf("ring: after %d, before %d", (rank+size-1)%size, (rank+1)%size))
		if protocol == tracker.Rabit {
			lines = append(lines, "tree: linked to "+ranks.Format(rabit.TreeNeighbours(size, rank)))
		}
	}
	if wait := d.watch.waits[id].What; wait != "" {
		lines = append(lines, "waits for "+wait)
	}
	return lines
}
