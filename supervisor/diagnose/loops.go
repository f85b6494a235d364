package diagnose

import (
	"path"
	"slices"
	"strings"
	"time"

	"ranktop/procs/inspect"
)

// A thread that keeps dozing off either works through something, as with a
// device or a rate limit, or polls. This file tells which, and in doubt says that it works.

var (
	triesLoop     = pattern(`(?i)attempt|retr(y|ies)|\btries`)
	endlessLoop   = pattern(`count\(|cycle\(|repeat\(`)
	fewTries      = pattern(`^for .* range\((\d, *)?\d\):`)
	countingWhile = pattern(`^while (.*\bnext\(|[\w.]+ *<=? *[\w.()]+:)`)
	waitCounter   = pattern(`(?i)wait|elapsed|timeout|ready|world`)
	timedWhile    = pattern(`^while .*(time|monotonic|perf_counter)\(\)`)
	waitingName   = pattern(`(?i)acquire|wait|retr|tenacity|poll|lock|back_?off|connect|join|barrier|result|\bget\b`)
	complaint     = pattern(`(?i)retr(y|ies)|attempt|again in|waiting|refused|unavailable|timed out|errno|not (yet|ready|found)`)
)

// polls reports whether a frame's loop waits for a condition, or counts tries.
func polls(f inspect.Frame) bool {
	switch {
	case triesLoop().MatchString(f.Loop):
		return true
	case f.LoopBody == inspect.Works:
		return false
	case strings.HasPrefix(f.Loop, "while "):
		return !countingWhile().MatchString(f.Loop) || waitCounter().MatchString(f.Loop)
	}
	return endlessLoop().MatchString(f.Loop) || f.LoopBreaks && strings.Contains(f.Loop, " range(") && strings.Contains(f.Source, "sleep(")
}

// sleeper returns the frames that have asked for a pause, be it a sleep, one in
// asyncio or a timed wait on an event. It is false of a thread in no pause.
func (s spot) sleeper() (stack, bool) {
	frames, wait := s.stack(), s.thread.Wait
	called := frames.library()
	switch {
	case frames.suspended():
		return frames[1:], frames.awaitsTimer()
	case wait.On == inspect.Lock:
		return frames[len(called):], wait.Timed && frames.hasUser() && len(called) > 0 && called[len(called)-1:].in("/threading.py")
	}
	return frames, wait.On == inspect.Sleep
}

// iterating reports whether a thread that has woken is working through something.
// A heartbeat or a monitor is a busy while loop too, so such a loop counts only
// in a thread that the worker relies on.
func (s spot) iterating(reliedOn bool) bool {
	frames, paused := s.sleeper()
	if !paused {
		return reliedOn && s.stack().awaitsTasks() // they are on no stack
	}
	called := frames.library()
	if slices.ContainsFunc(called, namedForWaiting) || len(called) > 0 && !reliedOn || s.collective() != "" {
		return false
	}
	for i, f := range frames[len(called):] {
		switch {
		case f.User && f.Source == "": // unreadable
			return true
		case strings.Contains(f.Source, " for ") && strings.Contains(f.Source, " in "):
			return true
		case timedWhile().MatchString(f.Loop) && (i > 0 || !f.LoopBreaks && !strings.Contains(f.Loop, " and ")):
			return true
		case f.Loop != "":
			return !polls(f) && (reliedOn || !strings.HasPrefix(f.Loop, "while ") || countingWhile().MatchString(f.Loop))
		}
	}
	return reliedOn && len(frames) > 0 // a library calls it again and again, as a pool does
}

func namedForWaiting(f inspect.Frame) bool {
	_, installed, _ := strings.Cut(f.File, "-packages/")
	return waitingName().MatchString(installed + " " + path.Base(f.File) + " " + f.Function)
}

// turnedSince reports whether a loop has gone on to other data, whatever the
// thread is seen waiting for. The outermost frame whose variables differ decides:
// a retry makes new variables too, but only in its own loop and below.
func (s stack) turnedSince(before stack) bool {
	for i := 1; i <= min(len(s), len(before)); i++ {
		f, was := s[len(s)-i], before[len(before)-i]
		switch {
		case f.Function != was.Function || f.File != was.File:
			return false
		case f.Variables != was.Variables:
			return f.Loop != "" && (!polls(f) || f.LoopBody == inspect.Waits && strings.HasPrefix(f.Loop, "while "))
		}
	}
	return false
}

// polling reports whether a thread sleeps in a library, or right in a loop that polls.
func (s stack) polling() bool { return len(s) > 0 && (!s[0].User || polls(s[0])) }

// pauses reports whether a thread's timed wait is meant to run out, and is not
// one of a poll without end.
func (s spot) pauses() bool {
	frames, paused := s.sleeper()
	if !paused {
		return s.stack().awaitsTasks()
	}
	return !frames.polling() || s.triesFewTimes()
}

// triesFewTimes is true of a thread that pauses in a retry loop that soon gives up.
func (s spot) triesFewTimes() bool {
	frames, paused := s.sleeper()
	return paused && len(frames) > 0 && fewTries().MatchString(frames[0].Loop)
}

// sleepsOnce is true of a sleep in the user's code and in none of its loops, so of no heartbeat.
func (s spot) sleepsOnce() bool {
	frames := s.stack()
	return s.thread.Wait.On == inspect.Sleep && len(frames) > 0 && frames[0].User &&
		!slices.ContainsFunc(frames, func(f inspect.Frame) bool { return f.Loop != "" })
}

// backsOff is true of a library's sleep that is long for a poll, as after a rate limit.
func (s spot) backsOff() bool {
	return s.thread.Wait.On == inspect.Sleep && s.thread.Wait.Left >= patience-time.Second && len(s.stack().library()) > 0
}

// awaitsHelpers reports whether another thread or child may end this one's wait.
func (s spot) awaitsHelpers() bool {
	frames, paused := s.sleeper()
	return s.stack().in(handoverFiles...) || paused && len(frames) > 0 && frames[0].User && polls(frames[0])
}

// complains reports whether a thread that has written this line only says, with
// a new time or count, that it is getting nowhere.
func complains(line string, s spot) bool {
	_, paused := s.sleeper()
	return (paused && !s.pauses() || s.thread.State == inspect.Running) && complaint().MatchString(line)
}
