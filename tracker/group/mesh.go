package group

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	// A recovering member asks the tracker again while a link is missing, as
	// the neighbour that was told to dial it may have died first.
	firstPatience = 200 * time.Millisecond
	lastPatience  = time.Second
	// maxTries bounds the tries of one command, and the failed dials of one address.
	maxTries = 3
	// strangerTimeout is how long a caller has to prove that it is a member.
	strangerTimeout = 5 * time.Minute
	acceptPause     = 50 * time.Millisecond
)

// A mesh makes a member's links over TCP, as a tracker directs.
type mesh struct {
	config   Config
	listener net.Listener
	accepted chan arrival
	stop     context.CancelFunc
	rank     int
	size     int
}

// An arrival is a proven link, or the failure to dial one.
type arrival struct {
	peer    int
	purpose purpose
	conn    net.Conn
	address string
	err     error
}

func newMesh(config Config) (*mesh, error) {
	host, _, err := net.SplitHostPort(config.Tracker)
	if err != nil {
		return nil, fmt.Errorf("the tracker's address: %w", err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(listenHost(host), "0"))
	if err != nil {
		return nil, fmt.Errorf("listening for the other ranks: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	m := &mesh{config: config, listener: listener, accepted: make(chan arrival), stop: stop, rank: unknown}
	go m.accept(ctx)
	return m, nil
}

// listenHost keeps a group whose tracker is on loopback off the network. Other
// names are not resolved: a host's own often means loopback to that host alone.
func listenHost(tracker string) string {
	switch {
	case strings.EqualFold(tracker, "localhost"):
		return "127.0.0.1"
	case net.ParseIP(tracker).IsLoopback():
		return tracker
	}
	return ""
}

func (m *mesh) close() {
	m.stop()
	m.listener.Close()
}

func (m *mesh) accept(ctx context.Context) {
	for {
		conn, err := m.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, for now
			time.Sleep(acceptPause)
			continue
		}
		go func() {
			proving, cancel := context.WithTimeout(ctx, strangerTimeout)
			defer cancel()
			if p, err := handshake(proving, conn, m.config.Secret, accepting, purpose{}); err == nil {
				arrival{peer: int(p.From), purpose: p, conn: conn}.deliver(ctx, m.accepted)
			}
		}()
	}
}

func (m *mesh) dial(ctx context.Context, address string, p purpose) arrival {
	a := arrival{peer: int(p.To), purpose: p, address: address}
	if a.conn, a.err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address); a.err == nil {
		_, a.err = handshake(ctx, a.conn, m.config.Secret, dialling, p)
	}
	return a
}

func (a arrival) deliver(ctx context.Context, to chan<- arrival) {
	select {
	case to <- a:
	case <-ctx.Done():
		if a.err == nil {
			a.conn.Close()
		}
	}
}

// belongs reports whether the link is one that the assignment calls for.
func (a arrival) belongs(to assignment) bool {
	ends := []int{int(a.purpose.From), int(a.purpose.To)}
	return int(a.purpose.Members) == to.members && slices.Contains(ends, to.rank) && slices.Contains(to.neighbours, a.peer)
}

// A formation is the work in progress of connect.
type formation struct {
	assignment
	links    map[int]arrival
	dialled  chan arrival
	failures map[string]int
}

// connect does not check that a link is still alive. A dead one fails the roll
// call, which brings this member back here.
func (m *mesh) connect(ctx context.Context) (*tree, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f := &formation{links: map[int]arrival{}, dialled: make(chan arrival), failures: map[string]int{}}
	for patience := firstPatience; ; patience = min(2*patience, lastPatience) {
		err := m.assign(ctx, f)
		if err == nil {
			err = m.await(ctx, f, patience)
		}
		if err != nil {
			for _, l := range f.links {
				l.conn.Close()
			}
			return nil, err
		}
		if len(f.links) == len(f.neighbours) {
			break
		}
	}
	conns := make(map[int]net.Conn, len(f.links))
	for peer, l := range f.links {
		conns[peer] = l.conn
	}
	return newTree(f.rank, f.parent, conns), nil
}

// assign asks the tracker for this member's place and starts to dial.
func (m *mesh) assign(ctx context.Context, f *formation) error {
	command := "recover"
	if m.rank == unknown {
		command = "start"
	}
	linked := func(peer, members int) bool {
		l, ok := f.links[peer]
		return ok && int(l.purpose.Members) == members
	}
	port := m.listener.Addr().(*net.TCPAddr).Port
	err := persist(func() error {
		if m.config.Recover || m.config.MinWorkers > 0 {
			if err := m.ask(ctx, "enlist", func(r *request) { m.size = r.enlist(m.config) }); err != nil {
				return err
			}
		}
		return m.ask(ctx, command, func(r *request) { f.assignment = r.negotiate(port, linked) })
	})
	if err != nil {
		return err
	}
	m.rank, m.size = f.rank, max(m.size, f.members)
	for peer, l := range f.links {
		if !l.belongs(f.assignment) {
			l.conn.Close()
			delete(f.links, peer)
		}
	}
	for peer, address := range f.dial {
		p := purpose{From: int32(f.rank), To: int32(peer), Members: int32(f.members)}
		go func() { m.dial(ctx, address, p).deliver(ctx, f.dialled) }()
	}
	return nil
}

// await gathers links until all are there or, when recovering, patience runs out.
func (m *mesh) await(ctx context.Context, f *formation, patience time.Duration) error {
	var impatient <-chan time.Time
	if m.config.Recover {
		impatient = time.After(patience)
	}
	for len(f.links) < len(f.neighbours) {
		var a arrival
		select {
		case a = <-m.accepted:
		case a = <-f.dialled:
		case <-impatient:
			return nil
		case <-ctx.Done():
			return fmt.Errorf("rank %d is waiting for its neighbours: %w", f.rank, context.Cause(ctx))
		}
		switch {
		case a.err != nil:
			// A dead neighbour's address is not announced again, so one that keeps failing is out of reach.
			if f.failures[a.address]++; !m.config.Recover || f.failures[a.address] == maxTries {
				return fmt.Errorf("rank %d cannot link to rank %d at %s: %w", f.rank, a.peer, a.address, a.err)
			}
		case a.belongs(f.assignment):
			if stale, ok := f.links[a.peer]; ok {
				stale.conn.Close()
			}
			f.links[a.peer] = a
		default:
			a.conn.Close()
		}
	}
	return nil
}

func (m *mesh) admit(ctx context.Context) (members int, err error) {
	err = persist(func() error {
		return m.ask(ctx, "admit", func(r *request) { members = r.readInt("the number of members", 1, maxMembers) })
	})
	return members, err
}

func (m *mesh) finish(ctx context.Context) error {
	return persist(func() error { return m.ask(ctx, "shutdown", func(*request) {}) })
}

func persist(ask func() error) (err error) {
	for range maxTries {
		if err = ask(); !errors.Is(err, errHungUp) {
			break
		}
	}
	return err
}
