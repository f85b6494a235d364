package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/launch"
	"ranktop/supervisor/policy"
	"ranktop/supervisor/snapshot"
	"ranktop/tracker"
)

// arrangement is the work in progress on an attempt's layout.
type arrangement struct {
	stop context.CancelFunc
	done chan struct{}
	// noted keeps each attempt from repeating the notes of the first.
	noted   map[string]bool
	freight freight
}

func (a *arrangement) cancel() {
	if a.stop != nil {
		a.stop()
	}
}

// arranger lays one attempt out, away from the driver's goroutine.
type arranger struct {
	*launch.Layout
	hosts map[int]*hostLink // those in use
	posts map[int][]*launch.Post
	lead  int

	mu          sync.Mutex
	faults      map[int]wire.Failure
	notes       []string
	trackerPort int
}

func (d *driver) arrange(c policy.Arrange) {
	a := &arranger{
		Layout: &launch.Layout{
			Plan: d.Plan, Run: d.header.Name, Attempt: c.Attempt, Terminals: d.Terminals,
			Sites: map[int]*launch.Site{}, Posts: make([]launch.Post, len(c.Seats)),
		},
		hosts: map[int]*hostLink{}, posts: map[int][]*launch.Post{}, lead: c.Seats[0].Machine, faults: map[int]wire.Failure{},
	}
	for i, seat := range c.Seats {
		a.Posts[i].Seat = seat
		a.posts[seat.Machine] = append(a.posts[seat.Machine], &a.Posts[i])
		if h := d.hosts[seat.Machine]; a.hosts[seat.Machine] == nil {
			a.hosts[seat.Machine], a.Sites[seat.Machine] = h, &launch.Site{Welcome: h.welcome}
		}
	}
	d.arranging.cancel()
	ctx, stop := context.WithCancel(context.Background())
	earlier, done := d.arranging.done, make(chan struct{})
	d.arranging.stop, d.arranging.done = stop, done
	go func() {
		defer close(done)
		if earlier != nil {
			<-earlier // or its last requests could overtake these
		}
		arranged := a.arrange(ctx)
		d.inbox.Put(func() {
			if ctx.Err() == nil {
				d.arranged(a, arranged)
			}
		})
	}()
}

func (d *driver) arranged(a *arranger, arranged policy.Arranged) {
	if d.arranging.noted == nil {
		d.arranging.noted = map[string]bool{}
	}
	for _, note := range slices.Sorted(slices.Values(a.notes)) {
		if !d.arranging.noted[note] {
			d.arranging.noted[note] = true
			d.step(time.Now(), policy.Noted{Level: snapshot.Warning, Text: note})
		}
	}
	if len(arranged.Faults) == 0 {
		d.layout, d.census = a.Layout, nil
		d.watch.begin(a.Layout)
	}
	d.step(time.Now(), arranged)
	if d.Terminals {
		d.published = time.Time{} // a screen waits for this one
	}
}

func (a *arranger) arrange(ctx context.Context) policy.Arranged {
	served := a.Plan.Describe().Tracker
	if len(a.Plan.Files) > 0 {
		a.ship(ctx)
	}
	if len(a.faults) == 0 {
		a.onEach(ctx, a.prepare)
	}
	if len(a.faults) == 0 && len(a.hosts) > 1 {
		a.onEach(ctx, a.meet)
	}
	if len(a.faults) == 0 {
		a.addressLead()
	}
	if len(a.faults) == 0 && served {
		lead, open := a.hosts[a.lead], a.OpenTracker()
		if len(a.hosts) == 1 {
			lead.link.Send(open) // its own link keeps it before the start
		} else if _, err := wire.Ask[wire.Done](ctx, lead.link, open); err != nil {
			a.fault(a.lead, err)
		}
	}
	if len(a.faults) > 0 {
		return policy.Arranged{Attempt: a.Attempt, Faults: a.faults}
	}
	arranged := policy.Arranged{Attempt: a.Attempt, Posts: a.Posts, Sites: a.Sites}
	if served {
		arranged.Tracker = net.JoinHostPort(a.Sites[a.lead].Address, strconv.Itoa(a.MasterPort))
	}
	return arranged
}

func (a *arranger) onEach(ctx context.Context, do func(context.Context, *hostLink) error) {
	var all sync.WaitGroup
	for machine, h := range a.hosts {
		all.Go(func() {
			if err := do(ctx, h); err != nil {
				a.fault(machine, err)
			}
		})
	}
	all.Wait()
}

func (a *arranger) fault(machine int, err error) {
	failure := wire.Failure{Text: err.Error()}
	errors.As(err, &failure)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.faults[machine] = failure
}

func (a *arranger) prepare(ctx context.Context, h *hostLink) error {
	posts, site := a.posts[h.machine], a.Sites[h.machine]
	request := wire.Prepare{Workdir: wire.Exact(h.workdir()), Ports: len(posts)}
	roles := map[int]bool{}
	for _, post := range posts {
		roles[post.Role] = true
	}
	request.Programs, request.Scripts = a.Plan.Needs(h.machine, slices.Sorted(maps.Keys(roles)))
	if len(site.GPUs) > 0 {
		request.Ports++
	}
	if h.machine == a.lead {
		within := h.trackerPorts()
		served := a.Plan.Describe().Tracker
		if served || len(a.hosts) > 1 {
			request.Listen = &wire.Listen{Ports: within, Public: len(a.hosts) > 1 || a.Plan.Machines[a.lead].Address != ""}
		}
		if !served {
			request.FreePort = &within
		}
	}
	prepared, err := wire.Ask[wire.Prepared](ctx, h.link, request)
	if err != nil {
		return err
	}
	for i, post := range posts {
		post.Port = prepared.Ports[i]
	}
	if len(site.GPUs) > 0 {
		site.NCCLPort = prepared.Ports[len(posts)]
	}
	notes, err := a.Allot(h.machine, posts)
	a.warn(h.machine, notes)
	if h.machine == a.lead {
		a.trackerPort, a.MasterPort = prepared.TrackerPort, cmp.Or(prepared.FreePort, prepared.TrackerPort)
	}
	return err
}

func (d *driver) trackerPorts() wire.PortRange {
	return wire.PortRange{First: d.Plan.TrackerPorts.Min, Last: d.Plan.TrackerPorts.Max}
}

func (a *arranger) warn(machine int, notes []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, note := range notes {
		a.notes = append(a.notes, fmt.Sprintf("host %s: %s", a.Plan.Machines[machine].Label(), note))
	}
}

// givenAddress is the address that the user wrote for a machine, if any, and why it counts.
func givenAddress(m job.Machine) (address, reason string) {
	if m.Address != "" {
		return m.Address, "set by address= in the host list"
	}
	if ip, err := netip.ParseAddr(m.Name); err == nil && !ip.IsLoopback() {
		return m.Name, "as written in the host list"
	}
	return "", ""
}

// routes lists the addresses under which a host might reach a machine, the best
// first. One that the host has too, such as that of a Docker bridge, would lead
// back to itself, which is right only if the two are one.
func routes(to job.Machine, theirs, own []string) []string {
	if to.Address != "" {
		return []string{to.Address}
	}
	candidates := slices.DeleteFunc(slices.Clone(theirs), func(address string) bool { return slices.Contains(own, address) })
	if len(candidates) == 0 {
		candidates = slices.Clone(theirs)
	}
	if given, _ := givenAddress(to); given != "" {
		candidates = slices.Insert(slices.DeleteFunc(candidates, func(address string) bool { return address == given }), 0, given)
	}
	return candidates
}

// meet has a host dial the lead's addresses, since only that tells which of them work.
func (a *arranger) meet(ctx context.Context, h *hostLink) error {
	if h.machine == a.lead {
		return nil
	}
	lead := a.Plan.Machines[a.lead]
	candidates := routes(lead, a.Sites[a.lead].Addresses, h.welcome.Addresses)
	met, err := wire.Ask[wire.Met](ctx, h.link, wire.Meet{Addresses: candidates, Port: a.trackerPort})
	if err != nil {
		return fmt.Errorf("it cannot reach %s at %v; open a range of ports between the hosts and name it with --tracker-port", lead.Label(), err) //nolint:errorlint // the advice must stay
	}
	site := a.Sites[h.machine]
	site.Lead, site.Address, site.Reason = met.Address, met.Source, "its end of the route to "+lead.Label()
	// An IP that is only the way to log in, as through a NAT, is of no use to peers.
	machine := a.Plan.Machines[h.machine]
	if given, reason := givenAddress(machine); machine.Address != "" || slices.Contains(site.Addresses, given) {
		site.Address, site.Reason = given, reason
	}
	return nil
}

// addressLead names the lead by the address that most of the others have reached.
func (a *arranger) addressLead() {
	lead := a.Sites[a.lead]
	given, reason := givenAddress(a.Plan.Machines[a.lead])
	votes := map[string]int{}
	for _, machine := range slices.Sorted(maps.Keys(a.Sites)) {
		if reached := a.Sites[machine].Lead; machine != a.lead {
			if votes[reached]++; votes[reached] > votes[lead.Address] || lead.Address == "" {
				lead.Address = reached
			}
		}
	}
	switch {
	case len(a.Sites) == 1 && a.Plan.Machines[a.lead].Address == "":
		lead.Address, lead.Reason = "127.0.0.1", "all workers are on one host"
	case len(a.Sites) == 1 || lead.Address == given:
		lead.Address, lead.Reason = given, reason
	default:
		lead.Reason = "the address of " + a.Plan.Machines[a.lead].Label() + " that the other hosts could dial"
	}
	lead.Lead = lead.Address
}

func (d *driver) takeCensus(empty map[int]bool) *launch.Census {
	if d.census == nil || empty != nil {
		d.census = d.layout.Count(func(id int) bool { return empty[id] })
	}
	return d.census
}

func (d *driver) start(c policy.Start) {
	byMachine := map[int][]wire.Ref{}
	for _, ref := range c.Workers {
		machine := d.layout.Post(ref.ID).Machine
		byMachine[machine] = append(byMachine[machine], ref)
	}
	census := d.takeCensus(c.Empty)
	for machine, refs := range byMachine {
		if h := d.hosts[machine]; h != nil {
			h.link.Send(census.Start(machine, refs))
		}
	}
}

// renew makes the tracker forget a worker before its successor can join, and finds it a port.
func (d *driver) renew(c policy.Renew) {
	layout := d.layout
	post := layout.Post(c.ID)
	lead, h, port := d.hosts[layout.Posts[0].Machine], d.hosts[post.Machine], post.Port
	if lead == nil || h == nil {
		return
	}
	go func() {
		if post.TrackerRank != tracker.NoRank {
			if _, err := wire.Ask[wire.Done](lead.ctx, lead.link, wire.Forget{TrackerRank: post.TrackerRank, Successor: c.Ref}); err != nil {
				return // the host's loss ends the attempt
			}
		}
		if c.FreshPort {
			if prepared, err := wire.Ask[wire.Prepared](h.ctx, h.link, wire.Reserve{}); err == nil {
				port = prepared.Ports[0]
			}
		}
		d.inbox.Put(func() {
			if d.layout == layout {
				if post.Port != port {
					post.Port, d.census = port, nil
				}
				d.step(time.Now(), policy.Renewed{Ref: c.Ref, Port: port})
			}
		})
	}()
}
