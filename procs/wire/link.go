package wire

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// Heartbeat is how often each end speaks when it has nothing to say.
	Heartbeat = time.Second
	// SilentAfter is the silence that marks the other end as out of touch.
	SilentAfter = 3 * Heartbeat
)

// Handler receives what arrives on a link. Any function may be nil.
type Handler struct {
	// Message is called in order and must not block. reply answers a call, from any goroutine.
	Message func(m Message, reply func(Message))
	// Output is called in order on a goroutine of its own. It may block, which
	// pushes back on the sender's output alone. Data is valid until it returns.
	Output func(Output)
	// Broken reports the end of the current stream. Attach may give the link another.
	Broken func(error)
	// Silence is called every Heartbeat. It counts beats rather than time, so
	// that a suspended process does not blame the other end when it wakes.
	Silence func(time.Duration)
}

// Link is one end of a link.
type Link struct {
	handler Handler
	done    chan struct{}

	delivering sync.WaitGroup
	attaching  sync.Mutex
	turnstile  sync.Mutex // one waiter for room at a time, however many workers flood

	mu       sync.Mutex
	toWrite  *sync.Cond
	hasRoom  *sync.Cond
	toOutput *sync.Cond
	stream   *stream // nil while there is none
	latest   *stream // the last one attached
	closed   bool
	silence  time.Duration
	window   uint64

	messages   []frame
	gathering  bool
	backlog    backlog
	unacked    []frame // written, and kept until the other end has them
	retired    uint64  // frames that came before unacked
	outputSent uint64
	peer       ack

	mine    ack
	ackDue  bool
	outputs []frame // received, and waiting for Handler.Output

	calls    map[uint32]chan Message
	lastCall uint32
}

// The credit for output in flight. Over a network a small one keeps control quick under a flood.
const (
	pipeWindow    = 1 << 20
	networkWindow = 128 << 10
)

// NewLink returns a link without a stream. What is sent waits for one.
func NewLink(handler Handler) *Link {
	l := &Link{handler: handler, window: pipeWindow, done: make(chan struct{}), calls: map[uint32]chan Message{}}
	l.toWrite, l.hasRoom, l.toOutput = sync.NewCond(&l.mu), sync.NewCond(&l.mu), sync.NewCond(&l.mu)
	warmUp()
	go l.beat()
	if handler.Output != nil {
		l.delivering.Go(l.deliverOutputs)
	}
	return l
}

// CrossesNetwork tells the link that its streams are slower than a pipe.
func (l *Link) CrossesNetwork() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.window = networkWindow
}

// Send queues a message. It never blocks.
func (l *Link) Send(m Message) { l.send(m, 0) }

func (l *Link) send(m Message, call uint32) {
	f := encodeMessage(m, call)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.messages = append(l.messages, f)
		if !l.gathering {
			l.toWrite.Broadcast()
		}
	}
}

// gatherInterval is the longest that Gather holds a message back.
const gatherInterval = 20 * time.Millisecond

// Gather sends messages in batches while burst runs, rather than waking both ends for each.
func (l *Link) Gather(burst func()) {
	l.mu.Lock()
	l.gathering = true
	l.mu.Unlock()
	over := make(chan struct{})
	go func() {
		defer close(over)
		burst()
	}()
	for ticks, goesOn := time.Tick(gatherInterval), true; goesOn; {
		select {
		case <-ticks:
		case <-over:
			goesOn = false
		}
		l.mu.Lock()
		l.gathering = goesOn
		l.toWrite.Broadcast()
		l.mu.Unlock()
	}
}

// ErrClosed ends the calls of a closed link.
var ErrClosed = errors.New("the link is closed")

// Ask sends a request and waits for its reply. A Failure is returned as the error.
func Ask[Reply Message](ctx context.Context, l *Link, request Message) (Reply, error) {
	replies := make(chan Message, 1)
	l.mu.Lock()
	l.lastCall++
	call := l.lastCall
	l.calls[call] = replies
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.calls, call)
	}()
	l.send(request, call)

	var none Reply
	select {
	case m := <-replies:
		if failure, ok := m.(Failure); ok {
			return none, failure
		}
		if reply, ok := m.(Reply); ok {
			return reply, nil
		}
		return none, errMalformed
	case <-l.done:
		return none, ErrClosed
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// InTouch reports whether the other end has been heard lately.
func (l *Link) InTouch() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.inTouch()
}

func (l *Link) inTouch() bool { return l.stream != nil && l.silence < SilentAfter }

// WaitForRoom blocks while the other end is there but behind with output. Out
// of touch it does not block: output then goes to disk, and training goes on.
func (l *Link) WaitForRoom() {
	l.turnstile.Lock()
	defer l.turnstile.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.inTouch() && l.backlog.bytes() >= pipeWindow {
		l.hasRoom.Wait()
	}
}

// SendOutput queues a copy of the output. It never blocks.
func (l *Link) SendOutput(o Output) {
	f := o.appendTo(newFrame(outputFrame, outputHeaderSize+len(o.Data)))
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.backlog.push(f)
		l.toWrite.Broadcast()
	}
}

// Flush waits until the other end has dealt with all output, and returns the
// bytes of output that were dropped for want of space.
func (l *Link) Flush() (dropped int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.closed && (len(l.messages) > 0 || l.backlog.bytes() > 0 || l.peer.Consumed < l.outputSent) {
		l.hasRoom.Wait()
	}
	return l.backlog.dropped
}

func (l *Link) deliverOutputs() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		for len(l.outputs) == 0 {
			if l.closed {
				return
			}
			l.toOutput.Wait()
		}
		f := pop(&l.outputs)
		l.mu.Unlock()
		if o, err := parseOutput(f.payload()); err == nil {
			l.handler.Output(o)
		}
		size := uint64(len(f))
		f.release()
		l.mu.Lock()
		before := l.mine.Consumed
		l.mine.Consumed += size
		if step := uint64(networkWindow / 2); len(l.outputs) == 0 || before/step != l.mine.Consumed/step {
			l.acknowledge()
		}
	}
}

func (l *Link) acknowledge() {
	l.ackDue = true
	l.toWrite.Broadcast()
}

func (l *Link) beat() {
	ticker := time.NewTicker(Heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-l.done:
			return
		case <-ticker.C:
		}
		l.mu.Lock()
		silence := l.silence
		l.silence += Heartbeat
		l.acknowledge()
		l.hasRoom.Broadcast()
		l.mu.Unlock()
		if l.handler.Silence != nil {
			l.handler.Silence(silence)
		}
	}
}

// Close ends the link and its stream. What is still queued is dropped.
func (l *Link) Close() {
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return
	}
	l.closed = true
	close(l.done)
	l.backlog.close()
	l.toOutput.Broadcast()
	s := l.detach()
	l.mu.Unlock()
	s.close()
}

// AwaitDelivery returns once the link is closed and Handler.Output has had all that arrived.
func (l *Link) AwaitDelivery() { l.delivering.Wait() }

func pop(queue *[]frame) frame {
	f := (*queue)[0]
	(*queue)[0] = nil
	*queue = (*queue)[1:]
	return f
}
