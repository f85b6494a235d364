// Package rabit serves the classic Rabit tracker protocol of XGBoost up to 2.0.
package rabit

import (
	"context"
	"fmt"
	"io"
	"sync"

	"ranktop/tracker/dmlc"
	"ranktop/tracker/roster"
)

// Server introduces Rabit workers to each other.
type Server struct {
	*roster.Roster
	places func() []place

	mu          sync.Mutex
	negotiating map[int]*negotiation // by rank; never two neighbours at once
	listening   map[int]*listener    // by rank
	rampUp      *rampUp              // nil when all ranks start together
	finished    bool
}

// New returns a server for job.
func New(job roster.Job) *Server {
	return &Server{
		Roster:      roster.New(roster.Rabit, job),
		places:      sync.OnceValue(func() []place { return linkMap(job.Size()) }),
		negotiating: map[int]*negotiation{},
		listening:   map[int]*listener{},
	}
}

// ReadRequest reads what follows the magic number.
func ReadRequest(in io.Reader) (dmlc.Request, error) {
	d := dmlc.Decoder{In: in}
	var request dmlc.Request
	request.Rank, request.World = d.Int(), d.Int()
	if id := string(d.Bytes(dmlc.MaxName)); id != "NULL" {
		request.TaskID = id
	}
	switch command := string(d.Bytes(dmlc.MaxName)); {
	case d.Err != nil:
	case command == "start":
		request.Command = dmlc.Start
	case command == "recover":
		request.Command = dmlc.Recover
	case command == "shutdown":
		request.Command = dmlc.Shutdown
	case command == "enlist":
		request.Command = dmlc.Enlist
	case command == "admit":
		request.Command = dmlc.Admit
	case command == "print":
		request.Command, request.Text = dmlc.Print, string(d.Bytes(dmlc.MaxText))
	default:
		d.Err = fmt.Errorf("unknown command %.40q", command)
	}
	return request, d.Err
}

// Link answers a start or a recover.
func (s *Server) Link(ctx context.Context, c *roster.Conn, request dmlc.Request) error {
	var err error
	negotiate := func(ctx context.Context, seat *roster.Seat) bool {
		err = s.negotiate(ctx, c, seat)
		return err == nil
	}
	if request.Command == dmlc.Recover {
		if err := s.Rejoin(c, request.Claim, negotiate); err != nil {
			return err
		}
	} else {
		s.Join(ctx, c, request.Claim, func(ctx context.Context, seat *roster.Seat) bool {
			return s.gather(c, seat) && negotiate(ctx, seat)
		})
	}
	return roster.UnlessHangUp(err)
}
