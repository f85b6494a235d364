package diagnose

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"ranktop/procs/inspect"
)

// All that the rules know of particular frameworks and of Python is in this file.

var (
	// A thread in these files waits for other ranks, whether it sleeps or spins.
	collectiveFiles = []string{
		"torch/distributed/distributed_c10d.py", "torch/distributed/rendezvous.py",
		"xgboost/collective.py", "xgboost/rabit.py", "horovod/torch/mpi_ops.py",
		"jax/_src/distributed.py", "jax/experimental/multihost_utils.py",
	}
	// These both compute and communicate, so a thread in them waits for other
	// ranks only while its process rests.
	trainingFiles = []string{
		"torch/autograd/", "torch/nn/parallel/", "torch/distributed/", "xgboost/", "lightgbm/", "deepspeed/", "horovod/",
	}
	// Ranks may poll each other while they join, so traffic there is no progress.
	joiningFunctions = []string{"init_process_group", "new_group"}

	trainingLibraries = []string{"/torch/", "/xgboost/", "/lightgbm/", "/deepspeed/", "/horovod/", "/jax/", "/mpi4py/"}
	decorators        = []string{"wrapper", "inner", "inner_f", "decorate_context", "wrapped"}

	// A thread in these files waits for its children.
	childFiles = []string{"/subprocess.py", "/multiprocessing/", "torch/utils/data/dataloader.py", "/concurrent/futures/", "/joblib/"}
	// And in these, perhaps for another thread.
	threadFiles = []string{"/concurrent/futures/", "/multiprocessing/pool.py", "/joblib/"}
)

// Calls into C have no frame, and show only in the source line.
var (
	collectiveCall = pattern(`(?i)\b(all_?reduce|all_?gather|all_?to_?all|reduce_?scatter|barrier|broadcast|bcast|wait|is_completed)\w*\(`)
	mpiCall        = pattern(`(?i)\.(s?send|recv|sendrecv|gatherv?|scatterv?|reduce|m?probe|fence|split|finalize)\(`)
	triesLoop      = pattern(`(?i)attempt|retr(y|ies)|\btries|count\(|cycle\(|repeat\(`)
	complaint      = pattern(`(?i)retr(y|ies)|attempt|again in|waiting|refused|unavailable|timed out|errno|not (yet|ready|found)`)
	fewTries       = pattern(`^for .* range\((\d, *)?\d\):`)
	countingWhile  = pattern(`^while (.*\bnext\(|[\w.]+ *<=? *[\w.()]+:)`)
	waitCounter    = pattern(`(?i)wait|elapsed|timeout|ready|world`)
	timedWhile     = pattern(`^while .*(time|monotonic|perf_counter)\(\)`)
)

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// collective returns the name of the collective that a thread is in, if any.
func (s spot) collective() string {
	frames := s.stack()
	for _, f := range slices.Backward(frames.library()) {
		isMPI := s.process.MPI && strings.HasPrefix(strings.TrimPrefix(f.Function, "P"), "MPI_")
		if isMPI || containsAny(f.File, collectiveFiles) && !slices.Contains(decorators, f.Function) {
			return f.Function
		}
	}
	if len(frames) == 0 || !frames[0].User || !s.process.Python {
		return ""
	}
	line := frames[0].Source
	switch on := s.thread.Wait.On; {
	case on == inspect.Sleep && strings.Contains(frames[0].Loop, ".is_completed("):
		return "is_completed"
	case s.thread.State == inspect.Running && !s.spins(), on == inspect.Pipe, on == inspect.Child, on == inspect.Sleep && !s.process.MPI:
		return ""
	}
	if match := collectiveCall().FindStringSubmatch(line); match != nil {
		return match[1]
	}
	if match := mpiCall().FindStringSubmatch(line); match != nil && s.process.MPI && s.thread.State == inspect.Running {
		return match[1]
	}
	return ""
}

// spins reports whether the process would wait for others by spinning.
func (s spot) spins() bool { return s.process.MPI || s.process.CUDA }

// training reports whether a thread is blocked in a framework's own native code.
func (s spot) training() bool {
	frames, on := s.stack(), s.thread.Wait.On
	return len(frames) > 0 && frames[:1].in(trainingFiles...) && s.thread.State == inspect.Blocked &&
		(on == inspect.Lock || on == inspect.Network || on == inspect.Clients || on == "")
}

func (s stack) joining() bool {
	return slices.ContainsFunc(s.library(), func(f inspect.Frame) bool { return slices.Contains(joiningFunctions, f.Function) })
}

func (s stack) importing() bool { return s.in("<frozen importlib") }

// joinsThread reports whether a thread waits for another of its process to finish something.
func (s stack) joinsThread() bool {
	return s.in(threadFiles...) || slices.ContainsFunc(s.library(), func(f inspect.Frame) bool {
		return containsAny(f.File, []string{"/threading.py", "/queue.py"}) && (f.Function == "join" || f.Function == "_shutdown")
	})
}

// locking reports whether a thread waits for a mutex or a queue. Unlike an
// event, these are hardly ever left to a signal handler or native code.
func (s stack) locking() bool {
	if len(s) > 0 && s[0].User {
		return strings.HasPrefix(s[0].Source, "with ") || strings.Contains(s[0].Source, ".acquire(")
	}
	return s.in("/queue.py")
}

// housekeeping is true of a library's thread that releases nobody.
func (s stack) housekeeping() bool { return s.in("tqdm/_monitor.py") }

// ended reports whether the main thread has left the script.
func (s stack) ended() bool {
	return !slices.ContainsFunc(s, func(f inspect.Frame) bool { return f.Function == "<module>" })
}

// iterating reports whether a thread that keeps dozing off is working through
// something, as with a device. Otherwise it polls.
func (s stack) iterating() bool {
	if len(s) == 0 || !s[0].User {
		return false
	}
	for i, f := range s {
		switch {
		case f.User && f.Source == "": // unreadable, so it has the benefit of the doubt
			return true
		case strings.Contains(f.Source, " for ") && strings.Contains(f.Source, " in "):
			return true
		case countsOn(f.Loop):
			return true
		case strings.HasPrefix(f.Loop, "while "):
			onlyTime := !f.LoopBreaks && !strings.Contains(f.Loop, " and ")
			return (i > 0 || onlyTime) && timedWhile().MatchString(f.Loop)
		case f.Loop != "":
			return !retries(f)
		}
	}
	return false
}

// polling reports whether a thread sleeps in a library, or right in a loop that
// waits for a condition.
func (s stack) polling() bool {
	return len(s) > 0 && (!s[0].User || strings.HasPrefix(s[0].Loop, "while ") && !countsOn(s[0].Loop) || retries(s[0]))
}

// pauses reports whether a thread's timed wait is meant to run out: it sleeps, or
// waits on an event, and does not poll without end.
func (s spot) pauses() bool {
	frames := s.stack()
	if s.thread.Wait.On == inspect.Lock {
		called := frames.library()
		if !frames.hasUser() || len(called) == 0 || !called[len(called)-1:].in("/threading.py") {
			return false
		}
		frames = frames[len(called):]
	}
	return !frames.polling() || fewTries().MatchString(frames[0].Loop)
}

// complains reports whether a thread that has written this line only says, with
// a new time or count, that it is getting nowhere.
func complains(line string, s spot) bool {
	inLoop := s.thread.Wait.On == inspect.Sleep && !s.pauses() || s.thread.State == inspect.Running
	return inLoop && complaint().MatchString(line)
}

// sleepCommand is true of the process in which a shell script sleeps.
func (s spot) sleepCommand() bool { return s.process.Command == "sleep" }

// betweenCommands is true of a script's loop that is seen starting or ending a sleep.
func (s spot) betweenCommands() bool {
	return !s.process.Python && (s.thread.State == inspect.Running || s.thread.Wait.On == inspect.Child || s.sleepCommand())
}

// countsOn reports whether a while loop steps through items or numbers, as a for loop does.
func countsOn(loop string) bool {
	return countingWhile().MatchString(loop) && !waitCounter().MatchString(loop) && !triesLoop().MatchString(loop)
}

// retries reports whether a frame's for loop counts tries, not pieces of work.
func retries(f inspect.Frame) bool {
	return triesLoop().MatchString(f.Loop) || f.LoopBreaks && strings.Contains(f.Loop, " range(") && strings.Contains(f.Source, "sleep(")
}
