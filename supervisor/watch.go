package supervisor

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"ranktop/procs/inspect"
	"ranktop/procs/wire"
	"ranktop/supervisor/control"
	"ranktop/supervisor/diagnose"
	"ranktop/supervisor/lastwords"
	"ranktop/supervisor/launch"
	"ranktop/supervisor/policy"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/tracker"
)

// watch gathers what hosts have observed of one attempt, for the diagnosis.
type watch struct {
	attempt   int
	doctor    *diagnose.Doctor
	ids       []int // by tracker rank
	seen      map[wire.Ref]*sighting
	diagnosed time.Time
	lead      int
	due       map[int]reporting // by machine
	// These are by ID.
	waits       map[int]tracker.Wait
	collectives map[int]int64
}

// reporting is when a host's readings last came, and when the next are expected.
type reporting struct{ last, next time.Time }

// overdue is true while a host's link may have been cut, but the host does not
// yet count as silent. Its workers would seem to stand still.
func (w *watch) overdue(now time.Time) bool {
	for _, host := range w.due {
		if late := now.Sub(host.next); late > pulse*3/4 && late < wire.SilentAfter+pulse {
			return true
		}
	}
	return false
}

type sighting struct {
	observed  wire.Observed
	exception *diagnose.Exception
	// legible is the last observation with frames, while it is recent. Python
	// has none as it exits, which is just when a crash's stacks are saved.
	legible   *inspect.Observation
	legibleAt time.Time // when it was last the newest
}

func (s *sighting) see(now time.Time, observed wire.Observed) {
	const recent = 5 * time.Second
	if s.legible == s.observed.Observation {
		s.legibleAt = now
	}
	s.observed = observed
	hasFrames := func(p inspect.Activity) bool { return len(p.Threads) > 0 && len(p.Threads[0].Frames) > 0 }
	if slices.ContainsFunc(observed.Observation.Processes, hasFrames) {
		s.legible = observed.Observation
	} else if now.Sub(s.legibleAt) > recent {
		s.legible = nil
	}
}

func (w *watch) begin(layout *launch.Layout) {
	*w = watch{
		attempt: layout.Attempt, doctor: diagnose.New(layout.Plan.Roster()), ids: layout.OpenTracker().IDs,
		seen: map[wire.Ref]*sighting{}, lead: layout.Posts[0].Machine, due: map[int]reporting{},
	}
}

func (w *watch) read(now time.Time, machine int, readings wire.Readings) {
	if w.doctor == nil {
		return
	}
	interval := pulse // longer on a large or loaded host
	if before, ok := w.due[machine]; ok {
		interval = min(max(pulse, now.Sub(before.last)), wire.SilentAfter)
	}
	w.due[machine] = reporting{now, now.Add(interval)}
	for _, observed := range readings.Observed {
		s := w.seen[observed.Ref]
		if s == nil {
			s = &sighting{}
			w.seen[observed.Ref] = s
			delete(w.seen, wire.Ref{ID: observed.ID, Attempt: observed.Attempt - 1})
		}
		if observed.Observation != nil {
			s.see(now, observed)
		}
		if words := observed.Traceback; words != nil {
			s.exception = nil
			if said := lastwords.Read("", words.Stderr, 0); said.Exception != "" {
				s.exception = &diagnose.Exception{Text: said.Exception, File: said.At.File, Line: said.At.Line, At: now.Add(-words.Ago)}
			}
		}
	}
	if machine != w.lead {
		return
	}
	w.waits, w.collectives = map[int]tracker.Wait{}, map[int]int64{}
	known := func(rank int) bool { return rank >= 0 && rank < len(w.ids) }
	for _, wait := range readings.Waits {
		if known(wait.Rank) {
			var missing []int
			for _, rank := range wait.Missing {
				if known(rank) {
					missing = append(missing, w.ids[rank])
				}
			}
			w.waits[w.ids[wait.Rank]] = tracker.Wait{What: wait.What, Missing: missing}
		}
	}
	for rank, count := range readings.Collectives {
		if known(rank) {
			w.collectives[w.ids[rank]] = count
		}
	}
}

// patients returns the started workers. With stale, those that have exited or
// whose host is silent keep their last observation.
func (w *watch) patients(s *snapshot.Run, stale bool) []diagnose.Worker {
	silent := map[string]bool{}
	for _, host := range s.Hosts {
		silent[host.Name] = host.State != snapshot.HostUp
	}
	var workers []diagnose.Worker
	for i := range s.Workers {
		row := &s.Workers[i]
		if row.PID == 0 {
			continue
		}
		worker := diagnose.Worker{
			ID: row.ID, Host: row.Host, LastLine: row.LastLine, Collectives: w.collectives[row.ID],
			WaitsFor: w.waits[row.ID].What, Missing: w.waits[row.ID].Missing,
		}
		if row.Step != nil {
			worker.Step = *row.Step + 1 // 0 is for none
		}
		if worker.Exited = !row.Ended.IsZero() && !stale; row.ExitCode != nil {
			worker.ExitCode = *row.ExitCode
		} else if row.Signal != nil {
			worker.ExitCode = -1
		}
		if seen := w.seen[wire.Ref{ID: row.ID, Attempt: row.Attempt}]; seen != nil && !worker.Exited && (stale || !silent[row.Host]) {
			worker.Observation, worker.Exception = seen.observed.Observation, seen.exception
			if stale {
				worker.Observation = cmp.Or(seen.legible, worker.Observation)
			}
		}
		workers = append(workers, worker)
	}
	return workers
}

// read takes in a host's readings. The lead's set the pace of the diagnosis, which so judges them fresh.
func (d *driver) read(machine int, readings wire.Readings) {
	now := time.Now()
	if d.watch.read(now, machine, readings); machine == d.watch.lead && now.Sub(d.watch.diagnosed) > pulse/2 {
		d.diagnose(now)
	}
}

func (d *driver) diagnose(now time.Time) {
	d.watch.diagnosed = now
	s := d.run.Snapshot(now)
	if d.watch.doctor == nil || s.Attempt != d.watch.attempt || d.watch.overdue(now) {
		return
	}
	diagnosed := policy.Diagnosed{Attempt: s.Attempt}
	if finding := d.watch.doctor.Examine(now, d.watch.patients(s, false)); finding != nil {
		diagnosed.Verdict, diagnosed.Notes = verdictOn(finding, s), map[int]string{}
		for _, culprit := range finding.Culprits {
			diagnosed.Notes[culprit.ID] = culprit.State
		}
	}
	d.step(now, diagnosed)
}

// verdictOn words a finding on the workers of a snapshot.
func verdictOn(finding *diagnose.Finding, s *snapshot.Run) *snapshot.Verdict {
	verdict := &snapshot.Verdict{Kind: finding.Kind, Summary: strings.Join(finding.Summary, " "), Evidence: finding.Evidence}
	for _, culprit := range finding.Culprits {
		w := s.Worker(culprit.ID)
		verdict.Culprits = append(verdict.Culprits, snapshot.Culprit{ID: w.ID, Role: w.Role, Rank: w.Rank, Host: w.Host, File: culprit.File, Line: culprit.Line})
	}
	return verdict
}

// saveStacks stores the last stacks that were read, so it delays no stop.
func (d *driver) saveStacks() {
	if len(d.watch.seen) == 0 {
		return
	}
	s := d.run.Snapshot(time.Now())
	if workers := d.watch.patients(s, true); slices.ContainsFunc(workers, worthShowing) && s.Attempt == d.watch.attempt {
		lines := diagnose.Stacks(s.Roles, workers)
		d.stored(os.WriteFile(d.Folder.Path(runs.StacksFile), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	}
}

// worthShowing is true if more is known of a worker than that it ran.
func worthShowing(w diagnose.Worker) bool {
	return w.Observation != nil && slices.ContainsFunc(w.Observation.Processes, func(p inspect.Activity) bool {
		return slices.ContainsFunc(p.Threads, func(t inspect.Thread) bool { return len(t.Frames) > 0 || t.State != inspect.Running })
	})
}

func (d *driver) stacks(native bool) inquiry {
	s := d.run.Snapshot(time.Now())
	workers := d.watch.patients(s, false)
	var hosts []*hostLink
	if native {
		hosts = slices.DeleteFunc(slices.Collect(maps.Values(d.hosts)), func(h *hostLink) bool { return !h.isGreeted() })
	}
	return func(ctx context.Context) (control.Reply, error) {
		var mu sync.Mutex
		var asking sync.WaitGroup
		var problems []string
		for _, h := range hosts {
			asking.Go(func() {
				debugged, err := wire.Ask[wire.Debugged](ctx, h.link, wire.Debug{})
				mu.Lock()
				defer mu.Unlock()
				if err != nil {
					debugged.Problem = err.Error()
				}
				if debugged.Problem != "" {
					problems = append(problems, "native frames: "+debugged.Problem)
				}
				for _, observed := range debugged.Observed {
					if i, found := slices.BinarySearchFunc(workers, observed.ID, func(w diagnose.Worker, id int) int { return w.ID - id }); found {
						workers[i].Observation = observed.Observation
					}
				}
			})
		}
		asking.Wait()
		slices.Sort(problems)
		return control.Reply{Stacks: append(diagnose.Stacks(s.Roles, workers), slices.Compact(problems)...)}, nil
	}
}
