package main

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"ranktop/procs/inspect"
)

// brood is four workers, each with a child and a grandchild in a session of its own.
const brood = 12

// mishap is something that should end a job.
type mishap struct {
	title string
	// wait is how long after it the survivors are counted.
	wait   time.Duration
	job    func(tool) job
	befall func(tool, *gang) error
}

func (b *bench) survivors() []experiment {
	tools := []tool{ranktop, hydra, openMPI, torchrun, pdsh}
	// All tools meet their mishaps at once.
	meet := func(hosts int, mishaps ...mishap) experiment {
		e := experiment{tools: tools, rounds: 1, together: true, hosts: hosts}
		for _, m := range mishaps {
			e.rows = append(e.rows, row{fmt.Sprintf("alive of %d, %s after %s", brood, m.wait, m.title), count, []target{atMost(0, count)}})
		}
		e.measure = func(t tool) ([]float64, error) {
			alive := make([]float64, len(mishaps))
			var all errgroup.Group
			for i, m := range mishaps {
				all.Go(func() (err error) {
					alive[i], err = b.surviving(t, m)
					return err
				})
			}
			return alive, all.Wait()
		}
		return e
	}
	here := func(tool) job { return job{perHost: 4} }
	shared := func(tool) job { return job{hosts: labHosts(0, 2), perHost: 2} }
	apart := func(t tool) job {
		return job{hosts: labHosts(2+2*slices.Index(tools, t), 2), perHost: 2, flags: []string{"--host-timeout", "10s", "--grace", "2s"}}
	}
	kill := func(_ tool, g *gang) error {
		b.kin.Signal(syscall.SIGKILL, g.pid)
		return nil
	}
	interrupt := func(_ tool, g *gang) error {
		b.kin.Signal(syscall.SIGINT, -g.pid)
		return nil
	}
	cut := func(t tool, _ *gang) error {
		host := apart(t).hosts[1]
		b.later(func() { _ = b.testlab("heal", host).Run() }) // it says what is wrong
		return b.testlab("cut", host).Run()
	}
	const soon, late = 5 * time.Second, 20 * time.Second
	return []experiment{
		meet(0,
			mishap{"the workers exit 0", soon, here, func(_ tool, g *gang) error { return g.gate.Close() }},
			mishap{"Ctrl-C", soon, here, interrupt},
			mishap{"the launcher gets SIGKILL", soon, here, kill}),
		meet(2+2*len(tools),
			mishap{"the launcher gets SIGKILL, over SSH", soon, shared, kill},
			mishap{"one of two hosts is cut off (`--host-timeout 10s`)", late, apart, cut}),
	}
}

func (b *bench) surviving(t tool, m mishap) (float64, error) {
	j := m.job(t)
	j.command = []string{jobFile("brood.sh")}
	g, err := b.assemble(brood, b.in(t, j), nil)
	if err != nil {
		return 0, err
	}
	time.Sleep(settling / 2)
	if err := m.befall(t, g); err != nil {
		return 0, err
	}
	time.Sleep(m.wait)
	return float64(len(slices.DeleteFunc(g.processes, func(p inspect.Process) bool { return !p.Alive() }))), nil
}
