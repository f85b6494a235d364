// Package agent starts and watches the workers of one host, as its supervisor
// tells it over a link. It decides one thing alone: when the supervisor or the
// keeper is gone, the workers end.
package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"ranktop/procs/family"
	"ranktop/procs/inspect/gpu"
	"ranktop/procs/keeper"
	"ranktop/procs/ledger"
	"ranktop/procs/mailbox"
	"ranktop/procs/ports"
	"ranktop/procs/rendezvous"
	"ranktop/procs/wire"
)

type agent struct {
	keeper.Args
	link   *wire.Link
	kin    *family.Family
	ledger *os.File
	// tasks run one at a time and in order, so a Stop never overtakes a Start.
	tasks *mailbox.Mailbox[func()]

	// Only tasks use these.
	hello      wire.Hello
	inService  bool
	suspended  bool
	abandoned  bool
	signalled  bool // Slurm has sent SIGTERM to every process of the step
	stops      int
	ports      ports.Pool
	leaveLead  context.CancelFunc
	lead       atomic.Pointer[rendezvous.Lead]
	startWatch sync.Once
	preloader  preloader

	members     members
	joined      atomic.Bool // some worker has, so none can be training alone
	roster      roster
	sweeper     sweeper
	reporter    reporter
	gpus        atomic.Pointer[[]gpu.Device]
	nccl        atomic.Pointer[string] // the address at which it answers
	collectives atomic.Pointer[map[int]int64]
	oom         oomWitness
	// catching is done once signals are caught, which a first child must wait for.
	catching sync.WaitGroup
	launched chan struct{} // wakes the watcher
	starting atomic.Bool   // a sweep would hold up the forks
}

// idleLease is the lease before the run has begun and after it has ended.
const idleLease = 2 * time.Minute

// Main runs an agent that a keeper has started. It returns only an error.
func Main(words []string) error {
	args, err := keeper.ParseArgs(words)
	if err != nil {
		return err
	}
	// A thread that forks keeps its share of the scheduler until the child has exec'd.
	runtime.GOMAXPROCS(min(runtime.NumCPU(), 4) + forkers)
	in, out, err := takeLink()
	if err != nil {
		return err
	}
	syscall.CloseOnExec(keeper.LifelineFD)
	syscall.CloseOnExec(keeper.LedgerFD)
	a := &agent{
		Args: args, tasks: mailbox.New[func()](), ledger: os.NewFile(keeper.LedgerFD, "ledger"),
		launched: make(chan struct{}, 1), leaveLead: func() {},
	}
	a.roster.workers, a.roster.hooks = map[int]*worker{}, map[int]bool{}
	a.sweeper.wake = make(chan struct{}, 1)
	a.kin = family.Adopt(a.wakeSweeper)
	a.link = wire.NewLink(wire.Handler{
		Message: func(m wire.Message, reply func(wire.Message)) { a.tasks.Put(func() { a.handle(m, reply) }) },
		Broken:  func(err error) { a.tasks.Put(func() { a.linkBroke(err) }) },
		Silence: func(silence time.Duration) { a.tasks.Put(func() { a.checkLease(silence) }) },
	})
	a.link.Attach(in, out)
	go a.sweep()
	go a.watchKeeper()
	a.catching.Go(a.catchSignals)
	for range a.tasks.Ready() {
		for _, task := range a.tasks.Take() {
			task()
		}
	}
	return nil
}

// takeLink moves the link off standard input and output, where a broken pipe
// would kill the process and a read could not be interrupted.
func takeLink() (in, out *os.File, err error) {
	if in, err = pollable(0); err == nil {
		out, err = pollable(1)
	}
	return in, out, err
}

func (a *agent) handle(m wire.Message, reply func(wire.Message)) {
	_, isHello := m.(wire.Hello)
	a.inService = a.inService || !isHello
	switch m := m.(type) {
	case wire.Done:
		a.startWatch.Do(func() { go a.watch() })
		reply(m)
	case wire.Hello:
		reply(orFailure(a.greet(m)))
	case wire.Prepare:
		reply(orFailure(a.prepare(m)))
	case wire.Reserve:
		taken, err := a.ports.Take(1)
		reply(orFailure(wire.Prepared{Ports: taken}, err))
	case wire.Meet:
		a.meet(m, reply)
	case wire.OpenTracker:
		a.openTracker(m)
		reply(wire.Done{})
	case wire.Forget:
		a.forget(m)
		reply(wire.Done{})
	case wire.Start:
		a.start(m)
	case wire.Stop:
		a.stop(m)
	case wire.Signal:
		a.signal(m)
	case wire.Input:
		a.input(m)
	case wire.Feed:
		a.feed(m, reply)
	case wire.Hook:
		a.runHook(m, reply)
	case wire.Describe:
		reply(orFailure(a.describe(m.ID)))
	case wire.Debug:
		go func() { reply(a.debug()) }()
	case wire.Ship:
		a.ship(m, reply)
	case wire.Checkup:
		a.checkUp(m, reply)
	case wire.Suspend:
		a.suspended = m.Suspended
		reply(wire.Done{})
	case wire.Finish:
		a.preloader.close()
		a.closeRendezvous()
		a.flushProgress()
		go func() {
			dropped := a.link.Flush()
			a.tasks.Put(func() {
				a.hello.Resumable, a.hello.Lease = false, idleLease
				reply(wire.Finished{DroppedBytes: dropped})
			})
		}()
	default:
		reply(wire.Failure{Text: fmt.Sprintf("the agent does not know the request %T", m)})
	}
}

func orFailure(m wire.Message, err error) wire.Message {
	var failure wire.Failure
	switch {
	case err == nil:
		return m
	case errors.As(err, &failure):
		return failure
	}
	return wire.Failure{Text: err.Error()}
}

func (a *agent) linkBroke(err error) {
	// Until it has been asked for more than Hello, its supervisor may not know of it, and nothing is lost.
	if !a.hello.Resumable || !a.inService || errors.Is(err, wire.ErrFarewell) {
		a.abandon(a.Grace)
	}
}

func (a *agent) checkLease(silence time.Duration) {
	lease := a.hello.Lease
	if !a.inService {
		lease = idleLease
	}
	if lease > 0 && silence >= lease && !a.suspended {
		a.resign(wire.Resigned{Reason: "it had heard nothing from the supervisor for " + lease.String()}, a.hello.Fence)
	}
}

func (a *agent) watchKeeper() {
	if lifeline, err := pollable(keeper.LifelineFD); err == nil {
		_, _ = lifeline.Read(make([]byte, 1))
		a.tasks.Put(func() { a.resign(wire.Resigned{Reason: "its keeper was killed"}, a.Grace) })
	}
}

// catchSignals catches rather than ignores, which workers would inherit.
func (a *agent) catchSignals() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGPIPE)
	go func() {
		for sig := range signals {
			if sig == syscall.SIGTERM {
				a.tasks.Put(func() { a.resign(wire.Resigned{Reason: "its agent got SIGTERM", Terminated: true}, a.Grace) })
			}
		}
	}()
}

// resign is abandon while the supervisor may still be listening.
func (a *agent) resign(why wire.Resigned, grace time.Duration) {
	if !a.abandoned {
		a.signalled = why.Terminated && os.Getenv("SLURM_STEP_ID") != ""
		a.link.Send(why)
		a.abandon(grace)
	}
}

// lastWordsPatience is how long an ending agent waits for its last output to be taken.
const lastWordsPatience = 2 * time.Second

// abandon ends all workers, and then the agent.
func (a *agent) abandon(grace time.Duration) {
	if a.abandoned {
		return
	}
	a.abandoned = true
	exit := func() {
		if a.link.InTouch() {
			time.AfterFunc(lastWordsPatience, a.link.Close)
			a.link.Flush()
		}
		ledger.Remove(a.ID)
		os.Exit(0)
	}
	if a.kin.Orphans(func([]int) {}) == 0 {
		exit()
	}
	a.roster.mu.Lock()
	a.roster.onClear = exit
	a.roster.mu.Unlock()
	a.stop(wire.Stop{All: true, Hooks: true})
	time.AfterFunc(grace, func() { a.tasks.Put(func() { a.stop(wire.Stop{All: true, Kill: true}) }) })
}
