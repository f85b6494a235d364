package rendezvous

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"net"
	"time"

	"ranktop/tracker"
)

// Two agents prove to each other that they know the run's secret, without sending it.
const (
	handshakeTimeout = 10 * time.Second
	nonceSize        = 16
)

var errStranger = errors.New("something else answers there")

func proof(secret []byte, side string, nonce []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(side))
	mac.Write(nonce)
	return mac.Sum(nil)
}

func newNonce() []byte {
	nonce := make([]byte, nonceSize)
	_, _ = rand.Read(nonce) // never fails
	return nonce
}

// exchange sends out, if any, and then reads n bytes.
func exchange(conn net.Conn, out []byte, n int) ([]byte, error) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	defer func() { _ = conn.SetDeadline(time.Time{}) }()
	if _, err := conn.Write(out); err != nil {
		return nil, err
	}
	in := make([]byte, n)
	_, err := io.ReadFull(conn, in)
	return in, err
}

func offerHandshake(conn net.Conn, secret []byte) error {
	nonce := newNonce()
	answer, err := exchange(conn, append([]byte(tracker.AgentMagic), nonce...), nonceSize+sha256.Size)
	if err != nil || !hmac.Equal(answer[nonceSize:], proof(secret, "lead", nonce)) {
		return errStranger
	}
	_, err = conn.Write(proof(secret, "member", answer[:nonceSize]))
	return err
}

// answerHandshake begins after the magic.
func answerHandshake(conn net.Conn, secret []byte) error {
	theirs, err := exchange(conn, nil, nonceSize)
	if err != nil {
		return err
	}
	nonce := newNonce()
	answer, err := exchange(conn, append(nonce, proof(secret, "lead", theirs)...), sha256.Size)
	if err != nil || !hmac.Equal(answer, proof(secret, "member", nonce)) {
		return errStranger
	}
	return nil
}
