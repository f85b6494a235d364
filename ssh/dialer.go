// Package ssh gets this program running on another host, at the far end of a
// byte stream. The transport is the system's ssh, Slurm's srun, or any command
// that gives a byte stream to a shell there.
package ssh

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	defaultTimeout = time.Minute
	// loginsPerServer stays below the 10 pending logins at which a stock sshd
	// starts to drop connections (MaxStartups).
	loginsPerServer = 8
	loginsInAll     = 128
	// uploadsAtOnce is small so that most hosts with a shared home find the binary there.
	uploadsAtOnce = 4
	// patience is how long a silent login keeps others waiting. By then it is most
	// likely past the jump host and stuck on a dead host.
	patience = 5 * time.Second
	// A connection that is dropped before the server's greeting is made again,
	// after pauses that double from firstBackoff and stay within patience in all.
	firstBackoff = 40 * time.Millisecond
)

// Target is a host to log in to. An empty User or Port leaves it to the ssh config.
type Target struct {
	Name, User string
	Port       int
}

// Options configure a Dialer.
type Options struct {
	// Via is a command line that runs the command after it on {host}, such as
	// "kubectl exec -i {host} --". No shell reads it. It wins over Slurm.
	Via string
	// Slurm starts one step of the current allocation on each host, with srun.
	Slurm bool
	// Timeout limits one login. It starts again after each wait for a person or
	// for other logins, and whenever an upload advances.
	Timeout time.Duration
	// Prompt asks the user, one question at a time, and must return when ctx
	// ends. If it is nil, a login that needs an answer fails at once.
	Prompt func(ctx context.Context, p Prompt) (string, error)
	// Progress hears "connecting", "uploading", and ssh's requests to touch a
	// security key. It is called from many goroutines.
	Progress func(t Target, what string)
}

// Prompt is a question that ssh has for the user.
type Prompt struct {
	// Text is safe to print, and may have several lines.
	Host, Text string
	// Echo is set when the answer is no secret.
	Echo bool
}

// Dialer logs in to hosts. It is safe for concurrent use.
type Dialer struct {
	options  Options
	binaries *binaries
	config   func() *configSketch
	jobGPUs  func() map[string]int
	answers  answers
	patience time.Duration

	closed context.Context
	close  context.CancelFunc
	// dropped admits the logins that a busy server has dropped; person, the one that may ask.
	logins, dropped, uploads, person gate

	mu      sync.Mutex
	servers map[string]gate
	history map[Target]history
}

// history is what earlier dials have shown of a target.
type history struct {
	reached bool
	// avoidMaster makes every second login after a timeout a connection of its
	// own, since a ControlMaster whose link is dead hangs all its clients.
	avoidMaster bool
}

// NewDialer returns a Dialer. It contacts nothing until Dial is called.
func NewDialer(options Options) *Dialer {
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	if options.Progress == nil {
		options.Progress = func(Target, string) {}
	}
	d := &Dialer{
		options: options, binaries: newBinaries(runningBinary()), config: sync.OnceValue(sketchConfig),
		logins: make(gate, loginsInAll), dropped: make(gate, loginsPerServer),
		uploads: make(gate, uploadsAtOnce), person: make(gate, 1), patience: patience,
		servers: map[string]gate{}, history: map[Target]history{},
	}
	d.jobGPUs = sync.OnceValue(d.askJobGPUs)
	d.closed, d.close = context.WithCancel(context.Background())
	return d
}

// Close ends the dials in progress and forgets all passwords. Streams stay open.
func (d *Dialer) Close() {
	d.close()
	d.answers.clear()
}

// Dial runs this program with args on a host, uploading it first if need be, and
// returns once the stream carries that program's bytes alone. ctx covers only the
// dial. The error is an *Error, unless ctx ended or the Dialer was closed.
func (d *Dialer) Dial(ctx context.Context, t Target, args ...string) (*Stream, error) {
	if err := d.closed.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.closed, cancel)()

	d.mu.Lock()
	past := d.history[t]
	d.mu.Unlock()

	stream, err := d.dial(ctx, t, past, args)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	failure, failed := errors.AsType[*Error](err)
	if failed {
		failure.Host = t.Name
		failure.retryable = failure.Kind.passes(past.reached) || past.avoidMaster
	}
	d.mu.Lock()
	d.history[t] = history{
		reached:     past.reached || err == nil,
		avoidMaster: failed && failure.Kind == TimedOut && !past.avoidMaster,
	}
	d.mu.Unlock()
	return stream, err
}

func (d *Dialer) dial(ctx context.Context, t Target, past history, args []string) (*Stream, error) {
	via, err := d.transport(t, past.avoidMaster)
	if err != nil {
		return nil, &Error{Kind: BadSetup, problem: err.Error()}
	}
	d.options.Progress(t, "connecting")
	l := &login{dialer: d, target: t, via: via, args: args, permits: permits{patience: d.patience}}
	defer l.permits.release()
	server, err := d.serverGate(ctx, t)
	if err != nil {
		return nil, err
	}
	if err := l.permits.acquire(ctx, server, d.logins); err != nil {
		return nil, err
	}
	for backoff := firstBackoff; ; {
		stream, err := l.try(ctx)
		if errors.Is(err, errStaleQuestion) {
			continue
		}
		if failure, failed := errors.AsType[*Error](err); !failed || failure.Kind != Dropped || l.bothered || 2*backoff > d.patience {
			return stream, err
		}
		// The server has other clients, or more names than the ssh config shows.
		l.permits.release()
		select {
		case <-time.After(backoff/2 + rand.N(backoff)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		backoff *= 2
		if err := l.permits.acquire(ctx, server, d.dropped, d.logins); err != nil {
			return nil, err
		}
	}
}

// serverGate returns the gate of the first sshd on the way to a target.
func (d *Dialer) serverGate(ctx context.Context, t Target) (gate, error) {
	server := t.address()
	if d.options.Via == "" && !d.options.Slurm && d.config().mayRedirect(t.Name) {
		// Asking takes a process and its descriptors, as a login does.
		var asking permits
		if err := asking.acquire(ctx, d.logins); err != nil {
			return nil, err
		}
		defer asking.release()
		ctx, cancel := context.WithTimeout(ctx, d.options.Timeout)
		defer cancel()
		server = firstServer(ctx, t)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.servers[server] == nil {
		d.servers[server] = make(gate, loginsPerServer)
	}
	return d.servers[server], nil
}
