// Package tcpstore serves PyTorch's TCPStore, as torch 2.2 and later speak it.
package tcpstore

import (
	"bufio"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"ranktop/tracker/roster"
)

// Head is how every connection begins: VALIDATE and most of its magic number.
const Head = "\x00\xce\xf7\x85"

// Server is one store, shared by all its connections.
type Server struct {
	job roster.Job

	mu sync.Mutex
	store
	members   []member // by rank
	announced int      // members that have set their key in the default gloo group
}

// New returns an empty store for job.
func New(job roster.Job) *Server {
	return &Server{
		job:     job,
		members: make([]member, job.Size()),
		store: store{
			budget: budget{limit: memoryLimit},
			values: map[string][]byte{}, queues: map[string][][]byte{},
			waiters: waitLists{}, barriers: waitLists{},
		},
	}
}

// Serve answers a connection from which Head has been read, until it ends. It
// returns an error if the client broke the protocol.
func (s *Server) Serve(socket net.Conn) error {
	stream := direct(socket)
	c := &client{socket: socket, in: stream, rank: roster.NoRank, out: bufio.NewWriter(stream)}
	in := decoder{in: bufio.NewReader(io.MultiReader(strings.NewReader(Head), c)), budget: &s.budget}
	defer in.release()
	defer s.hangUp(c)

	var r request
	if err := s.answerNext(c, &in, &r, &reply{}); err != nil {
		return err
	}
	_ = socket.SetDeadline(time.Time{}) // fails only when closed, which the next read reports

	var out reply
	err := in.next(&r)
	if err == nil {
		s.identify(c, &r)
		err = s.answer(c, &r, &out)
	}
	for err == nil {
		err = s.answerNext(c, &in, &r, &out)
	}
	if errors.Is(err, errFull) && c.rank != roster.NoRank {
		s.report(roster.Failed, c.rank, err.Error())
		return nil
	}
	return roster.UnlessHangUp(err)
}

func (s *Server) answerNext(c *client, in *decoder, r *request, out *reply) error {
	if err := in.next(r); err != nil {
		return err
	}
	return s.answer(c, r, out)
}

func (s *Server) answer(c *client, r *request, out *reply) error {
	s.observe(c, r)
	s.mu.Lock()
	err := s.apply(c, r, out)
	s.mu.Unlock()
	if err == nil {
		c.send(out)
	}
	return err
}

func (s *Server) hangUp(c *client) {
	s.mu.Lock()
	s.drop(c)
	s.dismiss(c)
	s.mu.Unlock()
	c.socket.Close()
	c.flushers.Wait()
}

func (s *Server) report(kind roster.EventKind, rank int, text string) {
	s.job.Report(roster.Event{Kind: kind, Protocol: roster.Torch, Rank: rank, Text: text})
}
