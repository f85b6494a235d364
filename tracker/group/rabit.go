package group

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"
)

const (
	rabitMagic = 0xff99
	unknown    = -1

	maxMembers    = 1 << 20
	maxNeighbours = 64
	maxHostBytes  = 255
	dialTimeout   = 30 * time.Second
)

// errHungUp marks a command that may work when it is sent again: the tracker
// drops a member that froze in the middle of one, and a latecomer at the end.
var errHungUp = errors.New("the tracker hung up")

// A request is one command of the classic Rabit protocol. Its first error
// sticks, and later reads return zero.
type request struct {
	in  io.Reader
	out *bufio.Writer
	err error
}

func (r *request) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *request) writeInts(values ...int) {
	for _, v := range values {
		_ = binary.Write(r.out, binary.LittleEndian, int32(v)) // flush reports errors
	}
}

func (r *request) writeString(s string) {
	r.writeInts(len(s))
	_, _ = r.out.WriteString(s)
}

func (r *request) flush() {
	if r.err == nil && r.out.Flush() != nil {
		r.fail(errHungUp)
	}
}

func (r *request) read(into any) {
	if r.flush(); r.err == nil && binary.Read(r.in, binary.LittleEndian, into) != nil {
		r.fail(errHungUp)
	}
}

func (r *request) readInt(what string, lowest, highest int) int {
	var v int32
	if r.read(&v); int(v) < lowest || int(v) > highest {
		r.fail(fmt.Errorf("not a classic Rabit tracker: it sent %d as %s", v, what))
	}
	if r.err != nil {
		return 0
	}
	return int(v)
}

func (r *request) readRank() int { return r.readInt("a rank", unknown, maxMembers-1) }

func (r *request) readAddress() string {
	host := make([]byte, r.readInt("a host's length", 1, maxHostBytes))
	r.read(host)
	return net.JoinHostPort(string(host), strconv.Itoa(r.readInt("a port", 1, 65535)))
}

// ask sends a command to the tracker, and lets converse do the rest of it.
func (m *mesh) ask(ctx context.Context, command string, converse func(*request)) error {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", m.config.Tracker)
	if err != nil {
		return fmt.Errorf("cannot reach the tracker: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	r := &request{in: bufio.NewReader(conn), out: bufio.NewWriter(conn)}
	r.writeInts(rabitMagic)
	r.readInt("its magic number", rabitMagic, rabitMagic)
	r.writeInts(m.rank, unknown)
	r.writeString(cmp.Or(m.config.TaskID, "NULL"))
	r.writeString(command)
	converse(r)
	if r.flush(); r.err != nil {
		return fmt.Errorf("%s at %s for task %q: %w", command, m.config.Tracker, m.config.TaskID, cmp.Or(context.Cause(ctx), r.err))
	}
	return nil
}

// An assignment is a member's place in the tree.
type assignment struct {
	rank, parent, members int
	neighbours            []int
	// dial has the addresses of the neighbours that wait for this member. The rest will dial it.
	dial map[int]string
}

// negotiate is the body of start and recover. linked says whether a link to a
// neighbour in a tree of so many members is already there.
func (r *request) negotiate(port int, linked func(peer, members int) bool) assignment {
	a := assignment{dial: map[int]string{}}
	a.rank = r.readInt("this member's rank", 0, maxMembers-1)
	a.parent = r.readRank()
	a.members = r.readInt("the world size", 1, maxMembers)
	var have []int
	for range r.readInt("the number of neighbours", 0, maxNeighbours) {
		peer := r.readRank()
		a.neighbours = append(a.neighbours, peer)
		if linked(peer, a.members) {
			have = append(have, peer)
		}
	}
	// No member uses the ring. All claim to have its links, so that none is made.
	for range 2 {
		if peer := r.readRank(); peer != unknown && !slices.Contains(a.neighbours, peer) && !slices.Contains(have, peer) {
			have = append(have, peer)
		}
	}
	r.writeInts(len(have))
	r.writeInts(have...)
	toDial := r.readInt("the number of links to dial", 0, maxNeighbours)
	r.readInt("the number of links to accept", 0, maxNeighbours)
	for range toDial {
		address := r.readAddress()
		a.dial[r.readRank()] = address
	}
	// Neighbours negotiate one at a time, so the dialling comes afterwards,
	// where a dead or frozen one holds up nobody else.
	const failedDials = 0
	r.writeInts(failedDials, port)
	return a
}

// enlist is the body of ranktop's command of that name. It tells the tracker
// who must be there for work to start, and returns the full size of the group.
func (r *request) enlist(config Config) (size int) {
	size = r.readInt("the world size", 1, maxMembers)
	workers := config.workersOf(size)
	quorum := size
	if config.MinWorkers > 0 {
		quorum = min(config.MinWorkers, workers) + size - workers
	}
	r.writeInts(leaderOf(workers, size), quorum)
	if finished := r.readInt("whether the group has finished", 0, 1); finished == 1 {
		r.fail(ErrFinished)
	}
	return size
}
