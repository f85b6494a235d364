package policy

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"ranktop/procs/wire"
	"ranktop/supervisor/snapshot"
)

// suspect notes a worker whose end may be the cause of the attempt's.
func (r *Run) suspect(w *worker) {
	ago := w.exit.LastWords.Ago
	if w.suspected {
		return
	}
	if w.exit.Stopped && w.fault == nil {
		if !w.words.Uncaught || w.exit.LastWords.WentOn || !w.words.LostPeer && !r.raisedFirst(r.now.Add(-ago)) {
			return
		}
	}
	if w.failedAt.IsZero() {
		w.failedAt = r.now
	}
	if w.exception() != "" && !w.exit.LastWords.WentOn {
		w.failedAt = r.now.Add(-ago)
	}
	w.suspected, r.current.failures = true, append(r.current.failures, w)
}

// raisedFirst reports whether an exception of a worker that had to be stopped
// can explain the first failure. It may have raised, and been slow to exit.
func (r *Run) raisedFirst(raisedAt time.Time) bool {
	if len(r.current.failures) == 0 {
		return false
	}
	first := r.current.failures[0]
	if first.isVictim() {
		return true
	}
	return first.fault == nil && first.exit.Signal == "" && raisedAt.Before(first.failedAt) && first.failedAt.Sub(raisedAt) < recently
}

func (w *worker) isVictim() bool {
	return w.fault == nil && w.words.LostPeer && (w.exit.Signal != "SIGKILL" || w.exit.Stopped)
}

// exception is the one that ended the worker. A traceback that it had logged and survived is not.
func (w *worker) exception() string {
	survived := w.exit.LastWords.WentOn || !w.words.Uncaught
	if w.exit.Code == 1 && (w.words.Outermost || w.words.Uncaught || w.words.LostPeer) || w.exit.Signal == "SIGABRT" && !w.exit.LastWords.WentOn || !survived && (w.exit.Stopped || w.exit.Signal != "SIGKILL") {
		return w.words.Exception
	}
	return ""
}

// manner says how the worker's process ended.
func (w *worker) manner() string {
	switch {
	case w.exit.Signal == "":
		return fmt.Sprintf("exited with code %d", w.exit.Code)
	case w.exit.OutOfMemory:
		return "was killed by the kernel for want of memory"
	}
	return "died of " + w.exit.Signal
}

// cause completes a sentence that starts with the worker's name.
func (w *worker) cause() string {
	if w.fault != nil {
		return w.fault.what
	}
	if exception := w.exception(); exception != "" {
		return "raised " + exception
	}
	return w.manner()
}

// blame picks the culprit among the attempt's failures, and marks the others.
func (r *Run) blame() (*snapshot.Verdict, int) {
	failures := slices.Clone(r.current.failures)
	slices.SortStableFunc(failures, func(a, b *worker) int {
		if a.isVictim() == b.isVictim() {
			return a.failedAt.Compare(b.failedAt)
		} else if a.isVictim() {
			return 1
		}
		return -1
	})
	if deserter := r.deserter(failures[0]); deserter != nil {
		deserter.fault = &fault{kind: snapshot.Crash, what: "exited with code 0 while the others still needed it", code: failures[0].exit.Code}
		failures = slices.Insert(failures, 0, deserter)
	}
	culprit := failures[0]
	culprit.State, culprit.Note = snapshot.Failed, culprit.cause()
	verdict, code := r.accuse(culprit)

	var victims, alike, others []*worker
	for _, w := range failures[1:] {
		switch w.State, w.Note = snapshot.Failed, w.cause(); {
		case w.isVictim():
			w.State, w.Note, victims = snapshot.Killed, "lost its peer", append(victims, w)
		case w.Note == culprit.Note:
			alike = append(alike, w)
		default:
			others = append(others, w)
		}
	}
	var fates []string
	if len(alike) > 0 {
		fates = append(fates, r.label(alike...)+" failed the same way")
	}
	if len(victims) > 0 {
		fates = append(fates, r.label(victims...)+plural(len(victims), " lost its peer", " lost their peer"))
	}
	if len(others) > 0 {
		fates = append(fates, fmt.Sprintf("then %s %s", r.label(others[0]), others[0].Note))
	}
	if len(fates) > 0 {
		verdict.Evidence = append(verdict.Evidence, strings.Join(fates, "; "))
	}
	if refusals := r.current.refusals; len(refusals) > 0 {
		verdict.Evidence = append(verdict.Evidence, refusals[0])
	}
	return verdict, code
}

// deserter returns the worker whose clean exit explains a victim's failure, if there is one.
func (r *Run) deserter(victim *worker) (first *worker) {
	// A rank that uploads the model once the others have left may have a connection error of its own.
	if !victim.isVictim() || !victim.words.InCollective || r.current.lostHost != nil {
		return nil
	}
	for _, w := range r.those(func(w *worker) bool { return w.State == snapshot.Finished && w.role.Member && !w.isEmpty() }) {
		if victim.failedAt.Sub(w.Ended).Abs() < recently && (first == nil || w.Ended.Before(first.Ended)) {
			first = w
		}
	}
	return first
}

// exitAborted is the code of a process that died of SIGABRT, and of a shell that ran it.
const exitAborted = 134

// accuse words the verdict on one worker, and returns the run's exit code with it.
func (r *Run) accuse(w *worker) (*snapshot.Verdict, int) {
	v := &snapshot.Verdict{
		Kind: snapshot.Crash, At: r.now, Summary: r.who(w) + " " + w.cause(),
		Culprits: []snapshot.Culprit{r.culprit(w)}, LastLines: w.words.Lines,
	}
	source := wire.Source{Worker: w.ID, Attempt: w.Attempt, Stream: wire.Stderr}
	if w.exit.LastWords.Stderr == "" && w.LastLine != "" {
		source.Stream = wire.Stdout
	}
	if w.PID != 0 {
		v.Log = r.logPath(source)
	}
	if w.fault != nil {
		v.Kind, v.Evidence = w.fault.kind, slices.Clone(w.fault.evidence)
		return v, w.fault.code
	}

	code, raised := w.exit.Code, w.exception() != ""
	var where []string
	at, lead := w.words.At, "in"
	if !raised || at.Line == 0 {
		if at = w.words.Fatal.At; w.words.Fatal.Elsewhere {
			lead = "its main thread was in"
		}
	}
	if at.Line > 0 {
		v.Culprits[0].File, v.Culprits[0].Line = at.File, at.Line
		where = append(where, fmt.Sprintf("%s %s, %s:%d", lead, at.Function, path.Base(at.File), at.Line))
	}
	switch {
	case w.exit.Stopped:
		code, where = 1, append(where, "it had not exited when the others failed")
	case raised:
		where = append(where, "it then "+w.manner())
	}
	if len(where) > 0 {
		v.Evidence = append(v.Evidence, strings.Join(where, "; "))
	}
	if w.exit.OutOfMemory {
		v.Kind = snapshot.Memory
	}
	if thrown := w.words.Fatal.Thrown; thrown != "" && w.exit.Code == exitAborted {
		v.Evidence = append(v.Evidence, "C++ code threw "+thrown)
	} else if w.exit.Signal != "" && !w.exit.Stopped && !raised {
		v.Evidence = append(v.Evidence, w.sender()+"; "+w.lastMemory())
	}
	return v, code
}

func (w *worker) sender() string {
	if w.signalled == w.exit.Signal {
		return w.signalledBy + " sent that signal"
	}
	return "ranktop did not send that signal"
}

func (w *worker) lastMemory() string {
	if w.Memory == 0 {
		return "it ended before its memory was first read"
	}
	return "its last memory reading was " + humanize.IBytes(uint64(w.Memory))
}

func (r *Run) culprit(w *worker) snapshot.Culprit {
	return snapshot.Culprit{ID: w.ID, Role: w.Role, Rank: w.Rank, Host: w.Host}
}
