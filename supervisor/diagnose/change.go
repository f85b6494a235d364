package diagnose

import (
	"slices"
	"time"

	"ranktop/procs/inspect"
)

// Below these rates, a worker may be doing no more than logging and polling.
const (
	busyShare    = 0.1     // of a core
	busyBytes    = 8 << 10 // a second
	floodedBytes = 64 << 10
	// A thread that does more than this between two sleeps is not just polling.
	pacedShare = 0.02
	pacedSlice = 500 * time.Microsecond
)

// change is the difference between two rounds of one worker.
type change struct {
	before, after Worker
	earlier       chain
	seconds       float64
}

// counters is how far a thread's counters have grown.
type counters struct {
	cpu                  time.Duration
	wakes, read, written int64
}

func (c change) process(pid int) *inspect.Activity {
	for i := range c.before.Observation.Processes {
		if p := &c.before.Observation.Processes[i]; p.PID == pid {
			return p
		}
	}
	return &inspect.Activity{}
}

// was returns a thread as it was in the round before.
func (c change) was(s spot) inspect.Thread {
	for _, thread := range c.process(s.process.PID).Threads {
		if thread.ID == s.thread.ID {
			return thread
		}
	}
	return inspect.Thread{}
}

func (c change) of(s spot) counters {
	before, after := c.was(s), s.thread
	grown := counters{after.CPU - before.CPU, after.Wakes - before.Wakes, after.Read - before.Read, after.Written - before.Written}
	if s.process.Go && c.after.LastLine == c.before.LastLine && c.after.Observation.FileWritten == c.before.Observation.FileWritten {
		grown.written = 0 // the runtime writes to wake itself
	}
	return grown
}

func (c change) share(cpu time.Duration) float64 { return cpu.Seconds() / c.seconds }

func (c change) busy(p *inspect.Activity) bool {
	return c.share(p.CPU-c.process(p.PID).CPU) >= busyShare
}

func (c change) stepped() bool {
	counted := c.before.Collectives != 0 && c.after.Collectives != 0
	return c.after.Step != c.before.Step || counted && c.after.Collectives != c.before.Collectives
}

func (c change) received() int64 { return c.after.Observation.Received - c.before.Observation.Received }

func (c change) traffic() int64 {
	return c.received() + c.after.Observation.Sent - c.before.Observation.Sent
}

// work is what a worker that waits for no other has been doing.
type work string

const (
	noWork       work = ""
	computing    work = "computing"
	reading      work = "reading"
	writing      work = "writing"
	transferring work = "using the network"
	printing     work = "logging"
	advancing    work = "advancing"
)

// work takes any sign from the threads of the chain, and only strong ones from
// the others: those may be heartbeats.
func (c change) work(now chain, all []spot) work {
	before, after := c.before.Observation, c.after.Observation
	bulk := func(bytes int64) bool { return float64(bytes) >= busyBytes*c.seconds }
	wroteFiles := after.FileWritten - before.FileWritten
	switch {
	case bulk(wroteFiles):
		return writing
	case after.FileRead > before.FileRead:
		return reading
	case bulk(c.traffic()):
		return transferring
	case c.share(after.CPU-before.CPU) >= busyShare:
		return computing
	case c.computesSlowly(now.lead()):
		return computing
	case c.stepped():
		return advancing
	}
	for _, s := range now {
		grown, on := c.of(s), s.thread.Wait.On
		switch {
		case s.sleepCommand(): // it has only loaded its libraries
		case bulk(grown.read), grown.read > 0 && on == inspect.Pipe:
			return reading
		case grown.wakes > 0 && on == inspect.Network && c.traffic() > 0:
			return transferring
		case grown.written > 0 && (wroteFiles > 0 || !c.repeats(grown.written)) && !complains(c.after.LastLine, s):
			return printing
		}
	}
	if c.iterates(now, all) {
		return advancing
	}
	return noWork
}

// iterates is true of a worker that gets through a loop, though it mostly rests.
func (c change) iterates(now chain, all []spot) bool {
	if slices.ContainsFunc(now, func(s spot) bool { return s.stack().turnedSince(stack(c.was(s).Frames).own()) }) {
		return true
	}
	lead := now.lead()
	return slices.ContainsFunc(all, func(s spot) bool {
		grown := c.of(s)
		return grown.wakes > 0 && (grown.written == 0 || s == lead) && s.iterating(s == lead || lead.awaitsHelpers())
	})
}

// caughtPolling is true of a thread that happens to be awake in the polling loop
// in which it slept. Among many ranks one always is, and that is no new line of code.
func (c change) caughtPolling(s spot) bool {
	was := c.was(s)
	before, now := stack(was.Frames), stack(s.thread.Frames)
	if was.Wait.On != inspect.Sleep || len(before) == 0 || len(now) < len(before) || !polls(before[0]) || c.of(s).wakes == 0 || c.busy(s.process) {
		return false
	}
	switch wait := s.thread.Wait; {
	case wait.On == inspect.Sleep: // it may have dozed off after its stack was read
		if now.exact() == before.exact() || wait.Left > time.Second {
			return false
		}
	case wait.On != "" && wait.On != inspect.Storage, s.thread.State == inspect.Stopped:
		return false
	}
	now = now[len(now)-len(before):]
	return now[0].Function == before[0].Function && now[0].Loop == before[0].Loop && slices.Equal(now[1:], before[1:])
}

// computesSlowly is true of a thread that gets little CPU: the machine is
// loaded, or it paces itself.
func (c change) computesSlowly(lead spot) bool {
	grown, before := c.of(lead), c.earlier.lead().thread
	if lead.thread.ID != before.ID || grown.cpu < time.Duration(grown.wakes)*pacedSlice {
		return false
	}
	starved := lead.thread.State == inspect.Running && before.State == inspect.Running
	return starved || lead.process.Python && c.share(grown.cpu) >= pacedShare
}

// repeats reports whether so many bytes can have been the last line of output again.
func (c change) repeats(written int64) bool {
	line := c.after.LastLine
	return line == c.before.LastLine && line != "" && written >= int64(len(line))
}

// exchanged reports whether a worker that is seen waiting twice has got
// anywhere in between. Neither waking nor traffic proves that alone: waits time
// out, and libraries keep their connections alive.
func (c change) exchanged(lead spot) bool {
	const spinnerWakes = 5 // a stuck one has about one a second
	grown := c.of(lead)
	wrote := grown.written > 0 && !lead.process.Go // there, it may have been any goroutine
	switch {
	case c.stepped():
		return true
	case lead.stack().joining():
		return false
	case wrote && lead.thread.Wait.On != inspect.Sleep || float64(c.traffic()) >= floodedBytes*c.seconds:
		return true
	case lead.thread.State == inspect.Running && lead.spins():
		return grown.wakes >= spinnerWakes
	}
	return grown.wakes > 0 && (c.received() > 0 || len(c.after.Observation.Ends) == 0)
}
