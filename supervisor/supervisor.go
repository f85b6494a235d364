// Package supervisor drives one run. One goroutine owns its state: agents,
// timers and clients send that goroutine events, the policy turns them into
// commands, and nothing that carries a command out may block it.
package supervisor

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"ranktop/procs/keeper"
	"ranktop/procs/mailbox"
	"ranktop/procs/wire"
	"ranktop/ssh"
	"ranktop/supervisor/control"
	"ranktop/supervisor/job"
	"ranktop/supervisor/journal"
	"ranktop/supervisor/launch"
	"ranktop/supervisor/logs"
	"ranktop/supervisor/policy"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
)

// Options say what to run, and where.
type Options struct {
	Plan *job.Plan
	// Folder is locked by the caller.
	Folder runs.Folder
	// Earlier is the last snapshot of a run that is started again, or nil.
	Earlier *snapshot.Run
	// Terminals gives the workers terminals rather than pipes.
	Terminals bool
	// CanAsk says that a person may answer ssh's questions.
	CanAsk bool
	Feed   *control.Feed
	// Output, if set, gets what has been stored. It may block until hurry closes.
	Output func(o wire.Output, hurry <-chan struct{})
	// Stdin, if set, goes to the first worker that waits for input.
	Stdin io.Reader
	// Listening, if set, is called once clients can connect.
	Listening func()
}

type driver struct {
	Options
	run    *policy.Run
	header snapshot.Header // the fields that the policy does not know
	secret []byte
	// inbox holds policy events, and functions to run on the driver's goroutine.
	inbox *mailbox.Mailbox[any]

	journal *journal.Writer
	store   logs.Store
	logs    *logs.Writer
	hurry   chan struct{}
	// delivering waits for the output of every link, those that were given up too.
	delivering sync.WaitGroup
	// complain says once that something could not be stored.
	complain sync.Once

	hosts     map[int]*hostLink // by machine, and hookHost
	dialer    *ssh.Dialer
	mourner   *keeper.Mourner
	prompts   prompts
	layout    *launch.Layout
	census    *launch.Census
	arranging arrangement
	watch     watch

	stdinSpent atomic.Bool
	stopAsked  bool
	dropped    int64 // by hosts
	finished   bool
	published  time.Time
}

// Run supervises a run until it has ended and nothing of it is left, and returns its last snapshot.
func Run(o Options) (*snapshot.Run, error) {
	now := time.Now()
	d := &driver{
		Options: o, inbox: mailbox.New[any](), secret: []byte(rand.Text()), hosts: map[int]*hostLink{},
		store: logs.Store{Folder: o.Folder, Roles: o.Plan.Roster()}, hurry: make(chan struct{}),
		header: Header(o.Plan, o.Folder.Name()),
	}
	d.header.Folder, d.header.PID, d.header.Started = string(o.Folder), os.Getpid(), now
	o.Plan.FirstName = cmp.Or(o.Plan.FirstName, o.Folder.Name())
	d.logs = logs.NewWriter(d.store)
	d.run = policy.New(o.Plan, d.store.Path, o.Earlier)

	var err error
	if d.journal, err = journal.Append(o.Folder.Path(runs.JournalFile), o.Earlier, now); err != nil {
		return nil, fmt.Errorf("cannot store the run: %w", err)
	}
	defer d.journal.Close()
	server, err := control.Serve(o.Folder, o.Feed, d.serve)
	if err != nil {
		return nil, fmt.Errorf("cannot open the run's control socket: %w; set RANKTOP_HOME to a folder on a local disk", err)
	}
	defer server.Close()
	if o.Plan.Remote() {
		if err := d.prepareLogins(); err != nil {
			return nil, err
		}
	}

	for _, note := range o.Plan.Notes {
		d.inbox.Put(policy.Noted{Level: snapshot.Info, Text: note})
	}
	if o.Plan.Chaos.On() {
		d.inbox.Put(policy.Noted{Level: snapshot.Info, Text: "--chaos " + o.Plan.Chaos.String()})
	}
	d.step(now, policy.Tick{})
	runtime.Gosched() // the agents start first, and what follows runs beside them
	defer d.catchSignals()()
	d.stored(o.Plan.Store(o.Folder))
	d.publish(now)
	if o.Listening != nil {
		o.Listening()
	}
	d.loop()
	unconfirmed := d.tearDown()
	last := d.snapshot(time.Now())
	for _, machine := range unconfirmed {
		last.Hosts[machine].Unconfirmed, last.Hosts[machine].Detail = true, "it fell silent before its last output had come"
	}
	last.Kept = d.kept()
	d.record(time.Now(), last)
	return last, nil
}

// Header returns what a run's header says of its plan.
func Header(plan *job.Plan, name string) snapshot.Header {
	header := snapshot.Header{Name: name, Workdir: plan.Folder}
	header.Machine, _ = os.Hostname()
	if plan.Remote() {
		header.Forwarded = plan.Environment.Names()
	}
	return header
}

// Preview returns the snapshot that a run would start with.
func Preview(plan *job.Plan) *snapshot.Run {
	return withHeader(policy.New(plan, nil, nil).Snapshot(time.Time{}), Header(plan, plan.Name))
}

func withHeader(s *snapshot.Run, h snapshot.Header) *snapshot.Run {
	s.Name, s.PID, s.Machine, s.Folder, s.Workdir = h.Name, h.PID, h.Machine, h.Folder, h.Workdir
	s.Started, s.Forwarded = h.Started, h.Forwarded
	return s
}

const (
	pulse = time.Second
	// suspension is a gap between pulses that no load explains.
	suspension = 3 * pulse
)

func (d *driver) loop() {
	pulses := time.NewTicker(pulse)
	defer pulses.Stop()
	timer := time.NewTimer(pulse)
	defer timer.Stop()
	for last, stale := time.Now(), false; !d.finished; {
		pulsed := false
		select {
		case <-d.inbox.Ready():
		case <-timer.C:
		case <-pulses.C:
			pulsed = true
		}
		now := time.Now()
		if gap := now.Sub(last); gap > suspension {
			d.step(now, policy.Paused{For: gap})
		}
		last = now
		for _, item := range d.inbox.Take() {
			if task, isTask := item.(func()); isTask {
				task()
			} else {
				d.step(time.Now(), item)
			}
			stale = true
		}
		if wake := d.run.Wake(); !wake.IsZero() && !now.Before(wake) {
			d.step(time.Now(), policy.Tick{})
			stale = true
		}
		if stale = stale || pulsed; pulsed && now.Sub(d.watch.diagnosed) > 3*pulse/2 { // the lead is slow or silent
			d.diagnose(now)
		}
		next := now.Add(time.Hour)
		if due := d.published.Add(d.publishInterval()); stale && now.Before(due) {
			next = due
		} else if stale && !d.finished {
			d.publish(now)
			stale = false
		}
		if wake := d.run.Wake(); !wake.IsZero() && wake.Before(next) {
			next = wake
		}
		// A tick looks at every worker, so those of a large run are gathered.
		timer.Reset(max(time.Until(next), time.Duration(d.store.Roles.Total())*5*time.Microsecond))
	}
}

// publishInterval keeps the snapshots of a large run to a small share of the driver's time.
func (d *driver) publishInterval() time.Duration {
	return 50*time.Millisecond + time.Duration(d.store.Roles.Total())*100*time.Microsecond
}

func (d *driver) step(now time.Time, event policy.Event) {
	switch e := event.(type) {
	case policy.Noted:
		event = policy.Noted{Level: e.Level, Text: d.Plan.Secrets.Hide(e.Text)}
	case policy.Diagnosed:
		d.offerStdin(e.Verdict)
	}
	for _, command := range d.run.Step(now, event) {
		switch c := command.(type) {
		case policy.Connect:
			d.connect(c.Host, c.Patient)
		case policy.Disconnect:
			if h := d.hosts[c.Host]; h != nil {
				delete(d.hosts, c.Host)
				h.abandon()
			}
		case policy.Arrange:
			d.arrange(c)
		case policy.Start:
			d.start(c)
		case policy.Renew:
			d.renew(c)
		case policy.Tell:
			if h := d.hosts[c.Host]; h != nil {
				h.link.Send(c.Message)
			}
		case policy.RunHooks:
			d.runHooks(c)
		case policy.InterruptHooks:
			if h := d.hosts[hookHost]; h != nil {
				h.link.Send(wire.Stop{All: true, Kill: c.Kill})
			}
		case policy.SaveStacks:
			d.inbox.Put(d.saveStacks) // after the commands that stop the workers
		case policy.Finish:
			d.finished = true
		}
	}
}

func (d *driver) snapshot(now time.Time) *snapshot.Run {
	s := withHeader(d.run.Snapshot(now), d.header)
	s.Prompt, s.DroppedBytes = d.prompts.open, d.logs.Dropped()+d.dropped
	if s.State.Over() {
		s.Ended = now
	}
	return s
}

func (d *driver) publish(now time.Time) {
	if !d.finished { // the ending is told only when nothing is left
		d.record(now, d.snapshot(now))
	}
}

func (d *driver) record(now time.Time, s *snapshot.Run) {
	d.published = now
	d.stored(d.journal.Record(now, s))
	d.Feed.Publish(s)
}

// stored tells the user of the first thing that could not be stored. A full disk ends no training.
func (d *driver) stored(err error) {
	if err != nil {
		d.complain.Do(func() {
			d.inbox.Put(policy.Noted{Level: snapshot.Warning, Text: fmt.Sprintf("%v; the run goes on, but what cannot be stored is dropped", err)})
		})
	}
}

// output stores a worker's output and passes it on. It is called on the links' goroutines.
func (d *driver) output(o wire.Output) {
	d.stored(d.logs.Write(o.Source, o.At, o.Data))
	if d.Output != nil {
		d.Output(o, d.hurry)
	}
}
