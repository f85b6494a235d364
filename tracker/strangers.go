package tracker

import (
	"fmt"
	"net"
	"sync"
	"time"
)

// A port scan must not flood the journal.
const (
	strangerBurst    = 10
	strangerInterval = 5 * time.Second
)

// strangers reports connections that are no worker's, at a limited rate.
type strangers struct {
	report func(Event)

	mu      sync.Mutex
	paidOff time.Time // when the whole burst is available again
	dropped int
}

func (s *strangers) note(conn net.Conn, protocol Protocol, did string) {
	dropped, ok := s.allow(time.Now())
	if !ok {
		return
	}
	text := fmt.Sprintf("%s %s", conn.RemoteAddr(), did)
	if dropped > 0 {
		text += fmt.Sprintf(" (and %d more strangers since the last one shown)", dropped)
	}
	s.report(Event{Kind: Stranger, Protocol: protocol, Rank: NoRank, Text: text})
}

func (s *strangers) allow(now time.Time) (dropped int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	debt := max(s.paidOff.Sub(now), 0) + strangerInterval
	if debt > strangerBurst*strangerInterval {
		s.dropped++
		return 0, false
	}
	s.paidOff = now.Add(debt)
	dropped, s.dropped = s.dropped, 0
	return dropped, true
}
