// Package rendezvous runs an attempt's tracker on the lead host, the one with
// rank 0, and decides who may join it. The other hosts' agents each keep a
// connection to the lead, over which it asks who owns a client's socket. So
// neither training nor a late join needs the supervisor.
package rendezvous

import (
	"errors"
	"io"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"ranktop/procs/inspect"
	"ranktop/procs/ports"
	"ranktop/procs/wire"
	"ranktop/tracker"
)

// Host is what this package needs of the agent.
type Host struct {
	Secret []byte
	// Holder returns the tracker rank of the local worker that has the socket, or tracker.NoRank.
	Holder func(inspect.Socket, tracker.Hint) int
}

// Lead is the listener of one attempt.
type Lead struct {
	host     Host
	listener *net.TCPListener
	greeting sync.WaitGroup

	mu      sync.Mutex
	tracker *tracker.Tracker
	members map[*wire.Link][]netip.Addr
	// known has the addresses of members that are away, too.
	known  map[netip.Addr]bool
	closed bool
}

// Listen opens the port. Until Open it takes only other agents.
func Listen(host Host, where wire.Listen) (*Lead, error) {
	l := &Lead{host: host, members: map[*wire.Link][]netip.Addr{}, known: map[netip.Addr]bool{}}
	ip := net.IPv4(127, 0, 0, 1)
	if where.Public {
		ip = nil
	}
	_, err := ports.FirstOf(where.Ports.First, where.Ports.Last, func(port int) (err error) {
		l.listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: ip, Port: port})
		return err
	})
	if err != nil {
		return nil, err
	}
	if where.Public {
		l.greeting.Go(l.greetAgents)
	}
	return l, nil
}

// Port is where the tracker listens.
func (l *Lead) Port() int { return l.listener.Addr().(*net.TCPAddr).Port }

func (l *Lead) greetAgents() {
	for {
		conn, err := l.listener.Accept()
		if errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		if err != nil { // out of descriptors, for now
			time.Sleep(shortagePause)
			continue
		}
		go func() {
			magic := make([]byte, len(tracker.AgentMagic))
			_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
			if _, err := io.ReadFull(conn, magic); err != nil || string(magic) != tracker.AgentMagic {
				conn.Close()
				return
			}
			l.serveMember(conn)
		}()
	}
}

func (l *Lead) serveMember(conn net.Conn) {
	defer conn.Close()
	if answerHandshake(conn, l.host.Secret) != nil {
		return
	}
	broken := make(chan struct{})
	var link *wire.Link
	link = wire.NewLink(wire.Handler{
		Broken:  func(error) { close(broken) },
		Silence: closeWhenDead(conn),
		Message: func(m wire.Message, reply func(wire.Message)) {
			member, _ := m.(wire.Member)
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.closed {
				conn.Close()
				return
			}
			l.members[link] = member.Addresses
			for _, address := range member.Addresses {
				l.known[address] = true
			}
			reply(wire.Done{})
		},
	})
	link.Attach(conn, conn)
	<-broken
	link.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.members, link)
}

// Open starts serving workers.
func (l *Lead) Open(addresses []string, report func(tracker.Event)) {
	_ = l.listener.SetDeadline(time.Unix(1, 0))
	l.greeting.Wait()
	_ = l.listener.SetDeadline(time.Time{})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tracker = tracker.Serve(l.listener, tracker.Config{
		Addresses: addresses, Report: report, Admit: l.admit, Agent: l.serveMember, Owner: l.owner,
	})
}

// Tracker returns the tracker, or nil before Open.
func (l *Lead) Tracker() *tracker.Tracker {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tracker
}

// Close ends the tracker and all connections.
func (l *Lead) Close() {
	l.mu.Lock()
	l.closed = true
	members, serving := slices.Collect(maps.Keys(l.members)), l.tracker
	l.mu.Unlock()
	for _, link := range members {
		link.Hangup()
	}
	if serving != nil {
		serving.Close()
	}
	l.listener.Close()
}

func endpoint(address net.Addr) netip.AddrPort {
	at := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(at.Addr().Unmap(), at.Port())
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
