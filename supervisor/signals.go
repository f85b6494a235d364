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

// echoWindow is how soon a second SIGINT or SIGTERM is the same request. A
// wrapper such as timeout(1) passes on what its whole process group has had.
const echoWindow = 500 * time.Millisecond

// stopSignals is when the last one came that was no echo.
type stopSignals struct{ last time.Time }

// request returns the stop that a signal asks for, or nil.
func (s *stopSignals) request(now time.Time, sig os.Signal) policy.Event {
	if now.Sub(s.last) <= echoWindow {
		return nil
	}
	s.last = now
	return policy.StopAsked{Terminated: sig == syscall.SIGTERM}
}

// catchSignals turns signals into requests. It catches the harmless ones rather
// than ignoring them, which the workers would inherit.
func (d *driver) catchSignals() (release func()) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGHUP, syscall.SIGPIPE)
	if d.Plan.Remote() {
		signal.Notify(signals, syscall.SIGTSTP)
	}
	go func() {
		var stops stopSignals
		for sig := range signals {
			var event policy.Event
			switch sig {
			case syscall.SIGINT, syscall.SIGTERM:
				event = stops.request(time.Now(), sig)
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
