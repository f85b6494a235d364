package supervisor

import (
	"context"
	"sync"
	"time"

	"ranktop/procs/wire"
)

// screenPatience is how long a blocked screen may hold up a run that was told to stop.
const screenPatience = 2 * time.Second

// tearDown collects the last output and ends all agents. It returns the machines that fell silent meanwhile.
func (d *driver) tearDown() (unconfirmed []int) {
	d.arranging.cancel()
	ctx, done := context.WithCancel(context.Background())
	var ending sync.WaitGroup
	var mu sync.Mutex
	hosts := d.hosts
	d.hosts = map[int]*hostLink{} // so that no task dials again
	for machine, h := range hosts {
		ending.Go(func() {
			dropped, confirmed := h.finish()
			mu.Lock()
			defer mu.Unlock()
			if d.dropped += dropped; !confirmed && machine != hookHost {
				unconfirmed = append(unconfirmed, machine)
			}
		})
	}
	go func() {
		ending.Wait()
		d.delivering.Wait()
		done()
	}()
	hurry := sync.OnceFunc(func() { time.AfterFunc(screenPatience, func() { close(d.hurry) }) })
	for ctx.Err() == nil {
		if d.stopAsked {
			hurry()
		}
		select {
		case <-ctx.Done():
		case <-d.inbox.Ready():
			d.runTasks()
		}
	}
	d.runTasks()
	if d.dialer != nil {
		d.dialer.Close()
		d.mourner.Close()
	}
	d.ensureCulpritLog()
	d.logs.Close()
	return unconfirmed
}

// runTasks serves clients and stores the last points, while the policy has nothing more to hear.
func (d *driver) runTasks() {
	for _, item := range d.inbox.Take() {
		if task, isTask := item.(func()); isTask {
			task()
		}
	}
}

// ensureCulpritLog makes the file that a verdict names, for a worker that never printed.
func (d *driver) ensureCulpritLog() {
	if s := d.run.Snapshot(time.Now()); s.Verdict != nil && s.Verdict.Log != "" {
		culprit := s.Worker(s.Verdict.Culprits[0].ID)
		_ = d.logs.Write(wire.Source{Worker: culprit.ID, Attempt: culprit.Attempt, Stream: wire.Stderr}, time.Time{}, nil)
	}
}
