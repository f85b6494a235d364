package rabit

import (
	"fmt"
	"maps"
	"slices"

	"ranktop/tracker/dmlc"
	"ranktop/tracker/roster"
)

// A rampUp is the membership of a group that starts before all have joined.
// Members are only ever added, so their number identifies a tree.
type rampUp struct {
	leader, quorum int
	places         map[int]place         // by the members' ranks; empty until the start
	waiting        map[int]chan struct{} // by rank; closed when it is admitted or sent away
}

// Enlist answers the command that a member of package group sends before each
// start or recover: the world size goes out, the leader's rank and the quorum
// come in, and the reply says whether the group has finished.
func (s *Server) Enlist(c *roster.Conn) error {
	if _, err := c.Socket.Write(dmlc.AppendInts(nil, s.Size())); err != nil {
		return roster.UnlessHangUp(err)
	}
	in := dmlc.Decoder{In: c.In}
	leader, quorum := in.Bounded("the leader", s.Size()-1), in.Bounded("the quorum", s.Size())
	if in.Err != nil {
		return roster.UnlessHangUp(in.Err)
	}
	s.mu.Lock()
	if s.rampUp == nil && quorum < s.Size() && !s.HasMet() {
		s.rampUp = &rampUp{leader: leader, quorum: quorum, waiting: map[int]chan struct{}{}}
	}
	finished := 0
	if s.finished {
		finished = 1
	}
	s.mu.Unlock()
	_, err := c.Socket.Write(dmlc.AppendInts(nil, finished))
	return roster.UnlessHangUp(err)
}

// Admit answers the command by which a group's leader lets the latecomers in,
// with the number of members.
func (s *Server) Admit(c *roster.Conn, rank int) error {
	s.mu.Lock()
	if s.rampUp == nil || s.rampUp.leader != rank {
		s.mu.Unlock()
		return fmt.Errorf("asked to admit latecomers as rank %d, which leads no ramp-up", rank)
	}
	s.admitWaiting()
	members := len(s.rampUp.places)
	s.mu.Unlock()
	_, err := c.Socket.Write(dmlc.AppendInts(nil, members))
	return roster.UnlessHangUp(err)
}

// Finish notes a shutdown, which a group's member sends only once all have
// completed the work. Latecomers are sent away, and learn why when they enlist again.
func (s *Server) Finish(rank int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = s.finished || s.Has(rank)
	if s.finished && s.rampUp != nil {
		s.rampUp.release()
	}
}

// gather holds a starting worker until it may be told its links.
func (s *Server) gather(c *roster.Conn, seat *roster.Seat) bool {
	s.mu.Lock()
	r := s.rampUp
	if r == nil {
		s.mu.Unlock()
		// Once the job runs, a start replaces a dead worker and meets nobody.
		if s.HasMet() {
			return true
		}
		_, met := seat.Meet(c, roster.Rendezvous, 0)
		return met
	}
	defer s.mu.Unlock()
	if !r.has(seat.Rank) && !s.finished && seat.Alive() {
		decided := make(chan struct{})
		r.waiting[seat.Rank] = decided
		if len(r.places) == 0 && len(r.waiting) >= r.quorum && r.isWaiting(r.leader) {
			s.admitWaiting()
		}
		s.mu.Unlock()
		seat.Await(c, decided)
		s.mu.Lock()
		if r.waiting[seat.Rank] == decided {
			delete(r.waiting, seat.Rank)
		}
	}
	return r.has(seat.Rank)
}

func (s *Server) admitWaiting() {
	r := s.rampUp
	if len(r.waiting) == 0 {
		return
	}
	members := slices.AppendSeq(slices.Collect(maps.Keys(r.places)), maps.Keys(r.waiting))
	slices.Sort(members)
	r.places = linkMapOf(members)
	clear(s.listening)
	r.release()
}

// placeOf returns a rank's place, and the number of ranks in its tree.
func (s *Server) placeOf(rank int) (place, int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.rampUp
	if r == nil {
		return s.places()[rank], s.Size(), nil
	}
	if !r.has(rank) {
		return place{}, 0, fmt.Errorf("asked to recover rank %d, which has not been admitted", rank)
	}
	return r.places[rank], len(r.places), nil
}

func (r *rampUp) has(rank int) bool {
	_, ok := r.places[rank]
	return ok
}

func (r *rampUp) isWaiting(rank int) bool {
	_, ok := r.waiting[rank]
	return ok
}

func (r *rampUp) release() {
	for _, decided := range r.waiting {
		close(decided)
	}
	clear(r.waiting)
}

func (r *rampUp) waits(size int) (waits []roster.Wait) {
	wait := roster.Wait{What: "the next iteration"}
	if len(r.places) == 0 {
		wait = roster.Wait{What: roster.Rendezvous, Missing: roster.Missing(size, r.isWaiting)}
	}
	for wait.Rank = range r.waiting {
		waits = append(waits, wait)
	}
	return waits
}
