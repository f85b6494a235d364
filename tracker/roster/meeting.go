package roster

// Rendezvous is what a worker waits for until all have joined.
const Rendezvous = "the rendezvous"

// meeting is one round of a barrier among all ranks.
type meeting struct {
	arrived int
	ports   []int // by rank
	done    chan struct{}
}

// Meet blocks until every rank has called it, and returns the ports that they
// passed. It returns false if the worker goes away first.
func (s *Seat) Meet(c *Conn, what string, port int) (ports []int, ok bool) {
	r := s.roster
	r.mu.Lock()
	if !s.Alive() {
		r.mu.Unlock()
		return nil, false
	}
	if r.meeting == nil {
		r.meeting = &meeting{ports: make([]int, r.Size()), done: make(chan struct{})}
	}
	m := r.meeting
	s.waitsFor, m.ports[s.Rank] = what, port
	if m.arrived++; m.arrived == r.Size() {
		for _, seat := range r.seats {
			seat.waitsFor = ""
		}
		r.meeting, r.hasMet = nil, true
		close(m.done)
	}
	r.mu.Unlock()

	if s.Await(c, m.done) {
		return m.ports, true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.withdraw(s)
	return nil, false
}

func (r *Roster) withdraw(seat *Seat) {
	if seat.waitsFor != "" {
		seat.waitsFor = ""
		r.meeting.arrived--
	}
}

// HasMet reports whether all ranks have ever met.
func (r *Roster) HasMet() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hasMet
}

// Waits lists the workers that are blocked in Meet.
func (r *Roster) Waits() []Wait {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.meeting == nil {
		return nil
	}
	arrived := func(rank int) bool { return r.seats[rank] != nil && r.seats[rank].waitsFor != "" }
	missing := Missing(r.Size(), arrived)
	var waits []Wait
	for rank, seat := range r.seats {
		if arrived(rank) {
			waits = append(waits, Wait{Rank: rank, What: seat.waitsFor, Missing: missing})
		}
	}
	return waits
}
