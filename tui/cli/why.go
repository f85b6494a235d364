package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"ranktop/supervisor"
	"ranktop/supervisor/control"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/tui/plain"
)

func whyCommand() *cobra.Command {
	var asJSON, native bool
	var pid int
	command := &cobra.Command{
		Use: "why [RUN]", Short: "Explain a hang or failure: the verdict, and all stacks merged",
		Example: "  ranktop why\n  ranktop why --native\n  ranktop why --pid \"$(pgrep -n torchrun)\"",
		Args:    atMostOneRun, ValidArgsFunction: completeRuns,
		RunE: func(command *cobra.Command, args []string) (err error) {
			var run *snapshot.Run
			var stacks []string
			switch {
			case command.Flags().Changed("pid") && len(args) > 0:
				return errors.New("name a run or give --pid, not both")
			case command.Flags().Changed("pid"):
				run, stacks, err = supervisor.ExamineForeign(command.Context(), pid, native, func(text string) { say(text) })
			default:
				var folder runs.Folder
				if folder, err = chooseRun(args); err == nil {
					run, stacks, err = explain(folder, native)
				}
			}
			if err != nil {
				return err
			}
			if asJSON {
				explained := statusOf(run)
				explained.Stacks = stacks
				return printJSON(os.Stdout, explained)
			}
			printLines(os.Stdout, explanation(run, stacks)...)
			return nil
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().BoolVar(&native, "native", false, "add the stacks of native programs, through eu-stack or gdb, which stops each for a moment")
	command.Flags().IntVar(&pid, "pid", 0, "examine the job under this `PID` of a torchrun or mpirun on this machine")
	return command
}

// explain returns a run with its stacks: the present ones, or those that were saved.
func explain(folder runs.Folder, native bool) (*snapshot.Run, []string, error) {
	reply, err := control.Do(folder, control.Request{Op: control.Stacks, Native: native})
	if errors.Is(err, control.ErrEnded) {
		saved, _ := os.ReadFile(folder.Path(runs.StacksFile)) // few runs have any
		reply.Stacks = strings.FieldsFunc(string(saved), func(r rune) bool { return r == '\n' })
	} else if err != nil {
		return nil, nil, err
	}
	run, err := control.Get(folder)
	return run, reply.Stacks, err
}

func explanation(run *snapshot.Run, stacks []string) []string {
	lines := []string{"nothing is holding the job up"}
	switch {
	case run.Verdict != nil:
		lines = plain.Verdict(run.Verdict)
	case run.State.Over():
		lines = []string{plain.Outcome(run)}
	case run.Waiting != "":
		lines = []string{run.Waiting}
	}
	for _, host := range run.Hosts {
		if host.State == snapshot.HostSilent {
			lines = append(lines, fmt.Sprintf("host %s is silent, so its ranks cannot be seen", host.Name))
		}
	}
	if len(stacks) > 0 && run.State.Over() {
		lines = append(lines, "", "the stacks, as last read before the latest verdict:")
	} else if len(stacks) > 0 {
		lines = append(lines, "")
	}
	return append(lines, stacks...)
}
