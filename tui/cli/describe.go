package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ranktop/supervisor/control"
	"ranktop/supervisor/job"
	"ranktop/supervisor/ranks"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
)

func describeCommand() *cobra.Command {
	var worker workerFlags
	command := onRun(&cobra.Command{
		Use: "describe [RUN] --rank R", Short: "Show one worker's command, environment, processes and attempts",
		Example: "  ranktop describe --rank 2",
	}, chooseRun, func(folder runs.Folder) error {
		run, id, err := worker.one(folder)
		if err != nil {
			return err
		}
		w := run.Worker(id)
		if w == nil {
			return fmt.Errorf("attempt %d has no %s", run.Attempt, run.Roles.Label(id))
		}
		role, _ := run.Roles.Locate(id)
		details := &control.Details{Command: role.Command, Workdir: run.Workdir}
		if reply, err := control.Do(folder, control.Request{Op: control.Describe, Worker: id}); err == nil {
			details = reply.Details
		}
		printLines(os.Stdout, description(run, w, details)...)
		return nil
	})
	worker.declare(command, "the `RANK` to describe (default: the verdict's culprit)")
	return command
}

func description(run *snapshot.Run, w *snapshot.Worker, details *control.Details) []string {
	lines := []string{strings.TrimSpace(fmt.Sprintf("%s on %s: %s  %s", run.Roles.Label(w.ID), w.Host, w.State, w.Note))}
	section := func(title string, items ...string) {
		if items = slices.DeleteFunc(items, func(item string) bool { return item == "" }); len(items) > 0 {
			lines = append(lines, title)
			for _, item := range items {
				lines = append(lines, "  "+item)
			}
		}
	}
	var processes, timeouts, attempts []string
	for _, p := range details.Processes {
		processes = append(processes, fmt.Sprintf("%s%d %s", strings.Repeat("  ", p.Depth), p.PID, p.Command))
	}
	for _, d := range details.Deadlines {
		timeouts = append(timeouts, countdown(&d))
	}
	for _, a := range w.Earlier {
		attempts = append(attempts, fmt.Sprintf("%d on %s: %s after %s  %s", a.Number, a.Host, a.State, job.FormatDuration(a.Ended.Sub(a.Started)), a.Reason))
	}
	section("command", job.QuoteAll(details.Command), "in "+details.Workdir)
	section("processes", processes...)
	section("ports", fmt.Sprintf("reserved %d, listening on %s", w.Port, cmp.Or(ranks.Format(w.Ports), "none")))
	section("cores", ranks.Format(w.Cores))
	section("tracker", details.Links...)
	section("timeouts", timeouts...)
	section("earlier attempts", attempts...)
	section("environment", details.Environment...)
	return lines
}
