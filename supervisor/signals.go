package supervisor

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ranktop/procs/wire"
	"ranktop/supervisor/policy"
)

// echoWindow is how soon a second SIGTERM is the same request, as when
// timeout(1) signals both its child and its process group.
const echoWindow = 200 * time.Millisecond

// catchSignals turns signals into requests. It catches the harmless ones rather
// than ignoring them, which the workers would inherit.
func (d *driver) catchSignals() (release func()) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGHUP, syscall.SIGPIPE)
	if d.Plan.Remote() {
		signal.Notify(signals, syscall.SIGTSTP)
	}
	go func() {
		var terminated time.Time
		for sig := range signals {
			var event policy.Event
			switch sig {
			case syscall.SIGINT:
				event = policy.StopAsked{}
			case syscall.SIGTERM:
				if time.Since(terminated) > echoWindow {
					event, terminated = policy.StopAsked{Terminated: true}, time.Now()
				}
			case syscall.SIGUSR1, syscall.SIGUSR2:
				event = policy.SignalAsked{Worker: policy.AllWorkers, Signal: unix.SignalName(sig.(syscall.Signal))}
			case syscall.SIGTSTP:
				d.inbox.Put(d.suspend)
			}
			if event != nil {
				d.inbox.Put(func() { _ = d.request(event) }) // a signal has nobody to refuse
			}
		}
	}()
	return func() { signal.Reset(syscall.SIGINT, syscall.SIGTERM, syscall.SIGTSTP) }
}

// suspend is Ctrl-Z for a supervisor in the foreground. Hosts must not take it for a lost link.
func (d *driver) suspend() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var telling sync.WaitGroup
	for _, h := range d.hosts {
		telling.Go(func() { _, _ = wire.Ask[wire.Done](ctx, h.link, wire.Suspend{Suspended: true}) })
	}
	telling.Wait()
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	<-continued
	for _, h := range d.hosts {
		h.link.Send(wire.Suspend{})
	}
}
