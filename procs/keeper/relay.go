package keeper

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"ranktop/procs/ledger"
	"ranktop/procs/shipping"
	"ranktop/procs/wire"
)

// RelayCommand is the hidden command that joins a new login to a running agent.
const RelayCommand = "__relay"

// EndWord makes a relay end its agent.
const EndWord = "end"

// Relay passes standard input and output to the agent with this ID. If the
// agent is gone, or once it is, Relay cleans the host and says farewell.
// With EndWord and the name of the run's working folder after the ID, it ends
// the agent instead, and prints what End returns as JSON.
func Relay(words []string) error {
	if len(words) == 0 {
		return errors.New(RelayCommand + " is started by ranktop, not by hand")
	}
	id := words[0]
	if len(words) == 3 && words[1] == EndWord {
		err := json.NewEncoder(os.Stdout).Encode(End(id, words[2]))
		wire.SayFarewell(os.Stdout)
		return err
	}
	// Several logins may race, and only the one that the supervisor speaks on may take the link.
	in := bufio.NewReader(os.Stdin)
	if _, err := in.Peek(1); err != nil {
		return nil //nolint:nilerr // this one has lost
	}
	if conn, err := dial(id); err == nil {
		_, _ = conn.Write([]byte{attach})
		go func() {
			_, _ = io.Copy(conn, in)
			_ = conn.CloseWrite()
		}()
		_, _ = io.Copy(os.Stdout, conn)
		if listens(id) {
			return nil
		}
	}
	ledger.Await(id)
	wire.SayFarewell(os.Stdout)
	return nil
}

// End ends an agent of this host with all its processes, and closes its working folder.
func End(id, runFolder string) wire.Shipped {
	dismiss(id)
	ledger.Await(id)
	host := shipping.Host{Agent: id}
	closed, _ := host.Handle(wire.Ship{Workdir: wire.Workdir{Run: runFolder}, Close: true}) // at worst it stays
	return closed
}

// attach is the first byte from a relay, as opposed to one who only checks for the agent.
const attach = 'a'

// dismiss says farewell to an agent in its supervisor's place.
func dismiss(id string) {
	if conn, err := dial(id); err == nil {
		_, _ = conn.Write([]byte{attach})
		wire.SayFarewell(conn)
		_ = conn.CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
		conn.Close()
	}
}

func listens(id string) bool {
	conn, err := dial(id)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func dial(id string) (*net.UnixConn, error) {
	conn, err := dialOwn(socketName(id))
	if err != nil && !ledger.RulesOut(id) { // which spares a first start the listing
		for _, name := range socketsLike(socketName(id) + saltMark) {
			if conn, err := dialOwn(name); err == nil {
				return conn, nil
			}
		}
	}
	return conn, err
}

func dialOwn(name string) (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: name})
	if err == nil && !sameUser(conn) {
		conn.Close()
		return nil, os.ErrPermission
	}
	return conn, err
}

// saltMark sets off the random end of a socket's name. An agent's ID shows in
// ps, so another user could take the plain name first.
const saltMark = "+"

// AcceptRelays hands each relay of this user to use.
func AcceptRelays(id string, use func(net.Conn)) error {
	removeSocket(id)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socketName(id)})
	if errors.Is(err, syscall.EADDRINUSE) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: socketName(id) + saltMark + rand.Text()})
	}
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.AcceptUnix()
			if err != nil {
				time.Sleep(100 * time.Millisecond) // out of descriptors, which may pass
				continue
			}
			go func() {
				if sameUser(conn) {
					if _, err := conn.Read(make([]byte, 1)); err == nil {
						use(conn)
						return
					}
				}
				conn.Close()
			}()
		}
	}()
	return nil
}

func sameUser(conn *net.UnixConn) (same bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			uid, err := peerUID(int(fd))
			same = err == nil && uid == os.Geteuid()
		})
	}
	return same
}
