package diagnose

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"ranktop/procs/inspect"
)

// What the rules know of particular frameworks and of Python's library.

var (
	// A thread in these files waits for other ranks, whether it sleeps or spins.
	collectiveFiles = []string{
		"torch/distributed/distributed_c10d.py", "torch/distributed/rendezvous.py",
		"xgboost/collective.py", "xgboost/rabit.py", "horovod/torch/mpi_ops.py",
		"jax/_src/distributed.py", "jax/experimental/multihost_utils.py",
		"/tracker/group/",
	}
	// These both compute and communicate, so a thread in them waits for other
	// ranks only while its process rests.
	trainingFiles = []string{
		"torch/autograd/", "torch/nn/parallel/", "torch/distributed/", "xgboost/", "lightgbm/", "deepspeed/", "horovod/",
	}
	// Ranks may poll each other while they join, so traffic there is no progress.
	joiningFunctions = []string{"init_process_group", "new_group", "Join", "Group.Rejoin"}

	trainingLibraries = []string{"/torch/", "/xgboost/", "/lightgbm/", "/deepspeed/", "/horovod/", "/jax/", "/mpi4py/"}
	decorators        = []string{"wrapper", "inner", "inner_f", "decorate_context", "wrapped"}

	// A thread in these files waits for its children.
	childFiles = []string{"/subprocess.py", "/multiprocessing/", "torch/utils/data/dataloader.py", "/concurrent/futures/", "/joblib/"}
	// And in these, perhaps for another thread.
	threadFiles = []string{"/concurrent/futures/", "/multiprocessing/pool.py", "/joblib/", "asyncio/threads.py"}
	// These run in processes of their own, beside the children that do the work.
	helperFiles = []string{"/resource_tracker.py", forkServerFile}
	// In these it waits for what any thread or child may hand over.
	handoverFiles = []string{"/queue.py", "/threading.py", "/multiprocessing/queues.py"}
)

const forkServerFile = "/multiprocessing/forkserver.py"

// Calls into C have no frame, and show only in the source line.
var (
	collectiveCall = pattern(`(?i)\b(all_?reduce|all_?gather|all_?to_?all|reduce_?scatter|barrier|broadcast|bcast|wait|is_completed)\w*\(`)
	mpiCall        = pattern(`(?i)\.(s?send|recv|sendrecv|gatherv?|scatterv?|reduce|m?probe|fence|split|finalize)\(`)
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
	if len(frames) == 0 || !frames[0].User || frames.suspended() || !s.process.Python {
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
	inExecutor := s.suspended() && strings.Contains(s[0].Source, ".run_in_executor(")
	return inExecutor || s.in(threadFiles...) || slices.ContainsFunc(s.library(), func(f inspect.Frame) bool {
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

// sleepCommand is true of the process in which a shell script sleeps.
func (s spot) sleepCommand() bool { return s.process.Command == "sleep" }

// betweenCommands is true of a script's loop that is seen starting or ending a sleep.
func (s spot) betweenCommands() bool {
	return !s.process.Python && (s.thread.State == inspect.Running || s.thread.Wait.On == inspect.Child || s.sleepCommand())
}
