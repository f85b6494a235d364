package supervisor

import (
	"context"
	"errors"
	"sync/atomic"

	"ranktop/ssh"
	"ranktop/supervisor/control"
	"ranktop/supervisor/snapshot"
)

// prompts passes ssh's questions to whichever client is attached. Answers reach no snapshot.
type prompts struct {
	asked atomic.Bool

	// Only the driver's goroutine uses these.
	count  int
	open   *snapshot.Prompt
	answer chan string
}

// ask is called for one question at a time.
func (d *driver) ask(ctx context.Context, question ssh.Prompt) (string, error) {
	p, answer := &d.prompts, make(chan string, 1)
	p.asked.Store(true)
	d.inbox.Put(func() {
		p.count++
		p.open, p.answer = &snapshot.Prompt{ID: p.count, Host: question.Host, Text: question.Text, Echo: question.Echo}, answer
	})
	defer d.inbox.Put(func() { p.open = nil })
	select {
	case text := <-answer:
		return text, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (p *prompts) answered(request control.Request) error {
	if p.open == nil || p.open.ID != request.Prompt {
		return errors.New("that question is no longer open")
	}
	p.open = nil
	p.answer <- string(request.Data)
	return nil
}
