// Package mailbox is a queue whose senders never wait, for the goroutines that
// own an agent's or a run's state.
package mailbox

import "sync"

// Mailbox has any number of senders and one receiver.
type Mailbox[T any] struct {
	mu    sync.Mutex
	items []T
	ready chan struct{}
}

// New returns an empty mailbox.
func New[T any]() *Mailbox[T] { return &Mailbox[T]{ready: make(chan struct{}, 1)} }

// Put adds an item.
func (m *Mailbox[T]) Put(item T) {
	m.mu.Lock()
	m.items = append(m.items, item)
	m.mu.Unlock()
	select {
	case m.ready <- struct{}{}:
	default:
	}
}

// Ready yields when there may be something to take.
func (m *Mailbox[T]) Ready() <-chan struct{} { return m.ready }

// Take removes and returns all items, oldest first.
func (m *Mailbox[T]) Take() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	items := m.items
	m.items = nil
	return items
}
