package inspect

import (
	"maps"
	"slices"
	"time"
)

// Sampler follows the workers of one host from round to round. Its methods
// take the root pids of each worker by the worker's id, and forget a worker
// that is left out. It is for one goroutine at a time.
//
// A process whose CPU clock stands still has done nothing, so it costs one
// system call a round.
type Sampler struct {
	trees     map[int]*tree
	ports     map[uint32]int // of listening sockets, by inode
	portsAged bool           // some process has run since ports was read
	forks     forkMeter
	measured  time.Time // by Usage, unless Observe has come since
	sources   sources
}

// NewSampler returns a Sampler that has seen nothing.
func NewSampler() *Sampler { return &Sampler{trees: map[int]*tree{}, sources: sources{}} }

// tree is one worker's processes.
type tree struct {
	members []*member // oldest first
	cpu     time.Duration
	files   fileBytes
	wrote   time.Time

	changed     bool // since observation
	observation Observation
	connections map[uint32]tcpSocket // as of observation, by inode
}

// member is a process as it was when it had last run.
type member struct {
	Process
	stat   stat
	cpu    time.Duration
	files  openFiles
	memory memory
	watch  watch
}

// Usage measures each worker. It is meant to be called about once a second.
func (s *Sampler) Usage(trees map[int][]int) map[int]Usage {
	const writingLasts = 3 * time.Second
	now := time.Now()
	s.refresh(now, trees)
	s.measured = now
	s.readPorts()
	s.forks.measure(now, s.trees)
	usages := make(map[int]Usage, len(s.trees))
	for id, t := range s.trees {
		usage := Usage{CPU: t.cpu, Memory: t.resident(), Writing: now.Sub(t.wrote) < writingLasts}
		for _, m := range t.members {
			usage.Processes = append(usage.Processes, m.Process)
			for _, inode := range m.files.sockets {
				if port, ok := s.ports[inode]; ok {
					usage.Ports = append(usage.Ports, port)
				}
			}
		}
		slices.Sort(usage.Ports)
		usage.Ports = slices.Compact(usage.Ports)
		usages[id] = usage
	}
	return usages
}

func (s *Sampler) refresh(now time.Time, trees map[int][]int) {
	maps.DeleteFunc(s.trees, func(id int, _ *tree) bool {
		_, wanted := trees[id]
		return !wanted
	})
	for id, roots := range trees {
		t := s.trees[id]
		if t == nil {
			t = &tree{changed: true}
			s.trees[id] = t
		}
		if t.refresh(now, roots) {
			s.portsAged, t.changed = true, true
		}
	}
}

func (s *Sampler) readPorts() {
	if !s.portsAged {
		return
	}
	listeners, _ := dumpSockets(tcpListen)
	s.ports, s.portsAged = make(map[uint32]int, len(listeners)), false
	for _, listener := range listeners {
		s.ports[listener.Inode] = int(listener.local.Port())
	}
}

// refresh reports whether any process has run or gone. A member stays one for life,
// even if its parent exits and nobody names it as a root.
func (t *tree) refresh(now time.Time, roots []int) (changed bool) {
	// The CPU time of a child that comes and goes between two rounds shows only
	// in what its parent has reaped. That of a known child is counted already.
	var reaped time.Duration
	candidates := slices.Clone(roots)
	update := func(m *member) bool {
		cpu, ok := cpuTime(m.PID)
		if ok && cpu == m.cpu && m.Start != 0 {
			return true
		}
		stat, ok := readStat(procPath(m.PID, "stat"))
		if !ok || stat.exited() || m.Start != 0 && stat.start != m.Start {
			reaped -= m.cpu + m.stat.reaped
			changed = changed || m.Start != 0
			return false
		}
		changed = true
		t.cpu += max(0, cpu-m.cpu)
		reaped += stat.reaped - m.stat.reaped
		m.Start, m.stat, m.cpu = stat.start, stat, cpu
		candidates = append(candidates, Children(m.PID)...)
		m.memory.read(m.PID)
		moved := m.files.read(m.PID)
		t.files.read += moved.read
		t.files.written += moved.written
		if moved.written > 0 {
			t.wrote = now
		}
		return true
	}

	t.members = slices.DeleteFunc(t.members, func(m *member) bool { return !update(m) })
	known := make(map[int]bool, len(t.members))
	for _, m := range t.members {
		known[m.PID] = true
	}
	for ; len(candidates) > 0; candidates = candidates[1:] { // update appends to them
		if pid := candidates[0]; pid > 0 && !known[pid] {
			known[pid] = true
			if m := (&member{Process: Process{PID: pid}}); update(m) {
				t.members = append(t.members, m)
			}
		}
	}
	t.cpu += max(0, reaped)
	return changed
}
