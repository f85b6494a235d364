package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ranktop/ssh/hostlist"
)

// Machine is a host of the plan.
type Machine struct {
	hostlist.Host
	// Local machines need no login.
	Local bool
	// Seats is how many workers it may be given.
	Seats int
}

// hostReading is a host list with the settings that gave it.
type hostReading struct {
	settings [5]string
	list     hostlist.List
}

// ReadHosts returns the hosts of a job that was given in dir. It reads them again only
// if their settings have changed, since a host file may be a pipe, as with <(…).
func (s *Spec) ReadHosts(dir string) (hostlist.List, error) {
	settings := [...]string{s.Hosts, s.Hostfile, s.HostFormat, s.Include, s.Exclude}
	if s.read == nil || s.read.settings != settings {
		source := hostlist.Source{List: s.Hosts, File: s.Hostfile, Format: s.HostFormat, Include: s.Include, Exclude: s.Exclude}
		if source.File != "" && !filepath.IsAbs(source.File) {
			source.File = filepath.Join(dir, source.File)
		}
		list, err := hostlist.Read(source)
		if err != nil {
			return list, err
		}
		s.read = &hostReading{settings, list}
	}
	return s.read.list, nil
}

func (p *Plan) listMachines() error {
	list, err := p.ReadHosts(p.Dir)
	if err != nil {
		return err
	}
	if p.Via != "" && len(list.Hosts) == 0 {
		return errors.New("--via needs hosts; name them with -H or --hostfile")
	}
	here, _ := os.Hostname()
	p.Notes, p.Slurm = list.Notes, list.Slurm && p.Via == ""
	for _, host := range list.Hosts {
		direct := p.Via == "" && !p.Slurm && host.User == "" && host.Port == 0
		local := direct && (strings.EqualFold(host.Name, "localhost") || strings.EqualFold(host.Name, here))
		p.Machines = append(p.Machines, Machine{Host: host, Local: local})
	}
	if len(p.Machines) == 0 {
		p.Machines = []Machine{{Host: hostlist.Host{Name: cmp.Or(here, "localhost"), Slots: 1}, Local: true}}
	}
	if p.Slots < 0 || p.Slots > MaxWorkers {
		return fmt.Errorf("--slots takes a number from 1 to %d", MaxWorkers)
	}
	for i := range p.Machines {
		if m := &p.Machines[i]; p.Slots > 0 {
			m.Slots, m.Counted, m.MaxSlots = p.Slots, true, 0
		}
	}
	return nil
}

func (p *Plan) hostsAt(indexes []int) []hostlist.Host {
	hosts := make([]hostlist.Host, len(indexes))
	for i, index := range indexes {
		hosts[i] = p.Machines[index].Host
	}
	return hosts
}

// AllMachines lists the indexes of Machines.
func (p *Plan) AllMachines() []int {
	all := make([]int, len(p.Machines))
	for i := range all {
		all[i] = i
	}
	return all
}

// countSeats sizes the first role, and gives each machine its slots or its share if that is more.
func (p *Plan) countSeats() error {
	hosts, first := p.hostsAt(p.AllMachines()), &p.Cast[0]
	slots, unlimited := hostlist.Capacity(hosts, p.Oversubscribe)
	others := p.seated() - first.Count
	switch {
	case first.Count == 0:
		first.Count = max(1, slots-others)
		first.Min = first.Count
	case first.Min < first.Count && !unlimited:
		first.Count = max(first.Min, min(first.Count, slots-others))
	}
	if total := p.Roster().Total(); total > MaxWorkers {
		return fmt.Errorf("%d workers are more than the limit of %d", total, MaxWorkers)
	}
	placed, err := hostlist.Place(hosts, p.seated(), p.Oversubscribe)
	if err != nil {
		return err
	}
	for _, machine := range placed {
		p.Machines[machine].Seats++
	}
	// Only in a list with no count at all may a host take as many as the first.
	counted := slices.ContainsFunc(hosts, func(h hostlist.Host) bool { return h.Counted })
	for i := range p.Machines {
		m := &p.Machines[i]
		if m.Seats = max(m.Seats, m.Slots); !counted {
			m.Seats = max(m.Seats, p.Machines[0].Seats)
		}
	}
	return nil
}
