package diagnose

import "strings"

// A resting event loop watches all its sockets, whatever its tasks await. Only
// the stack of its main task says whether it waits for one of them.

func (s stack) suspended() bool { return len(s) > 0 && s[0].Suspended }

func (s stack) awaitsTimer() bool {
	return s.suspended() && s[0].Function == "sleep" && strings.HasSuffix(s[0].File, "asyncio/tasks.py")
}

// bareEventLoop is true of a resting event loop that shows no task, as under run_forever.
func (s stack) bareEventLoop() bool {
	return len(s) > 1 && s[0].Function == "select" && s[1].Function == "_run_once"
}

// awaitsWithin is true of a resting event loop that is not seen to await a socket.
func (s stack) awaitsWithin() bool {
	return s.bareEventLoop() || s.suspended() && !s[:1].in("asyncio/streams.py", "asyncio/selector_events.py")
}

// awaitsTasks is true of a task that awaits what other tasks may bring about.
func (s stack) awaitsTasks() bool { return s.awaitsWithin() && !s.awaitsTimer() }

func (t *track) awaitsWithin() bool { return t.chain != nil && t.chain.lead().stack().awaitsWithin() }

// excuseEventLoops decides, where all ranks watch each other's sockets, that
// the few which read none are on business of their own. One that watches many
// tends to read them in other tasks, and is the last to be taken for such.
func excuseEventLoops(all group) {
	unsure := all.where((*track).awaitsWithin)
	if unsure == nil {
		return
	}
	colleagues := all.where(sharesRole(unsure))
	if leaves := unsure.where(func(t *track) bool { return len(t.peers) == 1 }); leaves != nil {
		unsure = leaves
	}
	if 2*len(unsure) <= len(colleagues) && colleagues.every(func(t *track) bool { return len(t.peers) > 0 }) {
		for _, t := range unsure {
			t.peers = nil
		}
	}
}

// mayRunTasks is true of an event loop that seems to wait for other ranks, but
// has a timer or a server that can wake it too.
func (t *track) mayRunTasks() bool {
	wait := t.chain.lead().thread.Wait
	return t.awaitsWithin() && (wait.Timed || len(wait.Peers) > len(t.peers))
}
