package rabit

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"ranktop/tracker/dmlc"
	"ranktop/tracker/roster"
)

// A failed dial is tried again after a pause that doubles, 2.5 s in all: time
// for the news that the peer has died to arrive.
const (
	maxPasses  = 8
	firstPause = 20 * time.Millisecond
	slowPass   = 30 * time.Second // a dial that timed out is not worth repeating
)

// listener is a worker that has negotiated and now accepts links.
type listener struct {
	seat    *roster.Seat
	port    int
	expects map[int]expectation // by the rank that is to dial
}

type expectation int

const (
	undialled expectation = iota
	// unsure follows a worker that died between being told to dial and
	// reporting back: it may have used up the listener's accept.
	unsure
)

// negotiation is one worker's turn to be told whom to dial. Workers that are
// not neighbours negotiate at the same time, so the number of rounds does not
// grow with the job.
type negotiation struct {
	seat    *roster.Seat
	dial    []*listener // told to dial, and not yet reported on
	accepts map[int]expectation
	done    chan struct{}
}

func (s *Server) negotiate(ctx context.Context, c *roster.Conn, seat *roster.Seat) error {
	s.mu.Lock()
	delete(s.listening, seat.Rank)
	s.mu.Unlock()

	place, members, err := s.placeOf(seat.Rank)
	if err != nil {
		return err
	}
	links := place.links()
	if _, err := c.Socket.Write(place.assignment(seat.Rank, members)); err != nil {
		return err
	}
	in := &dmlc.Decoder{In: c.In}
	missing := readMissing(in, links)
	if in.Err != nil {
		return in.Err
	}
	n, err := s.begin(ctx, seat, links)
	if err != nil {
		return err
	}
	defer s.end(n)

	for pass := 1; ; pass++ {
		began := time.Now()
		if _, err := c.Socket.Write(s.plan(n, missing)); err != nil {
			return err
		}
		if failures := in.Int(); failures == 0 {
			break
		}
		if missing = readMissing(in, links); in.Err != nil {
			return in.Err
		}
		if peer := s.settle(n, missing); peer != nil && (pass >= maxPasses || time.Since(began) > slowPass) {
			address := net.JoinHostPort(s.Addresses[peer.seat.Rank], strconv.Itoa(peer.port))
			s.Tell(roster.Failed, seat.Rank, fmt.Sprintf("rank %d cannot reach rank %d at %s", seat.Rank, peer.seat.Rank, address), 0)
			return context.Canceled
		} else if pass > maxPasses {
			return fmt.Errorf("rank %d reported failed dials %d times, but names no peer that it lacks", seat.Rank, pass)
		}
		select {
		case <-time.After(firstPause << (pass - 1)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if in.Err != nil {
		return in.Err
	}
	s.settle(n, nil)
	port := in.Bounded("the port", math.MaxUint16)
	if in.Err != nil {
		return in.Err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listening[seat.Rank] = &listener{seat: seat, port: port, expects: n.accepts}
	return nil
}

// readMissing reads the links that a worker has, and returns those it lacks.
func readMissing(in *dmlc.Decoder, links []int) []int {
	missing := slices.Clone(links)
	for range in.Bounded("the number of links", len(links)) {
		good := in.Int()
		missing = slices.DeleteFunc(missing, func(rank int) bool { return rank == good })
	}
	return missing
}

// begin waits until no neighbour negotiates. Of two that did so together, each
// would be told to accept the other.
func (s *Server) begin(ctx context.Context, seat *roster.Seat, links []int) (*negotiation, error) {
	rivals := append([]int{seat.Rank}, links...)
	for {
		s.mu.Lock()
		i := slices.IndexFunc(rivals, func(rank int) bool { return s.negotiating[rank] != nil })
		if i < 0 {
			n := &negotiation{seat: seat, done: make(chan struct{})}
			s.negotiating[seat.Rank] = n
			delete(s.listening, seat.Rank)
			s.mu.Unlock()
			return n, nil
		}
		rival := s.negotiating[rivals[i]]
		s.mu.Unlock()
		select {
		case <-rival.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *Server) end(n *negotiation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, peer := range n.dial {
		peer.expects[n.seat.Rank] = unsure
	}
	delete(s.negotiating, n.seat.Rank)
	close(n.done)
}

// plan splits the missing links into those to dial and those to accept, and
// returns the message that says so.
func (s *Server) plan(n *negotiation, missing []int) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	n.accepts = map[int]expectation{}
	for _, rank := range missing {
		if peer := s.liveListener(rank); peer != nil && peer.awaits(n.seat.Rank) {
			n.dial = append(n.dial, peer)
		} else {
			n.accepts[rank] = undialled
		}
	}
	message := dmlc.AppendInts(nil, len(n.dial), len(n.accepts))
	for _, peer := range n.dial {
		message = dmlc.AppendString(message, s.Addresses[peer.seat.Rank])
		message = dmlc.AppendInts(message, peer.port, peer.seat.Rank)
	}
	return message
}

// settle records which dials of a pass succeeded, and returns a peer that still
// listens and was not reached.
func (s *Server) settle(n *negotiation, missing []int) (unreached *listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, peer := range n.dial {
		if !slices.Contains(missing, peer.seat.Rank) || peer.expects[n.seat.Rank] == unsure {
			delete(peer.expects, n.seat.Rank)
		} else if s.liveListener(peer.seat.Rank) == peer {
			unreached = peer
		}
	}
	n.dial = nil
	return unreached
}

func (s *Server) liveListener(rank int) *listener {
	if l := s.listening[rank]; l != nil && l.seat.Alive() {
		return l
	}
	return nil
}

func (l *listener) awaits(rank int) bool {
	_, ok := l.expects[rank]
	return ok
}

// Waits lists the workers that wait for the rendezvous or for a link.
func (s *Server) Waits() []roster.Wait {
	const what = "its Rabit links"
	waits := s.Roster.Waits()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rampUp != nil {
		waits = append(waits, s.rampUp.waits(s.Size())...)
	}
	for rank := range s.listening {
		if l := s.liveListener(rank); l != nil && len(l.expects) > 0 {
			waits = append(waits, roster.Wait{Rank: rank, What: what, Missing: slices.Sorted(maps.Keys(l.expects))})
		}
	}
	for rank, n := range s.negotiating {
		wait := roster.Wait{Rank: rank, What: what}
		for _, peer := range n.dial {
			wait.Missing = append(wait.Missing, peer.seat.Rank)
		}
		waits = append(waits, wait)
	}
	return waits
}
