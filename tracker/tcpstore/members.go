package tcpstore

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"ranktop/tracker/roster"
)

// glooPrefix starts the key under which each rank of the default gloo group sets
// its address. Subgroups, whose ranks are their own, have longer prefixes.
const glooPrefix = "/default_pg/0//cpu//0/"

// member is what the store knows of one rank.
type member struct {
	clients   []*client // open connections, oldest first
	connects  int       // connections so far
	announced bool      // it has set a key in the default gloo group
	refused   bool
}

// glooRank returns the rank that a key of the default gloo group names.
func glooRank(key string) (int, bool) {
	suffix, ok := strings.CutPrefix(key, glooPrefix)
	if !ok {
		return 0, false
	}
	rank, err := strconv.Atoi(suffix)
	return rank, err == nil && rank >= 0
}

// identify finds a connection's rank, given its first request after VALIDATE.
func (s *Server) identify(c *client, first *request) {
	hint := roster.Hint{Rank: roster.NoRank}
	if first.op == opPing {
		hint.PID = int(first.number)
	}
	rank := s.job.Owner(c.socket, hint)
	s.mu.Lock()
	c.pid = hint.PID
	joined := s.job.Has(rank) && s.enrol(c, rank)
	s.mu.Unlock()
	if joined {
		s.report(roster.Joined, rank, "")
	}
}

// enrol reports whether c is the rank's first connection.
func (s *Server) enrol(c *client, rank int) bool {
	m := &s.members[rank]
	c.rank, m.clients = rank, append(m.clients, c)
	m.connects++
	return m.connects == 1
}

func (s *Server) dismiss(c *client) {
	if c.rank != roster.NoRank {
		m := &s.members[c.rank]
		m.clients = slices.DeleteFunc(m.clients, func(other *client) bool { return other == c })
	}
}

// observe learns from the keys of the default gloo group. They are internal to
// torch, so they only ever lead to events, never to another answer.
func (s *Server) observe(c *client, r *request) {
	if r.op != opSet && r.op != opWait {
		return
	}
	for _, key := range r.keys {
		named, ok := glooRank(key)
		if !ok {
			continue
		}
		var joined bool
		var conflict string
		s.mu.Lock()
		if r.op == opSet {
			joined, conflict = s.announce(c, named)
		} else if !s.job.Has(named) && s.mayRefuse(c) {
			conflict = s.refuse(c, "waits for rank %d, so its world size is above %d, but the job has %d workers", named, named, s.job.Size())
		}
		s.mu.Unlock()
		if joined {
			s.report(roster.Joined, c.rank, "")
		}
		if conflict != "" {
			s.report(roster.Refused, c.rank, conflict)
		}
	}
}

// announce notes that c uses the named rank in the default gloo group.
func (s *Server) announce(c *client, named int) (joined bool, conflict string) {
	if c.rank == roster.NoRank {
		if !s.job.Has(named) {
			return false, ""
		}
		holder := s.members[named]
		if s.announced < s.job.Size() && holder.announced && len(holder.clients) > 0 && holder.clients[0].pid != c.pid {
			return false, fmt.Sprintf("the worker at %s (pid %d) uses rank %d in init_process_group, which pid %d has taken",
				c.socket.RemoteAddr(), c.pid, named, holder.clients[0].pid)
		}
		joined = s.enrol(c, named)
	}
	if m := &s.members[c.rank]; !m.announced {
		m.announced = true
		s.announced++
		if named != c.rank && s.mayRefuse(c) {
			conflict = s.refuse(c, "uses rank %d in init_process_group; pass it the value of RANK, or no rank", named)
		}
	}
	return joined, conflict
}

// mayRefuse reports whether c's keys have to agree with the table. A later
// connection may belong to a group that the script numbers as it likes, and a
// lone worker may start ranks of its own.
func (s *Server) mayRefuse(c *client) bool {
	return c.rank != roster.NoRank && s.job.Size() > 1 && s.members[c.rank].connects == 1 && !s.members[c.rank].refused
}

func (s *Server) refuse(c *client, format string, args ...any) string {
	s.members[c.rank].refused = true
	return fmt.Sprintf("rank %d ", c.rank) + fmt.Sprintf(format, args...)
}

// Forget lets a rank join again. Its keys stay.
func (s *Server) Forget(rank int) {
	if !s.job.Has(rank) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.members[rank].announced {
		s.announced--
	}
	s.members[rank] = member{}
}

// Waits lists one pending wait for each rank that has any.
func (s *Server) Waits() []roster.Wait {
	s.mu.Lock()
	defer s.mu.Unlock()
	unannounced := sync.OnceValue(func() []int {
		return roster.Missing(s.job.Size(), func(rank int) bool { return s.has(glooPrefix + strconv.Itoa(rank)) })
	})
	absentFrom := map[string][]int{}

	var waits []roster.Wait
	for rank, m := range s.members {
		i := slices.IndexFunc(m.clients, func(c *client) bool { return c.wait != nil })
		if i < 0 {
			continue
		}
		pending := m.clients[i].wait
		key := slices.Min(slices.Collect(maps.Keys(pending.places)))
		wait := roster.Wait{Rank: rank, What: fmt.Sprintf("store key %.200q", key)}
		if _, ok := glooRank(key); ok {
			wait.What, wait.Missing = roster.Rendezvous, unannounced()
		} else if pending.goal != 0 {
			if absentFrom[key] == nil && pending.goal == int64(s.job.Size()) {
				absentFrom[key] = s.absent(key)
			}
			wait.What, wait.Missing = fmt.Sprintf("store barrier %.200q", key), absentFrom[key]
		}
		waits = append(waits, wait)
	}
	return waits
}

// absent returns the ranks that do not wait in a barrier.
func (s *Server) absent(key string) []int {
	present := map[int]bool{}
	for _, c := range s.barriers.clients(key) {
		present[c.rank] = true
	}
	return roster.Missing(s.job.Size(), func(rank int) bool { return present[rank] })
}
