package main

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"ranktop/procs/inspect"
)

// brood is four workers, each with a child and a grandchild in a session of its own.
const brood = 12

func (b *bench) survivors() []experiment {
	tools := []tool{ranktop, hydra, openMPI, torchrun, pdsh}
	// They all run at once, so each has two hosts to itself.
	pair := func(t tool) []string { return labHosts(2*slices.Index(tools, t), 2) }
	after := func(title string, remote bool, wait time.Duration, event func(tool, *gang) error) experiment {
		e := experiment{
			rows:  []row{{fmt.Sprintf("alive of %d, %s after %s", brood, wait, title), count, []target{atMost(0, count)}}},
			tools: tools, rounds: 1, together: true,
			measure: func(t tool) ([]float64, error) {
				j := job{perHost: 4}
				if remote {
					j = job{hosts: pair(t), perHost: 2, flags: []string{"--host-timeout", "10s", "--grace", "2s"}}
				}
				return one(b.surviving(t, j, wait, event))
			},
		}
		if remote {
			e.hosts = 2 * len(tools)
		}
		return e
	}
	kill := func(_ tool, g *gang) error {
		b.kin.Signal(syscall.SIGKILL, g.pid)
		return nil
	}
	const soon, late = 5 * time.Second, 20 * time.Second
	return []experiment{
		after("the workers exit 0", false, soon, func(_ tool, g *gang) error { return g.gate.Close() }),
		after("Ctrl-C", false, soon, func(_ tool, g *gang) error {
			b.kin.Signal(syscall.SIGINT, -g.pid)
			return nil
		}),
		after("the launcher gets SIGKILL", false, soon, kill),
		after("the launcher gets SIGKILL, over SSH", true, soon, kill),
		after("one of two hosts is cut off (`--host-timeout 10s`)", true, late, func(t tool, _ *gang) error {
			host := pair(t)[1]
			b.later(func() { _ = b.testlab("heal", host).Run() }) // it says what is wrong
			return b.testlab("cut", host).Run()
		}),
	}
}

func (b *bench) surviving(t tool, j job, wait time.Duration, event func(tool, *gang) error) (float64, error) {
	j.command = []string{jobFile("brood.sh")}
	g, err := b.assemble(brood, b.in(t, j), nil)
	if err != nil {
		return 0, err
	}
	time.Sleep(settling / 2)
	if err := event(t, g); err != nil {
		return 0, err
	}
	time.Sleep(wait)
	return float64(len(slices.DeleteFunc(g.processes, func(p inspect.Process) bool { return !p.Alive() }))), nil
}
