package diagnose

import (
	"net/netip"
	"slices"
	"time"

	"ranktop/procs/inspect"
)

// spot is one thread of one process.
type spot struct {
	process *inspect.Activity
	thread  *inspect.Thread
}

func (s spot) stack() stack { return stack(s.thread.Frames).own() }

func (s spot) main() bool { return s.thread == &s.process.Threads[0] }

// spots lists all threads of a worker, the main one first.
func spots(o *inspect.Observation) []spot {
	var all []spot
	for i := range o.Processes {
		process := &o.Processes[i]
		for j := range process.Threads {
			all = append(all, spot{process, &process.Threads[j]})
		}
	}
	return all
}

// chain is a worker's main thread, then the thread or child that it waits for,
// and so on. What the last one does is what the worker does.
type chain []spot

func (c chain) lead() spot { return c[len(c)-1] }

// stack returns the last stack in the chain that says where the user's code is.
func (c chain) stack() stack {
	for _, s := range slices.Backward(c) {
		if frames := s.stack(); onDisk(frames.place()) {
			return frames
		}
	}
	return c.lead().stack()
}

func follow(all []spot) chain {
	const longest = 16
	c := chain{all[0]}
	for len(c) < longest {
		next, best, from := spot{}, 0, c.lead()
		awaits := from.awaited(all)
		for _, s := range all {
			if !awaits(s) || slices.Contains(c, s) {
				continue
			}
			if interest := s.interest(); interest > best || interest == best && s.thread.CPU > next.thread.CPU {
				next, best = s, interest
			}
		}
		if best == 0 {
			break
		}
		c = append(c, next)
	}
	return c
}

// awaited returns a test for the threads that this one may be waiting for.
func (s spot) awaited(all []spot) func(spot) bool {
	frames, on := s.stack(), s.thread.Wait.On
	blocked := s.thread.State == inspect.Blocked
	// A native runtime such as Go's runs the program on any of its threads.
	native := !s.process.Python && s.main() && (on == inspect.Lock || on == "" || s.thread.Wait.Call == "epoll_wait")
	children := blocked && (on == inspect.Child || frames.in(childFiles...) && on != inspect.Network || on == inspect.Pipe && !s.process.Python)
	threads := blocked && (native || frames.joinsThread())
	parents := []int{s.process.PID}
	for _, other := range all {
		if children && other.process.Parent == s.process.PID && other.stack().in(forkServerFile) {
			parents = append(parents, other.process.PID)
		}
	}
	return func(other spot) bool {
		if other.process == s.process {
			runsFuture := other.stack().bareEventLoop() && frames.in("/concurrent/futures/")
			return threads && (other.stack().hasUser() || runsFuture || native && !other.parked())
		}
		asked := on == inspect.Child && (s.thread.Wait.Child == 0 || s.thread.Wait.Child == other.process.PID)
		// The idle members of a pool run none of the user's code.
		idle := other.process.Python && !other.stack().hasUser() && !asked && other.thread.State != inspect.Stopped
		return children && slices.Contains(parents, other.process.Parent) && other.main() && !idle
	}
}

// parked is true of a native thread that looks like a runtime's or a library's own.
func (s spot) parked() bool {
	switch wait := s.thread.Wait; {
	case s.thread.State != inspect.Blocked:
		return false
	case s.process.MPI:
		return wait.On != inspect.Storage
	default:
		return wait.On == inspect.Lock || wait.On == "" || wait.On == inspect.Sleep && wait.Left < time.Second
	}
}

// interest ranks the candidates for a wait, so that a trainer wins over a
// heartbeat, and over the tee that logs it.
func (s spot) interest() int {
	var interest int
	switch on := s.thread.Wait.On; {
	case on == inspect.Input || s.thread.State == inspect.Stopped:
		interest = 6
	case s.collective() != "" || s.training():
		interest = 5
	case s.thread.State == inspect.Running:
		interest = 4
	case s.stack().bareEventLoop() && !s.stack().hasUser(): // it may be a library's own
		interest = 1
	case on == inspect.Sleep || on == inspect.Lock && s.thread.Wait.Timed:
		interest = 2
	case (on == inspect.Network || on == inspect.Clients) && !s.process.Python:
		interest = 1
	default:
		interest = 3
	}
	if s.process.Python || s.process.MPI {
		interest += 6
	}
	return interest
}

// tracePeers finds the workers at the far ends of the sockets that others wait on.
func tracePeers(tracks []*track) {
	type end struct {
		host    string // only for loopback addresses
		address netip.AddrPort
	}
	endOf := func(t *track, address netip.AddrPort) end {
		if address.Addr().IsLoopback() {
			return end{t.Host, address}
		}
		return end{"", address}
	}
	owners := map[end]*track{}
	for _, t := range tracks {
		for _, peer := range t.farEnds() {
			owners[endOf(t, peer)] = nil
		}
	}
	for _, t := range tracks {
		if len(owners) == 0 || t.chain == nil {
			continue
		}
		for _, local := range t.Observation.Ends {
			if _, wanted := owners[endOf(t, local)]; wanted {
				owners[endOf(t, local)] = t
			}
		}
	}
	for _, t := range tracks {
		t.peers = nil
		for _, peer := range t.farEnds() {
			if owner := owners[endOf(t, peer)]; owner != nil && owner != t {
				t.peers = append(t.peers, owner.ID)
			}
		}
	}
}

func (t *track) farEnds() []netip.AddrPort {
	if t.chain == nil {
		return nil
	}
	return t.chain.lead().thread.Wait.Peers
}
