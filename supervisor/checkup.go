package supervisor

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"ranktop/procs/mailbox"
	"ranktop/procs/shipping"
	"ranktop/procs/wire"
	"ranktop/supervisor/doctor"
	"ranktop/supervisor/job"
)

// CheckHosts visits a plan's hosts just as a run would, but starts no worker and stores nothing.
func CheckHosts(ctx context.Context, plan *job.Plan, ask Asker) ([]doctor.Host, error) {
	cargo, err := plan.Cargo()
	if err != nil {
		return nil, err
	}
	d := &driver{Options: Options{Plan: plan}, inbox: mailbox.New[any](), secret: []byte(rand.Text()), hosts: map[int]*hostLink{}}
	if plan.Remote() {
		if err := d.openDialer(ask); err != nil {
			return nil, err
		}
		defer d.mourner.Close()
		defer d.dialer.Close()
	}
	visits := make([]*visit, len(plan.Machines))
	for i, machine := range plan.Machines {
		visits[i] = &visit{hostLink: d.newHostLink(i), found: doctor.Host{Name: machine.Label(), Local: machine.Local}}
	}
	defer context.AfterFunc(ctx, func() {
		for _, v := range visits {
			v.cancel(errGivenUp)
		}
	})()
	all := func(do func(*visit)) {
		var doing sync.WaitGroup
		for _, v := range visits {
			doing.Go(func() { do(v) })
		}
		doing.Wait()
	}
	all(func(v *visit) { v.examine(cargo) })
	listening := slices.DeleteFunc(slices.Clone(visits), func(v *visit) bool { return v.port == 0 })
	all(func(v *visit) { v.dialPeers(listening) })
	all(func(v *visit) {
		_, _ = wire.Ask[wire.Finished](v.ctx, v.link, wire.Finish{})
		v.cancel(errGivenUp)
		v.link.Close()
		v.transport.kill()
	})

	hosts := make([]doctor.Host, len(visits))
	for i, v := range visits {
		hosts[i] = v.found
	}
	return hosts, ctx.Err()
}

// visit is the examination of one host.
type visit struct {
	*hostLink
	found doctor.Host
	port  int // at which it listens for the others
}

// examinePatience is how long a host that has logged in may take over all its checks.
const examinePatience = 2 * time.Minute

func (v *visit) examine(cargo *shipping.Cargo) {
	if err := v.greet(); err != nil {
		v.found.LoginProblem = err.Error()
		return
	}
	v.found.Welcome, v.found.Skew, v.found.RoundTrip = v.welcome, v.skew, v.roundTrip
	ctx, cancel := context.WithTimeoutCause(v.ctx, examinePatience, errUnresponsive)
	defer cancel()
	checkup := v.checkup(cargo)
	var err error
	if v.found.CheckedUp, err = wire.Ask[wire.CheckedUp](ctx, v.link, checkup); err != nil {
		v.found.LoginProblem = err.Error()
		v.abandon()
		return
	}
	if len(v.Plan.Machines) > 1 {
		listen := wire.Listen{Ports: v.trackerPorts(), Public: true}
		prepared, err := wire.Ask[wire.Prepared](ctx, v.link, wire.Prepare{Workdir: "/", Listen: &listen})
		if v.port = prepared.TrackerPort; err != nil {
			v.found.ListenProblem = err.Error()
		}
	}
}

var errUnresponsive = errors.New("it has stopped answering; check its link, and that its file systems respond")

// checkup leaves out what --file would bring.
func (v *visit) checkup(cargo *shipping.Cargo) wire.Checkup {
	roles := make([]int, len(v.Plan.Cast))
	for i := range roles {
		roles[i] = i
	}
	programs, scripts := v.Plan.Needs(v.machine, roles)
	checkup := wire.Checkup{Workdir: wire.Exact(v.workdir())}
	if len(v.Plan.Files) > 0 {
		checkup.Workdir = wire.Exact(v.Plan.NamedFolder(v.machine))
		_, v.found.Shipping = cargo.Size()
	}
	distinct := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	checkup.Programs = slices.DeleteFunc(distinct(programs), func(name string) bool { return strings.Contains(name, "/") && cargo.Has(name) })
	checkup.Scripts = slices.DeleteFunc(distinct(scripts), cargo.Has)
	return checkup
}

// maxPeers keeps the dials in a large lab from growing with its square.
const maxPeers = 32

// dialPeers tries the first host, which runs the tracker, and those that follow this one.
func (v *visit) dialPeers(listening []*visit) {
	own := slices.Index(listening, v)
	if own < 0 {
		return
	}
	peers := slices.Concat(listening[own+1:], listening[:own])
	if peers = peers[:min(len(peers), maxPeers)]; own > 0 && !slices.Contains(peers, listening[0]) {
		peers[len(peers)-1] = listening[0]
	}
	ctx, cancel := context.WithTimeoutCause(v.ctx, examinePatience, errUnresponsive)
	defer cancel()
	v.found.Routes = make([]doctor.Route, len(peers))
	var dialling sync.WaitGroup
	for i, peer := range peers {
		dialling.Go(func() {
			addresses := routes(v.Plan.Machines[peer.machine], peer.welcome.Addresses, v.welcome.Addresses)
			_, err := wire.Ask[wire.Met](ctx, v.link, wire.Meet{Addresses: addresses, Port: peer.port, Trial: true})
			if v.found.Routes[i] = (doctor.Route{To: peer.found.Name}); err != nil {
				v.found.Routes[i].Problem = err.Error()
			}
		})
	}
	dialling.Wait()
}
