package agent

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"ranktop/procs/inspect"
	"ranktop/procs/ledger"
	"ranktop/procs/machine"
	"ranktop/procs/wire"
)

const (
	roundInterval = time.Second
	// jitter keeps the samples from meeting a job whose steps take whole seconds always at one point.
	jitter     = roundInterval / 4
	firstRound = 250 * time.Millisecond
	// glanceInterval is for what cannot wait a round: a port that opens, a library that loads.
	glanceInterval = 50 * time.Millisecond
)

// watcher reads the host for the supervisor. It belongs to one goroutine.
type watcher struct {
	*agent
	sampler *inspect.Sampler
	notes   map[*worker]*notes
}

// notes is what the watcher keeps of a worker between rounds.
type notes struct {
	cpu            time.Duration
	at             time.Time
	sent           wire.Reading
	idle           bool
	traceback      time.Time // when the one that was reported was written
	listening      bool
	knowsLibraries bool
	libraries      inspect.LibraryWatch
}

func (a *agent) watch() {
	w := watcher{agent: a, sampler: inspect.NewSampler(), notes: map[*worker]*notes{}}
	timer := time.NewTimer(roundInterval)
	var round time.Time
	for {
		select {
		case <-a.launched:
			if soon := time.Now().Add(firstRound); round.IsZero() || soon.Before(round) {
				round = soon
			}
			timer.Reset(glanceInterval)
			continue
		case <-timer.C:
		}
		now, workers := time.Now(), w.present()
		if !now.Before(round) {
			w.round(now, workers)
			// A large or loaded host is read less often, to leave it to the workers.
			round = now.Add(max(roundInterval-jitter/2+rand.N(jitter), 10*time.Since(now)))
		}
		if w.glance(workers) {
			timer.Reset(min(max(glanceInterval, 5*time.Since(now)), time.Until(round)))
		} else {
			timer.Reset(time.Until(round))
		}
	}
}

func (w *watcher) present() []*worker {
	workers := w.roster.present()
	kept := make(map[*worker]*notes, len(workers))
	for _, one := range workers {
		if kept[one] = w.notes[one]; kept[one] == nil {
			kept[one] = &notes{at: one.started}
		}
	}
	w.notes = kept
	return workers
}

func (w *watcher) trees(workers []*worker) map[int][]int {
	trees := make(map[int][]int, len(workers))
	for _, one := range workers {
		trees[one.ID] = w.roster.roots(one)
	}
	return trees
}

// glance reports whether another is wanted soon.
func (w *watcher) glance(workers []*worker) (again bool) {
	var usage map[int]inspect.Usage
	for _, one := range workers {
		n := w.notes[one]
		if one.AwaitPort != 0 && !n.listening {
			if usage == nil {
				usage = w.sampler.Usage(w.trees(workers))
			}
			if n.listening = slices.Contains(usage[one.ID].Ports, one.AwaitPort); n.listening {
				w.link.Send(wire.Listening{Ref: one.Ref})
			}
			again = again || !n.listening
		}
		if one.watchLibraries && !n.idle && !n.knowsLibraries && !w.joined.Load() {
			found := n.libraries.Look(one.pid)
			w.roster.mu.Lock()
			if found != (inspect.Libraries{}) {
				one.libraries = found
			}
			w.roster.mu.Unlock()
			n.knowsLibraries = found.XGBoost
			again = again || time.Since(one.started) < time.Minute
		}
	}
	return again
}

func (w *watcher) round(now time.Time, workers []*worker) {
	w.sweepOnce() // for the daemons that running workers have spawned
	w.oom.note(now)
	usage := w.sampler.Usage(w.trees(workers))
	w.remember(workers, usage)
	if !w.link.InTouch() {
		return
	}
	readings := wire.Readings{Load: machine.Load(), MemoryUsed: machine.MemoryUsed()}
	if devices := w.gpus.Load(); devices != nil {
		readings.GPUs = *devices
	}
	if serving := w.tracker(); serving != nil {
		readings.Waits = serving.Waits()
	}
	if counts := w.collectives.Load(); counts != nil {
		readings.Collectives = *counts
	}
	readings.Observed = w.observe(now, workers)
	for _, one := range workers {
		n, used := w.notes[one], usage[one.ID]
		reading := wire.Reading{Ref: one.Ref, Memory: used.Memory, Ports: used.Ports, Writing: used.Writing}
		reading.GPUMemory = heldBy(used.Processes, readings.GPUs)
		if elapsed := now.Sub(n.at); elapsed > 0 {
			reading.CPU = math.Round(1000*max(0, float64(used.CPU-n.cpu))/float64(elapsed)) / 10
		}
		n.idle = used.CPU == n.cpu
		n.cpu, n.at = used.CPU, now
		if !reflect.DeepEqual(reading, n.sent) {
			n.sent, readings.Workers = reading, append(readings.Workers, reading)
		}
	}
	w.link.Send(readings)
}

func (w *watcher) observe(now time.Time, workers []*worker) (changed []wire.Observed) {
	observations := w.sampler.Observe(w.trees(workers))
	for _, one := range workers {
		observed, n := wire.Observed{Ref: one.Ref}, w.notes[one]
		if o, found := observations[one.ID]; found && (!o.Unchanged || one.observation.Load() == nil) {
			observed.Observation = &o
			one.observation.Store(&o)
		}
		if words, written := one.output.traceback(now); !written.Equal(n.traceback) {
			observed.Traceback, n.traceback = &words, written
		}
		if observed.Observation != nil || observed.Traceback != nil {
			changed = append(changed, observed)
		}
	}
	return changed
}

// debugTimeout stays below the time that a client waits.
const debugTimeout = 25 * time.Second

func (a *agent) debug() (debugged wire.Debugged) {
	ctx, cancel := context.WithTimeout(context.Background(), debugTimeout)
	defer cancel()
	for _, w := range a.roster.present() {
		if latest := w.observation.Load(); latest != nil {
			native, err := inspect.WithNativeFrames(ctx, *latest)
			if err != nil {
				debugged.Problem = err.Error()
			}
			debugged.Observed = append(debugged.Observed, wire.Observed{Ref: w.Ref, Observation: &native})
		}
	}
	return debugged
}

// remember notes whose each process is, for the sweeper and for whoever cleans up after a kill.
func (w *watcher) remember(workers []*worker, usage map[int]inspect.Usage) {
	seen := map[inspect.Process]*worker{}
	for _, one := range workers {
		for _, process := range usage[one.ID].Processes {
			seen[process] = one
		}
	}
	w.sweeper.mu.Lock()
	defer w.sweeper.mu.Unlock()
	for pid, known := range w.sweeper.orphans {
		if known.owner == nil {
			for _, process := range inspect.Tree(pid) {
				seen[process] = nil
			}
		}
	}
	if !maps.Equal(seen, w.sweeper.seen) {
		ledger.Write(w.ledger, slices.Collect(maps.Keys(seen)))
	}
	w.sweeper.seen = seen
}
