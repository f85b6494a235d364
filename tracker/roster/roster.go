package roster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"
)

var errDied = errors.New("the worker died")

// A contested rank is given half a second to come free. The request of a worker
// that has died can be read later than the news of its death, and even later than
// its successor's request. It passes in beats, so that one stall of the tracker
// cannot use it all up.
const (
	ghostBeats = 20
	ghostBeat  = 25 * time.Millisecond
)

// takenError refuses a claim to the rank that holder has.
type takenError struct {
	error
	holder *Seat
}

// Claim is what a joining client says of itself.
type Claim struct {
	Rank   int    // the rank it insists on; negative when it takes any
	World  int    // the world size it expects; below 1 when it takes any
	TaskID string // empty when it has none
}

// Roster hands out the ranks of one protocol.
type Roster struct {
	Job
	protocol Protocol

	mu       sync.Mutex
	seats    []*Seat // by rank; nil when free
	free     int
	lastSeat map[string]*Seat // by task id; outlives the worker, so that an id keeps its rank
	unplaced []*Seat          // workers with no clue to their rank
	meeting  *meeting
	hasMet   bool
}

// Seat is one worker's hold on a rank.
type Seat struct {
	Rank int

	roster    *Roster
	taskID    string
	ctx       context.Context
	end       context.CancelCauseFunc
	placed    chan struct{} // closed once Rank is set
	connected bool          // the connection that took the seat is still open
	waitsFor  string        // set while it is in the meeting
}

// New returns a roster with every rank free.
func New(protocol Protocol, job Job) *Roster {
	return &Roster{
		Job: job, protocol: protocol,
		seats: make([]*Seat, job.Size()), free: job.Size(), lastSeat: map[string]*Seat{},
	}
}

// Tell reports an event of this protocol.
func (r *Roster) Tell(kind EventKind, rank int, text string, code int) {
	r.Report(Event{Kind: kind, Protocol: r.protocol, Rank: r.Known(rank), Text: text, Code: code})
}

// Join seats the client and calls serve, with a context that ends with the
// seat. The worker keeps its seat afterwards if serve returns true. A refused
// claim is reported, and serve is not called.
func (r *Roster) Join(ctx context.Context, c *Conn, claim Claim, serve func(context.Context, *Seat) bool) {
	number, err := strconv.Atoi(claim.TaskID)
	if err != nil {
		number = NoRank
	}
	owner := r.Known(r.Owner(c.Socket, Hint{Rank: r.Known(number)}))

	seat := &Seat{Rank: NoRank, roster: r, taskID: claim.TaskID, placed: make(chan struct{}), connected: true}
	seat.ctx, seat.end = context.WithCancelCause(ctx)
	if err := seat.contend(c, func() error { return r.take(seat, claim, owner, r.Known(number)) }); err != nil {
		seat.end(nil)
		if !errors.Is(err, errDied) {
			r.Tell(Refused, owner, fmt.Sprintf("%s %v", describe(c, owner), err), 0)
		}
		return
	}
	keep := false
	if seat.Await(c, seat.placed) {
		r.Tell(Joined, seat.Rank, "", 0)
		keep = seat.run(c, serve)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	seat.connected = false
	if !keep {
		r.vacate(seat)
	}
}

// Rejoin is Join for a worker that has its seat already, and keeps it whatever
// serve returns. It fails if nobody holds the claimed rank.
func (r *Roster) Rejoin(c *Conn, claim Claim, serve func(context.Context, *Seat) bool) error {
	seat := r.seatOf(claim.Rank)
	if seat == nil {
		return fmt.Errorf("asked to recover rank %d, which has not joined", claim.Rank)
	}
	err := r.checkWorld(claim)
	if claim.TaskID != "" && claim.TaskID != seat.taskID {
		err = fmt.Errorf("has task id %q and claims rank %d, which task id %q has taken", claim.TaskID, seat.Rank, seat.taskID)
	}
	if err != nil {
		r.Tell(Refused, NoRank, fmt.Sprintf("%s %v", describe(c, NoRank), err), 0)
		return nil
	}
	seat.run(c, serve)
	return nil
}

// Leave frees the rank of a worker that said goodbye.
func (r *Roster) Leave(rank int) {
	if seat := r.seatOf(rank); seat != nil {
		r.release(seat)
		r.Tell(Left, rank, "", 0)
	}
}

// Forget frees the rank of a worker that has died, and closes its connections.
func (r *Roster) Forget(rank int) {
	if seat := r.seatOf(rank); seat != nil {
		seat.end(errDied)
		r.release(seat)
	}
}

func (r *Roster) release(seat *Seat) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.vacate(seat)
}

// Alive reports whether the worker still holds its rank.
func (s *Seat) Alive() bool { return s.ctx.Err() == nil }

// run calls serve, and interrupts its reads and writes if the worker dies.
func (s *Seat) run(c *Conn, serve func(context.Context, *Seat) bool) bool {
	defer context.AfterFunc(s.ctx, func() {
		if errors.Is(context.Cause(s.ctx), errDied) {
			c.Socket.Close()
		}
	})()
	return serve(s.ctx, s)
}

// contend calls take until it succeeds or the refusal is beyond doubt. It
// returns errDied if this client turns out to be the dead one.
func (s *Seat) contend(c *Conn, take func() error) error {
	for beats := 0; ; {
		var taken takenError
		if err := take(); !errors.As(err, &taken) || beats == ghostBeats {
			return err
		}
		doubt, cancel := context.WithTimeout(taken.holder.ctx, ghostBeat)
		present := s.Await(c, doubt.Done())
		cancel()
		if !present || !s.Alive() {
			return errDied
		}
		if taken.holder.Alive() {
			beats++
		}
	}
}

// Await waits for done, and gives up if the seat ends or the client hangs up.
func (s *Seat) Await(c *Conn, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
	}
	ctx, stop := c.watch(s.ctx)
	defer stop()
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

func describe(c *Conn, owner int) string {
	if owner == NoRank {
		return fmt.Sprintf("the worker at %s", c.Socket.RemoteAddr())
	}
	return fmt.Sprintf("rank %d", owner)
}

func (r *Roster) seatOf(rank int) *Seat {
	if !r.Has(rank) {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seats[rank]
}

func (r *Roster) checkWorld(claim Claim) error {
	if claim.World > 0 && claim.World != r.Size() {
		return fmt.Errorf("claims world size %d, but the job has %d workers", claim.World, r.Size())
	}
	if claim.Rank >= r.Size() {
		return fmt.Errorf("claims rank %d, but the job has %d workers", claim.Rank, r.Size())
	}
	return nil
}

// take gives seat its rank, or queues it among the unplaced.
func (r *Roster) take(seat *Seat, claim Claim, owner, number int) error {
	if err := r.checkWorld(claim); err != nil {
		return err
	}
	if owner != NoRank && claim.Rank >= 0 && claim.Rank != owner {
		return fmt.Errorf("claims to be rank %d", claim.Rank)
	}
	r.mu.Lock()
	defer r.mu.Unlock()

	earlier := NoRank
	namesake := r.lastSeat[claim.TaskID]
	if namesake != nil {
		earlier = namesake.Rank
	}
	clues := []int{owner, claim.Rank, number, earlier}
	rank := NoRank
	if i := slices.IndexFunc(clues, r.Has); i >= 0 {
		rank = clues[i]
	}
	if namesake != nil && namesake.Alive() && earlier != rank {
		return fmt.Errorf("has task id %q, which rank %d has taken", claim.TaskID, earlier)
	}
	if rank == NoRank {
		return r.queue(seat)
	}
	if holder := r.seats[rank]; holder != nil {
		// A worker may start again without a goodbye, as a script that runs
		// two programs in turn does. Nobody else may take its place.
		if owner == NoRank || holder.connected {
			return takenError{fmt.Errorf("has task id %q and claims rank %d, which a live worker with task id %q has taken",
				claim.TaskID, rank, holder.taskID), holder}
		}
		r.vacate(holder)
	}
	r.place(seat, rank)
	r.placeRest()
	return nil
}

func (r *Roster) queue(seat *Seat) error {
	if r.free == 0 {
		return fmt.Errorf("would be worker number %d, but the job has %d workers", r.Size()+1, r.Size())
	}
	if seat.taskID != "" && slices.ContainsFunc(r.unplaced, func(s *Seat) bool { return s.taskID == seat.taskID }) {
		return fmt.Errorf("has task id %q, which a waiting worker has taken", seat.taskID)
	}
	r.unplaced = append(r.unplaced, seat)
	r.placeRest()
	return nil
}

// placeRest numbers the unplaced once they are all that is missing: any earlier
// they could take the rank of a worker that is yet to name it.
func (r *Roster) placeRest() {
	if len(r.unplaced) == 0 || len(r.unplaced) < r.free {
		return
	}
	slices.SortStableFunc(r.unplaced, func(a, b *Seat) int { return cmp.Compare(a.taskID, b.taskID) })
	for rank, holder := range r.seats {
		if holder == nil {
			r.place(r.unplaced[0], rank)
			r.unplaced = r.unplaced[1:]
		}
	}
}

func (r *Roster) place(seat *Seat, rank int) {
	seat.Rank, r.seats[rank] = rank, seat
	r.free--
	if seat.taskID != "" {
		r.lastSeat[seat.taskID] = seat
	}
	close(seat.placed)
}

func (r *Roster) vacate(seat *Seat) {
	seat.end(nil)
	if seat.Rank == NoRank {
		r.unplaced = slices.DeleteFunc(r.unplaced, func(s *Seat) bool { return s == seat })
	} else if r.seats[seat.Rank] == seat {
		r.withdraw(seat)
		r.seats[seat.Rank] = nil
		r.free++
	}
}
