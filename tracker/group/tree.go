package group

import (
	"context"
	"encoding/gob"
	"fmt"
	"net"
	"time"
)

// farewellTimeout bounds the attempt to tell a neighbour why its link closes.
const farewellTimeout = time.Second

const noParent = -1

// A message goes up a link with a subtree's Parts, or down it with the Result.
type message struct {
	Call   string
	Parts  []part
	Wanted bool // some member of the subtree takes the result
	Result []byte
	Fault  *fault
}

type faultKind int

const (
	faultLost faultKind = iota
	faultMismatch
	faultGrown
)

// A fault spreads through the tree, so that every member reports the first cause.
type fault struct {
	Kind   faultKind
	Detail string
}

func lost(rank int) *fault {
	return &fault{Kind: faultLost, Detail: fmt.Sprintf("lost rank %d", rank)}
}

func (f *fault) err() error {
	switch f.Kind {
	case faultMismatch:
		return fmt.Errorf("%w: %s", ErrMismatch, f.Detail)
	case faultGrown:
		return ErrGrown
	default:
		return fmt.Errorf("%s: %w", f.Detail, ErrPeerLost)
	}
}

type link struct {
	conn    net.Conn
	encoder *gob.Encoder
}

type delivery struct {
	from int
	message
}

// A tree is one member's links, from when they are made until the first fault.
// No link outlives its tree, so no message of a failed collective can be taken
// for one of a later collective.
type tree struct {
	rank, parent int
	links        map[int]link
	inbox        chan delivery
	done         chan struct{}
	err          error
}

func newTree(rank, parent int, conns map[int]net.Conn) *tree {
	t := &tree{
		rank: rank, parent: parent,
		links: make(map[int]link, len(conns)),
		// With room for a message and a fault from each link, no neighbour's write waits on us.
		inbox: make(chan delivery, 2*len(conns)),
		done:  make(chan struct{}),
	}
	for peer, conn := range conns {
		t.links[peer] = link{conn, gob.NewEncoder(conn)}
		go t.read(peer, conn)
	}
	return t
}

func (t *tree) read(peer int, conn net.Conn) {
	decoder := gob.NewDecoder(conn)
	for {
		var m message
		if err := decoder.Decode(&m); err != nil {
			m = message{Fault: lost(peer)}
		}
		select {
		case t.inbox <- delivery{peer, m}:
		case <-t.done:
			return
		}
		if m.Fault != nil {
			return
		}
	}
}

// send drops errors: the link's reader reports the break, after any fault that explains it.
func (t *tree) send(peer int, m message) { _ = t.links[peer].encoder.Encode(m) }

// exchange runs one collective. Every kind goes up the tree and down again, so
// members that disagree on the kind find out instead of waiting for each other.
func (t *tree) exchange(ctx context.Context, own message, combine combiner) ([]byte, error) {
	if t.err != nil {
		return nil, t.err
	}
	if ctx.Err() != nil {
		return nil, t.fail(context.Cause(ctx))
	}
	defer context.AfterFunc(ctx, t.closeLinks)()

	children := len(t.links)
	if t.parent != noParent {
		children--
	}
	wanted := make(map[int]bool, children)
	for range children {
		child, err := t.receive(ctx, own.Call)
		if err != nil {
			return nil, err
		}
		wanted[child.from] = child.Wanted
		own.Wanted = own.Wanted || child.Wanted
		own.Parts = append(own.Parts, child.Parts...)
	}
	result, err := t.resolve(ctx, own, combine)
	if err != nil {
		return nil, t.fail(err)
	}
	for child, wants := range wanted {
		down := message{Call: own.Call}
		if wants {
			down.Result = result
		}
		t.send(child, down)
	}
	return result, nil
}

// resolve turns the parts of this member's subtree into the whole group's result.
func (t *tree) resolve(ctx context.Context, subtree message, combine combiner) (result []byte, err error) {
	if subtree.Parts, err = mergeHalves(subtree.Parts, combine); err != nil {
		return nil, err
	}
	if t.parent == noParent {
		return fold(subtree.Parts, combine)
	}
	t.send(t.parent, subtree)
	down, err := t.receive(ctx, subtree.Call)
	return down.Result, err
}

// receive needs no case for the context, whose end closes the links.
func (t *tree) receive(ctx context.Context, call string) (delivery, error) {
	d := <-t.inbox
	switch {
	case ctx.Err() != nil:
		return d, t.fail(context.Cause(ctx))
	case d.Fault != nil:
		return d, t.abandon(d.Fault)
	case d.Call != call:
		detail := fmt.Sprintf("rank %d called %s, but rank %d called %s", t.rank, call, d.from, d.Call)
		return d, t.abandon(&fault{Kind: faultMismatch, Detail: detail})
	}
	return d, nil
}

// abandon passes a fault on to the neighbours and ends the tree.
func (t *tree) abandon(f *fault) error {
	if t.err == nil {
		for peer, l := range t.links {
			_ = l.conn.SetWriteDeadline(time.Now().Add(farewellTimeout))
			t.send(peer, message{Fault: f})
		}
	}
	return t.fail(f.err())
}

// fail ends the tree and returns the first error that did.
func (t *tree) fail(err error) error {
	if t.err == nil {
		t.err = err
		close(t.done)
		t.closeLinks()
	}
	return t.err
}

func (t *tree) closeLinks() {
	for _, l := range t.links {
		l.conn.Close()
	}
}
