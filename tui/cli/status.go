package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"ranktop/supervisor/control"
	"ranktop/supervisor/job"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/tui/plain"
	"ranktop/tui/screentext"
)

// status is the object that --json prints. Its lists are never null.
type status struct {
	*snapshot.Run
	Stacks []string `json:"stacks,omitempty"`
}

func statusOf(shared *snapshot.Run) status {
	run := shared.With(snapshot.Update{})
	run.Hosts, run.Workers, run.Events = orEmpty(run.Hosts), orEmpty(run.Workers), orEmpty(run.Events)
	for i := range run.Workers {
		w := &run.Workers[i]
		if w.Ports = orEmpty(w.Ports); w.Metrics == nil {
			w.Metrics = map[string]float64{}
		}
	}
	if run.Verdict != nil {
		verdict := *run.Verdict
		verdict.Culprits, run.Verdict = orEmpty(verdict.Culprits), &verdict
	}
	return status{Run: run}
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printLines prints text that may quote workers and hosts.
func printLines(out io.Writer, lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(out, screentext.Bare(line))
	}
}

// printTable aligns rows under the first. An empty cell shows as "-".
func printTable(out io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(strings.ReplaceAll(screentext.Bare(cell), "\t", " "), "-")
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

func lsCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "ls", Aliases: []string{"list"}, Short: "List runs, newest first", Example: "  ranktop ls", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return listRuns(command.OutOrStdout(), asJSON) },
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON list, of one status for each run")
	return command
}

func listRuns(out io.Writer, asJSON bool) error {
	folders, err := runs.List()
	if err != nil {
		return err
	}
	all, rows := []status{}, [][]string{{"RUN", "STATE", "EXIT", "WORKERS", "HOSTS", "STARTED", "TIME", "COMMAND"}}
	for _, folder := range folders {
		run, err := control.Get(folder)
		if err != nil { // one run that cannot be read hides no other
			say(err.Error())
			continue
		}
		if asJSON {
			all = append(all, statusOf(run))
			continue
		}
		command := ""
		if len(run.Roles) > 0 {
			command = ansi.Truncate(job.QuoteAll(run.Roles[0].Command), 60, "...")
		}
		rows = append(rows, []string{
			run.Name, string(run.State), optional(run.ExitCode), strconv.Itoa(len(run.Workers)), strconv.Itoa(len(run.Hosts)),
			run.Started.Local().Format("2006-01-02 15:04"), job.FormatDuration(plain.Elapsed(run).Round(time.Second)), command,
		})
	}
	switch {
	case asJSON:
		return printJSON(out, all)
	case len(folders) == 0:
		say("there are no runs yet; try `ranktop demo`")
		return nil
	}
	return printTable(out, rows)
}

func optional[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

func countdown(d *snapshot.Deadline) string {
	if d == nil {
		return ""
	}
	return d.Name + " " + job.FormatDuration(max(0, time.Until(d.At)).Round(time.Second))
}

func size(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	return humanize.IBytes(uint64(bytes))
}

func statusCommand() *cobra.Command {
	var asJSON bool
	command := onRun(&cobra.Command{
		Use: "status [RUN]", Short: "Show a run's workers and hosts",
		Example: "  ranktop status\n  ranktop status --json | jq '.workers[].step'",
	}, chooseRun, func(folder runs.Folder) error {
		run, err := control.Get(folder)
		if err != nil {
			return err
		}
		if asJSON {
			return printJSON(os.Stdout, statusOf(run))
		}
		return printStatus(os.Stdout, run)
	})
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func printStatus(out io.Writer, run *snapshot.Run) error {
	printLines(out, plain.Outcome(run))
	if t := run.Tracker; t != nil {
		printLines(out, strings.TrimSpace(fmt.Sprintf("tracker %s: %d of %d joined %s", t.Address, t.Joined, t.Size, t.Protocol)))
	}
	if run.Waiting != "" {
		printLines(out, strings.TrimSuffix(run.Waiting+" ("+countdown(run.Deadline)+")", " ()"))
	}
	if run.Prompt != nil {
		printLines(out, "ssh has a question about "+run.Prompt.Host+"; answer it in `ranktop attach`")
	}
	rows := [][]string{{"RANK", "HOST", "PID", "STATE", "PORT", "STEP", "CPU", "MEMORY", "ATTEMPT", "TIMEOUT", "NOTE"}}
	for _, w := range run.Workers {
		step := optional(w.Step)
		if w.Step != nil && w.Total != nil {
			step += "/" + optional(w.Total)
		}
		note := w.Note
		if note == "" {
			for _, name := range slices.Sorted(maps.Keys(w.Metrics)) {
				note = strings.TrimSpace(fmt.Sprintf("%s %s=%.5g", note, name, w.Metrics[name]))
			}
		}
		rows = append(rows, []string{
			run.Roles.Tag(w.ID), w.Host, strings.TrimPrefix(strconv.Itoa(w.PID), "0"), string(w.State), strings.TrimPrefix(strconv.Itoa(w.Port), "0"), step,
			fmt.Sprintf("%.0f%%", w.CPU), size(w.Memory), strconv.Itoa(w.Attempt), countdown(w.Deadline), note,
		})
	}
	fmt.Fprintln(out)
	if err := printTable(out, rows); err != nil {
		return err
	}
	if slices.ContainsFunc(run.Hosts, func(h snapshot.Host) bool { return h.Remote }) {
		rows = [][]string{{"HOST", "STATE", "ADDRESS", "LOAD", "MEMORY", "TIMEOUT", "NOTE"}}
		for _, h := range run.Hosts {
			rows = append(rows, []string{h.Name, string(h.State), h.Address, fmt.Sprintf("%.1f", h.Load), size(h.MemoryUsed), countdown(h.Deadline), cmp.Or(h.Detail, h.AddressReason)})
		}
		fmt.Fprintln(out)
		if err := printTable(out, rows); err != nil {
			return err
		}
	}
	if run.Verdict != nil {
		printLines(out, append([]string{""}, plain.Verdict(run.Verdict)...)...)
	}
	return nil
}

func eventsCommand() *cobra.Command {
	return onRun(&cobra.Command{
		Use: "events [RUN]", Short: "Print a run's timeline", Example: "  ranktop events",
	}, chooseRun, func(folder runs.Folder) error {
		run, err := control.Get(folder)
		if err != nil {
			return err
		}
		printLines(os.Stdout, timeline(run)...)
		return nil
	})
}

func timeline(run *snapshot.Run) []string {
	var lines []string
	for _, event := range run.Events {
		lead := fmt.Sprintf("%s  %-7s  ", event.At.Local().Format("2006-01-02 15:04:05.000"), event.Level)
		for line := range strings.SplitSeq(event.Text, "\n") {
			lines, lead = append(lines, lead+line), strings.Repeat(" ", len(lead))
		}
	}
	return lines
}
