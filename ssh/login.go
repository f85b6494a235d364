package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"
)

// exitDelay is how long a transport that has closed its output gets to say why.
const exitDelay = time.Second

// A login is one call of Dial.
type login struct {
	dialer *Dialer
	target Target
	via    transport
	args   []string

	permits permits
	// deadline ends the current try.
	deadline *time.Timer
	// bothered is set once the user has been asked, and restarted once a question has gone stale.
	bothered, restarted bool
}

// try starts the transport once.
func (l *login) try(ctx context.Context) (*Stream, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	timeout := l.dialer.options.Timeout
	l.deadline = time.AfterFunc(timeout, func() {
		fail(&Error{
			Kind: TimedOut, problem: fmt.Sprintf("no answer within %s", timeout),
			advice: "check that CHECK returns without input, or raise --connect-timeout",
		})
	})
	defer l.deadline.Stop()
	l.permits.renew()

	talk := l.listenForQuestions(ctx, fail)
	defer talk.end()
	stream, err := startStream(l.via.argv, append(l.via.env, talk.env...))
	if err != nil {
		return nil, &Error{Kind: BadSetup, problem: fmt.Sprintf("cannot start %s: %v", l.via.argv[0], err)}
	}
	spare := context.AfterFunc(ctx, stream.Kill)
	err = l.bootstrap(ctx, stream, func() {
		talk.succeed()
		l.permits.release()
	})
	if err == nil && spare() {
		return stream, nil
	}
	if _, explained := errors.AsType[*Error](err); !explained {
		select {
		case <-stream.reaped:
		case <-time.After(exitDelay):
		}
	}
	err = cmp.Or(context.Cause(ctx), err)
	stream.Kill()
	talk.end()
	return nil, l.explain(err, stream.Stderr(), talk.skipped)
}

// extend gives the login its full time again.
func (l *login) extend() { l.deadline.Reset(l.dialer.options.Timeout) }

// unhurried runs a wait that is not the host's fault with the clocks stopped.
func (l *login) unhurried(wait func() error) error {
	l.deadline.Stop()
	defer l.extend()
	defer l.permits.renew()
	return wait()
}

// explain adds the transport's words and the way out to the cause of a failure.
func (l *login) explain(err error, said, skippedQuestion string) error {
	if errors.Is(err, errStaleQuestion) {
		return err
	}
	speaker := filepath.Base(l.via.argv[0])
	failure, explained := errors.AsType[*Error](err)
	switch {
	case !explained && speaker != "ssh":
		failure = ended(diagnose(said).Kind, said) // advice about sshd would mislead
	case !explained:
		failure = diagnose(said)
	case failure.Kind == TimedOut:
		failure.said = said
	}
	if failure.Kind == LoginRefused && skippedQuestion != "" {
		failure = unanswered(question{Text: skippedQuestion}, nil)
	}
	failure.speaker = speaker
	failure.advice = strings.ReplaceAll(failure.advice, "CHECK", "`"+l.via.check+"`")
	return failure
}
