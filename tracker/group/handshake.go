package group

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"net"
)

var errStranger = errors.New("it does not know this run's secret (RANKTOP_RUN_SECRET)")

// A purpose says which link of which tree the dialling end wants to make.
type purpose struct {
	From, To int32
	// Members tells the trees of a growing group apart.
	Members int32
}

type greeting struct {
	Purpose purpose
	Nonce   [16]byte
}

type side string

const (
	dialling  side = "dial"
	accepting side = "accept"
)

// proof binds the secret to one side of one connection, so that it can be
// neither replayed nor reflected.
func proof(secret string, by side, own, other greeting) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	_, _ = io.WriteString(mac, string(by))
	_ = binary.Write(mac, binary.LittleEndian, [2]greeting{own, other})
	return mac.Sum(nil)
}

// handshake returns the other end's purpose once that end has proved that it
// knows the secret. On any error it closes the connection.
func handshake(ctx context.Context, conn net.Conn, secret string, as side, p purpose) (_ purpose, err error) {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	defer func() {
		if !stop() {
			err = context.Cause(ctx)
		}
		if err != nil {
			conn.Close()
		}
	}()
	own, other := greeting{Purpose: p}, greeting{}
	_, _ = rand.Read(own.Nonce[:])
	if err := swap(conn, own, &other); err != nil {
		return purpose{}, err
	}
	theirs := make([]byte, sha256.Size)
	if err := swap(conn, proof(secret, as, own, other), theirs); err != nil {
		return purpose{}, err
	}
	opposite := dialling
	if as == dialling {
		opposite = accepting
	}
	if !hmac.Equal(theirs, proof(secret, opposite, other, own)) {
		return purpose{}, errStranger
	}
	return other.Purpose, nil
}

func swap(conn net.Conn, out, in any) error {
	if binary.Write(conn, binary.LittleEndian, out) != nil || binary.Read(conn, binary.LittleEndian, in) != nil {
		return ErrPeerLost
	}
	return nil
}
