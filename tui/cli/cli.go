// Package cli is ranktop's command line.
package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"ranktop/tui"
	"ranktop/tui/plain"
)

// ownFault is the exit code when ranktop could not do its part.
const ownFault = 125

// exitCode ends the program with a code, when all has been said.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// Exit reports an error, and returns the exit code for it.
func Exit(err error) int {
	var code exitCode
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	}
	say(err.Error())
	return ownFault
}

func say(lines ...string) { fmt.Fprint(os.Stderr, plain.Own(lines...)) }

// Main runs a command line.
func Main(args []string) error {
	root := bareRoot()
	if len(args) > 0 && args[0] == "run" {
		root.AddCommand(runCommand()) // a launch need not wait for the other commands' flags
	} else {
		addCommands(root)
	}
	root.SetArgs(args)
	return root.Execute()
}

// Root returns the tree of commands.
func Root() *cobra.Command {
	root := bareRoot()
	addCommands(root)
	return root
}

func bareRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "ranktop",
		Short: "Start a training job's workers, here or over SSH, and watch them",
		Long: "ranktop starts the workers of a training job, here or over SSH, runs their tracker,\n" +
			"and shows them in a live table. Alone, it lists your runs.",
		Example: "  ranktop demo\n  ranktop run -n 4 train.py --epochs 3\n  ranktop run -H 'lab[1-4]:2' train.py\n  ranktop why",
		Version: version(), SilenceErrors: true, SilenceUsage: true, Args: unknownCommand,
		RunE: func(command *cobra.Command, _ []string) error {
			if !hasScreen() {
				return listRuns(command.OutOrStdout(), false)
			}
			return tui.Browse(tui.Options{Again: again})
		},
	}
	root.Flags().SetInterspersed(false) // so that `ranktop train.py --lr 1` gets its hint
	root.SetFlagErrorFunc(flagError)
	return root
}

func addCommands(root *cobra.Command) {
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Start:", []*cobra.Command{runCommand(), demoCommand(), torchrunCommand(), dmlcSubmitCommand()}},
		{"Watch:", []*cobra.Command{
			attachCommand(), lsCommand(), statusCommand(), logsCommand(), whyCommand(), eventsCommand(), describeCommand(), waitCommand(),
		}},
		{"Control:", []*cobra.Command{
			stopCommand(), restartCommand(), signalCommand(), consoleCommand(), extendCommand(), blacklistCommand(), readmitCommand(),
		}},
		{"Look after:", []*cobra.Command{doctorCommand(), cleanCommand(), reportCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID, command.Flags().SortFlags = group.title, false
			root.AddCommand(command)
		}
	}
}
