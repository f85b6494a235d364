package ssh

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// staleAfter leaves the user most of the two minutes that sshd allows a login (LoginGraceTime).
const staleAfter = 30 * time.Second

// errStaleQuestion makes a login start again, keeping its turn with the user.
var errStaleQuestion = errors.New("the question is stale")

// A conversation is the questions of one try, and the answers that they got.
type conversation struct {
	login   *login
	started time.Time
	// env sends the transport's questions here.
	env []string
	// end stops listening, and waits for the question in progress.
	end func()

	given map[topic]given
	// skipped is a passphrase prompt that got no answer, so that ssh could try other keys.
	skipped string
}

type given struct {
	answer string
	times  int
}

func (l *login) listenForQuestions(ctx context.Context, fail context.CancelCauseFunc) *conversation {
	c := &conversation{login: l, started: time.Now(), end: func() {}, given: map[topic]given{}}
	if !l.via.mayAsk || hasOwnAskpass() {
		return c
	}
	program, err := os.Executable()
	if err != nil {
		return c
	}
	socket, err := listenForAskpass()
	if err != nil {
		return c // a full /tmp need not stop logins that ask nothing
	}
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() {
		socket.serve(func(q question) (string, error) {
			answer, err := c.answer(ctx, q)
			if err != nil {
				fail(err)
			}
			return answer, err
		})
	})
	c.env = socket.environment(program)
	c.end = sync.OnceFunc(func() {
		cancel()
		socket.close()
		serving.Wait()
	})
	return c
}

// succeed ends the conversation of a login that got in, whose last answers were therefore right.
func (c *conversation) succeed() {
	c.end()
	for about, g := range c.given {
		c.login.dialer.answers.confirm(about, g.answer, c.login.target.Name)
	}
}

func (c *conversation) answer(ctx context.Context, q question) (string, error) {
	l := c.login
	if q.Hint == "none" {
		l.dialer.options.Progress(l.target, lastWords(q.Text))
		return "", nil
	}
	about := topicOf(q, l.target)
	before := c.given[about]
	answer, known := c.recall(about, before)
	if !known {
		err := l.unhurried(func() (err error) {
			answer, err = c.ask(ctx, q, about, before.times == 0)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	c.given[about] = given{answer, before.times + 1}
	return answer, nil
}

func (c *conversation) recall(about topic, before given) (answer string, known bool) {
	answers := &c.login.dialer.answers
	switch {
	case before.times == 0:
		return answers.recall(about)
	case before.times == 1 && about.kind == passphrase:
		// It may be the same key again, for the host behind a jump host.
		return before.answer, true
	}
	answers.refute(about, before.answer)
	return "", false
}

// ask waits for the login's turn with the user. The turn lasts until the login
// ends, so a host's questions come together, and the next login knows what worked.
func (c *conversation) ask(ctx context.Context, q question, about topic, first bool) (string, error) {
	l, d := c.login, c.login.dialer
	if d.options.Prompt == nil {
		return c.decline(q, about, nil)
	}
	if err := l.permits.acquire(ctx, d.person); err != nil {
		return "", err
	}
	if answer, known := d.answers.recall(about); known && first {
		if !l.bothered {
			l.permits.leave(d.person)
		}
		return answer, nil
	}
	// The server may have hung up by now. Or another login has since passed this
	// same jump host, and may have left a ControlMaster that spares the user a code.
	stale := time.Since(c.started) > staleAfter || d.config().keywords["controlpath"] && d.answers.passedSince(about, c.started)
	if stale && !l.restarted && !l.bothered {
		l.restarted = true
		return "", errStaleQuestion
	}
	l.bothered = true
	prompt := Prompt{Host: l.target.Name, Text: printable(q.Text), Echo: q.Hint == "confirm" || about.kind == hostKey}
	offer, offered := d.answers.offer(about)
	if offered = offered && first; offered {
		prompt.Text = fmt.Sprintf("Enter alone sends the password of %s to this and all other hosts.\n%s", offer.host, prompt.Text)
	}
	answer, err := d.options.Prompt(ctx, prompt)
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil:
		return c.decline(q, about, err)
	case offered && answer == "":
		d.answers.share(offer)
		return offer.password, nil
	case about.kind == hostKey:
		d.answers.decide(about, answer)
	}
	return answer, nil
}

// decline deals with a question that nobody answers.
func (c *conversation) decline(q question, about topic, cause error) (string, error) {
	if about.kind == passphrase && cause == nil {
		c.skipped = q.Text
		return "", nil
	}
	return "", unanswered(q, cause)
}

func unanswered(q question, cause error) *Error {
	failure := &Error{
		Kind: NeedsAnswer, problem: "the login needs an answer and there is nobody to ask", said: q.Text,
		advice: "run on a terminal, load a key with ssh-add, or keep a ControlMaster open",
	}
	switch {
	case strings.HasPrefix(q.Text, hostKeyQuestion):
		failure = diagnose(q.Text)
	case cause != nil:
		failure.problem = fmt.Sprintf("the login got no answer: %v", cause)
	}
	failure.cause = cause
	return failure
}
