package tracker

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"ranktop/tracker/dmlc"
	"ranktop/tracker/pmi"
	"ranktop/tracker/roster"
	"ranktop/tracker/tcpstore"
)

const (
	silentAfter = 2 * time.Second
	// greetingTime is generous because a real worker on a loaded machine is slow.
	greetingTime = 2 * time.Minute
)

// serve finds out what a client speaks and hands it to that protocol.
func (t *Tracker) serve(conn net.Conn) {
	head, ok := t.readHead(conn)
	if ok && head == AgentMagic && t.config.Agent != nil {
		_ = conn.SetDeadline(time.Time{}) // fails only when closed, which the next read reports
		t.config.Agent(conn)
		return
	}
	defer conn.Close()
	if !ok {
		return
	}

	var speak func(net.Conn) (Protocol, error)
	switch head {
	case dmlc.Magic:
		speak = t.speakDMLC
	case tcpstore.Head:
		speak = func(conn net.Conn) (Protocol, error) { return Torch, t.store.Serve(conn) }
	case pmi.Head:
		speak = func(conn net.Conn) (Protocol, error) { return PMI, t.pmi.Serve(t.ctx, conn) }
	default:
		t.strangers.note(conn, "", fmt.Sprintf("sent unknown bytes %q", head))
		return
	}
	if err := t.config.Admit(conn); err != nil {
		t.strangers.note(conn, "", fmt.Sprintf("was not admitted: %v", err))
		return
	}
	switch protocol, err := speak(conn); {
	case err == nil:
	case roster.UnlessHangUp(err) != nil:
		t.strangers.note(conn, protocol, fmt.Sprintf("sent a malformed message: %v", err))
	case errors.Is(err, os.ErrDeadlineExceeded) || t.ctx.Err() != nil:
		t.strangers.note(conn, protocol, "fell silent in its handshake")
	default:
		t.strangers.note(conn, protocol, "hung up in its handshake")
	}
}

// readHead reads exactly four bytes, since XGBoost sends no more until they are
// echoed. It leaves the greeting's deadline set.
func (t *Tracker) readHead(conn net.Conn) (string, bool) {
	var head [4]byte
	_ = conn.SetDeadline(time.Now().Add(silentAfter))
	n, err := io.ReadFull(conn, head[:])
	_ = conn.SetDeadline(time.Now().Add(greetingTime))
	if err == nil {
		return string(head[:]), true
	}

	timedOut := errors.Is(err, os.ErrDeadlineExceeded)
	did := "hung up"
	if timedOut || t.ctx.Err() != nil {
		did = "stayed silent"
	}
	if n > 0 {
		did += fmt.Sprintf(" after %q", head[:n])
	}
	t.strangers.note(conn, "", did)
	if !timedOut {
		return "", false
	}
	t.markSilent(conn, true)
	defer t.markSilent(conn, false)
	_, err = io.ReadFull(conn, head[n:])
	return string(head[:]), err == nil
}
