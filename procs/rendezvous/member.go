package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"ranktop/procs/wire"
)

const (
	dialTimeout = 6 * time.Second
	// betterRoutePatience is how long a working address waits for a preferred one that is silent.
	betterRoutePatience = 300 * time.Millisecond
	redialPause         = 200 * time.Millisecond
	// deadAfter ends a connection that a long cut has left in TCP's slow retries.
	deadAfter = 10 * time.Second
)

// Meet finds the best route to the lead. Unless it is a trial, this host then
// vouches for its workers until ctx ends.
func Meet(ctx context.Context, host Host, m wire.Meet) (wire.Met, error) {
	conn, address, err := dialBest(ctx, host.Secret, m)
	if err != nil {
		return wire.Met{}, err
	}
	met := wire.Met{Address: address, Source: endpoint(conn.LocalAddr()).Addr().String()}
	if m.Trial {
		return met, conn.Close()
	}
	broken, err := host.join(ctx, conn)
	if err != nil {
		return met, err
	}
	go func() {
		for <-broken; ctx.Err() == nil; time.Sleep(redialPause) {
			if conn, err := dial(ctx, host.Secret, hostPort(address, m.Port)); err == nil {
				broken, _ := host.join(ctx, conn)
				<-broken
			}
		}
	}()
	return met, nil
}

// join answers the lead's questions until the connection breaks, which closes the channel.
func (h Host) join(ctx context.Context, conn net.Conn) (<-chan struct{}, error) {
	broken := make(chan struct{})
	link := wire.NewLink(wire.Handler{
		Broken: func(error) { close(broken) },
		Message: func(m wire.Message, reply func(wire.Message)) {
			question, _ := m.(wire.Vouch)
			go func() {
				answer, _ := h.vouch(question) // what cannot be looked up is not found
				reply(answer)
			}()
		},
		Silence: closeWhenDead(conn),
	})
	link.Attach(conn, conn)
	stop := context.AfterFunc(ctx, link.Hangup)
	go func() {
		<-broken
		stop()
		link.Close()
	}()
	_, err := wire.Ask[wire.Done](ctx, link, wire.Member{Addresses: localAddresses()})
	return broken, err
}

func closeWhenDead(conn net.Conn) func(time.Duration) {
	return func(silence time.Duration) {
		if silence > deadAfter {
			conn.Close()
		}
	}
}

func dialBest(ctx context.Context, secret []byte, m wire.Meet) (net.Conn, string, error) {
	type outcome struct {
		conn net.Conn
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make([]chan outcome, len(m.Addresses))
	for i, address := range m.Addresses {
		outcomes[i] = make(chan outcome, 1)
		go func() {
			conn, err := dial(ctx, secret, hostPort(address, m.Port))
			if outcomes[i] <- (outcome{conn, err}); err == nil {
				time.AfterFunc(betterRoutePatience, cancel)
			}
		}()
	}
	var best net.Conn
	var chosen string
	var refusals []string
	for i, address := range m.Addresses {
		switch o := <-outcomes[i]; {
		case o.err != nil:
			refusals = append(refusals, fmt.Sprintf("%s (%s)", hostPort(address, m.Port), cause(o.err)))
		case best == nil:
			best, chosen = o.conn, address
			cancel()
		default:
			o.conn.Close()
		}
	}
	if best == nil {
		return nil, "", errors.New(strings.Join(refusals, ", "))
	}
	return best, chosen, nil
}

func dial(ctx context.Context, secret []byte, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	if err := offerHandshake(conn, secret); err != nil || !stop() {
		conn.Close()
		return nil, errStranger
	}
	return conn, nil
}

func cause(err error) string {
	var errno syscall.Errno
	var timeout net.Error
	switch {
	case errors.As(err, &errno):
		return errno.Error()
	case errors.As(err, &timeout) && timeout.Timeout():
		return "connection timed out"
	}
	return err.Error()
}
