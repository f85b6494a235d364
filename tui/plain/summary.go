package plain

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
)

// Summary closes an ended run: the verdict if there is one, what needs the
// user's attention, and the outcome.
func Summary(run *snapshot.Run) []string {
	var lines []string
	if run.Verdict != nil {
		lines = Verdict(run.Verdict)
	}
	for _, host := range run.Hosts {
		if host.Unconfirmed && run.State != snapshot.RunLost {
			lines = append(lines, fmt.Sprintf("host %s could not confirm that it is clean: %s; run `ranktop clean` once it is back", host.Name, host.Detail))
		}
	}
	lines = append(lines, run.Kept...)
	if run.DroppedBytes > 0 {
		lines = append(lines, humanize.IBytes(uint64(run.DroppedBytes))+" of output could not be stored")
	}
	return append(lines, Outcome(run))
}

// Verdict gives the culprit's last lines first, so that the cause ends up nearest the prompt.
func Verdict(v *snapshot.Verdict) []string {
	var lines []string
	for _, line := range v.LastLines {
		lines = append(lines, "  | "+line)
	}
	return append(lines, v.Lines()...)
}

// Outcome says in one line how a run stands.
func Outcome(run *snapshot.Run) string {
	if run.State == snapshot.RunLost {
		return fmt.Sprintf("run %s is lost: its supervisor died; `ranktop clean` ends anything that it left", run.Name)
	}
	text := fmt.Sprintf("run %s is %s, for %s", run.Name, run.State, job.FormatDuration(Elapsed(run)))
	if run.State.Over() {
		text = fmt.Sprintf("run %s %s after %s", run.Name, run.State, job.FormatDuration(Elapsed(run)))
	}
	if run.Attempt > 1 {
		text += fmt.Sprintf(" in attempt %d", run.Attempt)
	}
	if run.ExitCode != nil && *run.ExitCode != 0 {
		text += fmt.Sprintf(" (exit %d)", *run.ExitCode)
	}
	var counts []string
	for _, state := range []snapshot.WorkerState{snapshot.Finished, snapshot.Failed, snapshot.Killed} {
		if n := run.Count(state); n > 0 || run.State == snapshot.RunFailed {
			counts = append(counts, fmt.Sprintf("%d %s", n, state))
		}
	}
	if n := run.Count(snapshot.Lost); n > 0 {
		counts = append(counts, fmt.Sprintf("%d lost", n))
	}
	if !Launched(run) || len(counts) == 0 {
		return text
	}
	return text + ": " + strings.Join(counts, ", ")
}

// Launched reports whether any worker of the run's last attempt has had a process.
func Launched(run *snapshot.Run) bool {
	for i := range run.Workers {
		if run.Workers[i].PID != 0 {
			return true
		}
	}
	return false
}

// Elapsed is how long a run has lasted, as far as is known.
func Elapsed(run *snapshot.Run) time.Duration {
	switch {
	case !run.Ended.IsZero():
		return run.Ended.Sub(run.Started)
	case !run.State.Over():
		return time.Since(run.Started)
	case len(run.Events) > 0:
		return max(0, run.Events[len(run.Events)-1].At.Sub(run.Started))
	}
	return 0
}

// Events returns the lines for the events after seq that are more than detail.
func Events(run *snapshot.Run, seq int) []string {
	var lines []string
	for _, event := range run.EventsAfter(seq) {
		if event.Level != snapshot.Detail && !event.Closing {
			lines = append(lines, event.Text)
		}
	}
	return lines
}
