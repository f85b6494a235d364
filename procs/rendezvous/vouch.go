package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"ranktop/procs/inspect"
	"ranktop/procs/wire"
	"ranktop/tracker"
)

const (
	// vouchTimeout allows for a host that is busy starting thousands of workers.
	vouchTimeout = time.Minute
	// A shortage of descriptors is waited out for longer than a stranger can hold one.
	shortagePatience = 2 * handshakeTimeout
	shortagePause    = 50 * time.Millisecond
)

// vouch says what this host knows of a connection. It fails when a shortage
// keeps it from looking: any user can cause one, so that must admit nobody.
func (h Host) vouch(v wire.Vouch) (wire.Vouched, error) {
	answer := wire.Vouched{Rank: tracker.NoRank}
	socket, err := inspect.FindSocket(v.Client, v.Server)
	for began := time.Now(); isShortage(err); socket, err = inspect.FindSocket(v.Client, v.Server) {
		if time.Since(began) > shortagePatience {
			return answer, err
		}
		time.Sleep(shortagePause)
	}
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		// The address is all there is to go by.
		answer.Found = v.Client.Addr().IsLoopback() || slices.Contains(localAddresses(), v.Client.Addr())
		answer.Ours = answer.Found
	case err == nil:
		// Root may be a worker's container, and could take the run anyway.
		answer.Found, answer.UID, answer.Ours = true, socket.UID, socket.UID == os.Geteuid() || socket.UID == 0
		if v.Hint != nil {
			answer.Rank = h.Holder(socket, *v.Hint)
		}
	}
	return answer, nil
}

func isShortage(err error) bool {
	var errno syscall.Errno
	return errors.As(err, &errno) && slices.Contains([]syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM}, errno)
}

func (l *Lead) admit(conn net.Conn) error {
	switch who, err := l.identify(conn, nil); {
	case who.Ours:
		return nil
	case who.Found:
		return fmt.Errorf("it belongs to another user, uid %d", who.UID)
	case err != nil:
		return fmt.Errorf("its user cannot be looked up: %s", cause(err))
	default:
		return errors.New("it does not come from a host of this run")
	}
}

func (l *Lead) owner(conn net.Conn, hint tracker.Hint) int {
	who, _ := l.identify(conn, &hint) // a worker has other clues to its rank
	return who.Rank
}

// identify asks this host, and then those that have the client's address.
func (l *Lead) identify(conn net.Conn, hint *tracker.Hint) (wire.Vouched, error) {
	question := wire.Vouch{Client: endpoint(conn.RemoteAddr()), Server: endpoint(conn.LocalAddr()), Hint: hint}
	settled := func(who wire.Vouched) bool { return who.Found && (hint == nil || who.Rank != tracker.NoRank) }
	best, trouble := l.host.vouch(question)
	if settled(best) {
		return best, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), vouchTimeout)
	defer cancel()
	// After a cut, a worker may be back before its agent is.
	for ; ctx.Err() == nil; time.Sleep(redialPause) {
		links, known := l.membersAt(question.Client.Addr())
		away := known && len(links) == 0
		for _, link := range links {
			who, err := wire.Ask[wire.Vouched](ctx, link, question)
			if away = away || err != nil; who.Found {
				if best = who; settled(best) {
					return best, nil
				}
			}
		}
		if !away || best.Found {
			break
		}
	}
	return best, trouble
}

// membersAt also reports whether one that has this address may yet come back.
func (l *Lead) membersAt(address netip.Addr) (links []*wire.Link, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(l.members)), func(link *wire.Link) bool {
		return !slices.Contains(l.members[link], address)
	}), l.known[address] && !l.closed
}
