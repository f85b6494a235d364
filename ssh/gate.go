package ssh

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A gate admits as many logins as its capacity.
type gate chan struct{}

// permits are the gates that one login is inside.
type permits struct {
	patience time.Duration

	mu       sync.Mutex
	held     []gate
	expiry   *time.Timer
	expiring bool
}

// acquire enters, in order, each of the gates that the login is not yet inside.
// The login then stays inside until it is released, or until renew lets it expire.
func (p *permits) acquire(ctx context.Context, gates ...gate) error {
	for _, g := range gates {
		p.mu.Lock()
		p.expiring = false
		inside := slices.Contains(p.held, g)
		p.mu.Unlock()
		if inside {
			continue
		}
		select {
		case g <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		p.mu.Lock()
		p.held = append(p.held, g)
		p.mu.Unlock()
	}
	return nil
}

// renew keeps the permits for the length of patience from now.
func (p *permits) renew() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expiring = true
	if p.expiry == nil {
		p.expiry = time.AfterFunc(p.patience, func() { p.leaveIf(func(gate) bool { return p.expiring }) })
	}
	p.expiry.Reset(p.patience)
}

func (p *permits) leave(g gate) { p.leaveIf(func(held gate) bool { return held == g }) }

func (p *permits) release() { p.leaveIf(func(gate) bool { return true }) }

func (p *permits) leaveIf(leaves func(gate) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var kept []gate
	for _, g := range p.held {
		if leaves(g) {
			<-g
		} else {
			kept = append(kept, g)
		}
	}
	p.held = kept
}
