// Package xgboost serves the tracker protocol of XGBoost 2.1 and later.
package xgboost

import (
	"context"
	"encoding/json"
	"fmt"
	"math"

	"ranktop/tracker/dmlc"
	"ranktop/tracker/roster"
)

// Server tells each worker where the next one in the ring listens. The workers
// do the rest among themselves.
type Server struct{ *roster.Roster }

// New returns a server for job.
func New(job roster.Job) *Server { return &Server{roster.New(roster.XGBoost, job)} }

// Speaks tells this protocol from classic Rabit by the 8 bytes after the magic
// number: a length and the start of a JSON object, against a rank and a world
// size. As a world size, text would be far above any real one.
func Speaks(head []byte) bool { return head[4] == '{' && head[7] != 0 }

// ReadRequest reads what follows the magic number.
func ReadRequest(c *roster.Conn) (dmlc.Request, error) {
	var hello struct {
		Rank   int    `json:"rank"`
		World  int    `json:"world_size"`
		TaskID string `json:"task_id"`
	}
	if err := readJSON(c, dmlc.MaxName, &hello); err != nil {
		return dmlc.Request{}, err
	}
	var body struct {
		Command int    `json:"cmd"`
		Port    int    `json:"port"`
		Code    int    `json:"code"`
		Message string `json:"msg"`
	}
	// A worker that shuts down waits here for its pending transfers, and may hang up.
	if hello.World > 0 {
		c.Greeted()
		if _, err := c.In.Peek(1); err != nil {
			return dmlc.Request{}, roster.UnlessHangUp(err)
		}
	}
	if err := readJSON(c, dmlc.MaxText, &body); err != nil {
		return dmlc.Request{}, err
	}

	request := dmlc.Request{
		Claim: roster.Claim{Rank: hello.Rank, World: hello.World, TaskID: hello.TaskID},
		Text:  body.Message, Code: body.Code, Port: body.Port,
	}
	switch body.Command {
	case 1:
		// A worker that has no rank yet sends 0.
		request.Command, request.Rank = dmlc.Start, roster.NoRank
		if body.Port < 1 || body.Port > math.MaxUint16 {
			return request, fmt.Errorf("start names port %d", body.Port)
		}
	case 2:
		request.Command = dmlc.Shutdown
	case 3:
		request.Command = dmlc.Error
	case 4:
		request.Command = dmlc.Print
	default:
		return request, fmt.Errorf("unknown command %d", body.Command)
	}
	return request, nil
}

func readJSON(c *roster.Conn, limit int, into any) error {
	d := dmlc.Decoder{In: c.In}
	message := d.Bytes(limit)
	if d.Err != nil {
		return d.Err
	}
	return json.Unmarshal(message, into)
}

// Link answers a start, once every worker has sent one.
func (s *Server) Link(ctx context.Context, c *roster.Conn, request dmlc.Request) {
	s.Join(ctx, c, request.Claim, func(_ context.Context, seat *roster.Seat) bool {
		ports, ok := seat.Meet(c, roster.Rendezvous, request.Port)
		if !ok {
			return false
		}
		next := (seat.Rank + 1) % s.Size()
		reply := dmlc.AppendString(nil, fmt.Sprintf(`{"world_size":%d}`, s.Size()))
		reply = dmlc.AppendString(reply, fmt.Sprintf(`{"host":%q,"port":%d,"rank":%d}`, s.Addresses[next], ports[next], next))
		_, err := c.Socket.Write(reply)
		return err == nil
	})
}
