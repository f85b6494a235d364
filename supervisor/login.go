package supervisor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"ranktop/procs/keeper"
	"ranktop/procs/wire"
	"ranktop/ssh"
	"ranktop/supervisor/job"
	"ranktop/supervisor/policy"
	"ranktop/supervisor/secrets"
	"ranktop/supervisor/snapshot"
)

func target(m job.Machine) ssh.Target { return ssh.Target{Name: m.Name, User: m.User, Port: m.Port} }

func (d *driver) prepareLogins() error {
	if d.CanAsk {
		return d.openDialer(d.ask)
	}
	return d.openDialer(nil)
}

// Asker puts ssh's question to the user.
type Asker = func(context.Context, ssh.Prompt) (string, error)

func (d *driver) openDialer(ask Asker) (err error) {
	if d.mourner, err = keeper.StartMourner(); err != nil {
		return fmt.Errorf("cannot start a helper process: %w", err)
	}
	machines := map[ssh.Target]int{}
	for i, m := range d.Plan.Machines {
		machines[target(m)] = i
	}
	d.dialer = ssh.NewDialer(ssh.Options{
		Via: d.Plan.Via, Slurm: d.Plan.Slurm, Timeout: d.Plan.ConnectTimeout.Duration, Prompt: ask,
		Progress: func(t ssh.Target, what string) { d.inbox.Put(policy.HostNews{Host: machines[t], Text: what}) },
	})
	return nil
}

// login is the transport to an agent on another host. When its stream breaks or
// falls silent, it logs in again and joins the same agent.
type login struct {
	*hostLink
	mu     sync.Mutex
	stream *ssh.Stream
	// redialling ends the present round of dials; nil while there is none.
	redialling context.CancelFunc
	refused    bool // another login would need the user's help
}

func (l *login) open(ctx context.Context, args keeper.Args) error {
	l.link.CrossesNetwork()
	stream, err := l.dialer.Dial(ctx, target(l.Plan.Machines[l.machine]), args.Words()...)
	if err != nil {
		return dialError{err, l.Plan.Secrets}
	}
	l.use(ctx, stream)
	return nil
}

// dialError leaves out the host's name, which the policy adds, and any secret in --via.
type dialError struct {
	error
	secrets secrets.Values
}

func (e dialError) Error() string {
	text := e.error.Error()
	if failure, failed := errors.AsType[*ssh.Error](e.error); failed {
		text = strings.TrimPrefix(text, "host "+failure.Host+": ")
	}
	return e.secrets.Hide(text)
}

func (e dialError) Unwrap() error { return e.error }

// worthRetrying is false where more tries would only lock an account or pester its owner.
func worthRetrying(err error) bool {
	var failure *ssh.Error
	return !errors.As(err, &failure) || ssh.Retryable(err) || failure.Kind == ssh.Ended
}

// use makes the stream the link's, unless another has been quicker or the link is given up.
func (l *login) use(ctx context.Context, stream *ssh.Stream) {
	l.mu.Lock()
	if ctx.Err() != nil {
		l.mu.Unlock()
		stream.Kill()
		return
	}
	old := l.stream
	l.stream = stream
	l.endRedial()
	l.mu.Unlock()
	l.mourner.Hold(l.machine, stream.In)
	l.link.Attach(stream.Out, stream.CopyIn()) // In stays open for a farewell
	if old != nil {
		old.Kill()
	}
}

func (l *login) current() *ssh.Stream {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stream
}

func (l *login) broke(cause error) error {
	switch {
	case errors.Is(cause, wire.ErrFarewell):
		return errors.New("its agent has ended")
	case !l.isGreeted():
		stream := l.current()
		stream.Kill()
		return fmt.Errorf("its agent did not start: %q", l.Plan.Secrets.Hide(stream.Stderr()))
	}
	l.post(policy.Noted{Level: snapshot.Detail, Text: fmt.Sprintf("the link to host %s broke; dialling again", l.Plan.Machines[l.machine].Label())})
	l.redial()
	return nil
}

const (
	// redialAfter is the silence at which a new connection is likelier to work than the old one.
	redialAfter = 5 * time.Second
	// quickDial is the limit of the dials that run beside a patient one. After
	// a cut, TCP's own retries come up to a minute apart.
	quickDial  = 5 * time.Second
	firstPause = 100 * time.Millisecond
)

func (l *login) silent(silence time.Duration) {
	if silence >= redialAfter && silence%redialAfter == 0 {
		l.redial()
	} else if l.link.InTouch() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.endRedial()
		l.refused = false
	}
}

func (l *login) endRedial() {
	if l.redialling != nil {
		l.redialling()
		l.redialling = nil
	}
}

func (l *login) redial() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.redialling != nil || l.refused {
		return
	}
	ctx, cancel := context.WithCancel(l.ctx)
	l.redialling = cancel
	go l.dialUntilJoined(ctx, firstPause, 0)
	if !l.prompts.asked.Load() { // a question must not vanish while it is answered
		go l.dialUntilJoined(ctx, quickDial, quickDial)
	}
}

func (l *login) dialUntilJoined(ctx context.Context, pause, limit time.Duration) {
	machine := l.Plan.Machines[l.machine]
	for began := time.Now(); ; pause = firstPause + min(time.Since(began)/10, 30*time.Second) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		dialling, cancel := ctx, func() {}
		if limit > 0 {
			dialling, cancel = context.WithTimeout(ctx, limit)
		}
		stream, err := l.dialer.Dial(dialling, target(machine), keeper.RelayCommand, l.Plan.AgentID(l.machine))
		cancel()
		if err == nil {
			l.use(ctx, stream)
			return
		}
		if !worthRetrying(err) {
			l.post(policy.Noted{Level: snapshot.Warning, Text: "cannot log in again: " + err.Error()})
			l.mu.Lock()
			defer l.mu.Unlock()
			l.endRedial()
			l.refused = true
			return
		}
	}
}

func (l *login) close() { l.current().Close() }

// partPatience is how long a farewell may take to leave this machine.
const partPatience = time.Second

// kill says farewell to an agent that can hear it, which would otherwise wait for its lease to end.
func (l *login) kill() {
	switch stream := l.current(); {
	case stream == nil:
	case time.Duration(l.silence.Load()) >= wire.SilentAfter:
		stream.Kill()
	default:
		stream.Part(wire.SayFarewell, partPatience)
	}
}
