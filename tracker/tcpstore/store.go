package tcpstore

import (
	"bytes"
	"container/list"
	"fmt"
	"strconv"
)

// store holds the keys and who waits for them. Server.mu guards it. The bytes of
// a stored value never change, so replies are written after the lock is released.
type store struct {
	budget   budget
	values   map[string][]byte
	queues   map[string][][]byte // never empty ones
	waiters  waitLists
	barriers waitLists
}

// waitLists holds, by key, the waiting clients in order of arrival.
type waitLists map[string]*list.List

// wait is a client's pending WAIT or BARRIER.
type wait struct {
	lists  waitLists
	places map[string]*list.Element // by key that is still awaited
	goal   int64                    // a barrier's count; 0 for a WAIT
}

// reply is the answer to one request: each part that is present, in this order.
type reply struct {
	head  []byte
	blobs [][]byte
}

// Status bytes.
const (
	ready    = 0
	notReady = 1
	canceled = 1
)

// apply carries out one request.
func (s *store) apply(c *client, r *request, out *reply) error {
	switch r.op {
	case opSet, opMultiSet, opCompareSet, opAdd, opAppend, opQueuePush, opBarrier:
		if err := s.budget.check(); err != nil {
			return err
		}
	}
	switch r.op {
	case opValidate:
		if r.number != magic {
			return fmt.Errorf("wrong magic number %#x", r.number)
		}
	case opPing:
		out.number(r.number)
		out.head = out.head[:4]
	case opSet, opMultiSet:
		for i, key := range r.keys {
			s.set(key, r.values[i])
		}
	case opAppend:
		s.set(r.keys[0], append(s.values[r.keys[0]], r.values[0]...))
	case opCompareSet:
		out.blobs = append(out.blobs, s.compareSet(r.keys[0], r.values[0], r.values[1]))
	case opGet, opMultiGet:
		for _, key := range r.keys {
			out.blobs = append(out.blobs, s.values[key])
		}
	case opAdd:
		total, err := s.add(r.keys[0], r.number)
		out.number(total)
		return err
	case opDelete:
		out.number(s.remove(r.keys[0]))
	case opNumKeys:
		out.number(int64(len(s.values)))
	case opListKeys:
		out.number(int64(len(s.values)))
		for key := range s.values {
			out.blobs = append(out.blobs, []byte(key))
		}
	case opCheck:
		out.head = append(out.head, s.check(r.keys))
	case opWait:
		s.wait(c, r.keys, out)
	case opBarrier:
		return s.barrier(c, r.keys[0], r.number, out)
	case opCancelWait:
		s.drop(c)
		out.head = append(out.head, canceled)
	case opQueuePush:
		s.push(r.keys[0], r.values[0])
	case opQueuePop:
		s.pop(r.keys[0], out)
	case opQueueLen:
		out.number(int64(len(s.queues[r.keys[0]])))
	}
	return nil
}

func (s *store) has(key string) bool {
	_, ok := s.values[key]
	return ok || s.queues[key] != nil
}

func (s *store) set(key string, value []byte) {
	if old, ok := s.values[key]; ok {
		s.budget.add(int64(len(value) - len(old)))
	} else {
		s.budget.add(cost(key, value))
	}
	s.values[key] = value
	for s.waiters[key] != nil {
		s.serveFirst(key)
	}
}

func (s *store) remove(key string) (removed int64) {
	old, ok := s.values[key]
	if !ok {
		return 0
	}
	s.budget.add(-cost(key, old))
	delete(s.values, key)
	return 1
}

func (s *store) compareSet(key string, expected, desired []byte) []byte {
	current, ok := s.values[key]
	switch {
	case bytes.Equal(current, expected):
		s.set(key, desired)
		return desired
	case !ok:
		return expected
	default:
		return current
	}
}

func (s *store) add(key string, amount int64) (int64, error) {
	if old, ok := s.values[key]; ok {
		n, err := strconv.ParseInt(string(bytes.TrimSpace(old)), 10, 64)
		if err != nil {
			return 0, fmt.Errorf("cannot add to key %.100q, which holds no integer", key)
		}
		amount += n
	}
	s.set(key, strconv.AppendInt(nil, amount, 10))
	return amount, nil
}

func (s *store) check(keys []string) byte {
	for _, key := range keys {
		if !s.has(key) {
			return notReady
		}
	}
	return ready
}

// push wakes one client only, because a woken one that finds the queue empty raises.
func (s *store) push(key string, value []byte) {
	s.budget.add(cost(key, value))
	s.queues[key] = append(s.queues[key], value)
	for woke := false; !woke && s.waiters[key] != nil; {
		woke = s.serveFirst(key)
	}
}

func (s *store) pop(key string, out *reply) {
	queue := s.queues[key]
	out.number(int64(len(queue)))
	if len(queue) == 0 {
		return
	}
	out.blobs = append(out.blobs, queue[0])
	s.budget.add(-cost(key, queue[0]))
	queue[0] = nil
	if s.queues[key] = queue[1:]; len(queue) == 1 {
		delete(s.queues, key)
	}
}

func (s *store) wait(c *client, keys []string, out *reply) {
	s.drop(c)
	for _, key := range keys {
		if !s.has(key) {
			s.enlist(c, s.waiters, key)
		}
	}
	if c.wait == nil {
		out.head = append(out.head, ready)
	}
}

func (s *store) barrier(c *client, key string, goal int64, out *reply) error {
	s.drop(c)
	count, err := s.add(key, 1)
	if err != nil {
		return err
	}
	if count < goal {
		s.enlist(c, s.barriers, key)
		c.wait.goal = goal
		return nil
	}
	out.head = append(out.head, ready)
	for _, other := range s.barriers.clients(key) {
		if count >= other.wait.goal {
			s.strike(other, key)
			other.wake()
		}
	}
	return nil
}

// serveFirst tells the longest waiter for key that it exists, and reports
// whether that ended its wait.
func (s *store) serveFirst(key string) bool {
	c := s.waiters[key].Front().Value.(*client)
	if s.strike(c, key); c.wait != nil {
		return false
	}
	c.wake()
	return true
}

func (s *store) enlist(c *client, lists waitLists, key string) {
	if c.wait == nil {
		c.wait = &wait{lists: lists, places: map[string]*list.Element{}}
	}
	if c.wait.places[key] != nil {
		return
	}
	if lists[key] == nil {
		lists[key] = list.New()
	}
	c.wait.places[key] = lists[key].PushBack(c)
	s.budget.add(cost(key, nil))
}

// strike takes key off the client's wait, which ends with its last key.
func (s *store) strike(c *client, key string) {
	w := c.wait
	if w.lists[key].Remove(w.places[key]); w.lists[key].Len() == 0 {
		delete(w.lists, key)
	}
	if delete(w.places, key); len(w.places) == 0 {
		c.wait = nil
	}
	s.budget.add(-cost(key, nil))
}

func (s *store) drop(c *client) {
	if c.wait != nil {
		for key := range c.wait.places {
			s.strike(c, key)
		}
	}
}

func (w waitLists) clients(key string) []*client {
	if w[key] == nil {
		return nil
	}
	var clients []*client
	for e := w[key].Front(); e != nil; e = e.Next() {
		clients = append(clients, e.Value.(*client))
	}
	return clients
}
