package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"ranktop/supervisor/pasted"
)

func torchrunCommand() *cobra.Command {
	return pastedCommand(&pasted.Torchrun{}, &cobra.Command{
		Use:   "torchrun [flags] SCRIPT [ARGS...]",
		Short: "Start a run from a torchrun command line",
		Long: "Start a run from a torchrun command line, with its PET_* variables. Give it once for all\n" +
			"nodes: name them with -H, or be inside a Slurm allocation.",
		Example: "  ranktop torchrun --standalone --nproc-per-node gpu train.py\n" +
			"  ranktop torchrun -H lab1,lab2 --nnodes 2 --nproc-per-node 8 -m pkg.train",
	})
}

func dmlcSubmitCommand() *cobra.Command {
	return pastedCommand(&pasted.DMLC{}, &cobra.Command{
		Use:   "dmlc-submit [flags] COMMAND...",
		Short: "Start a run from a dmlc-submit command line",
		Long:  "Start a run from a dmlc-submit command line, for the clusters local, ssh and slurm.",
		Example: "  ranktop dmlc-submit --cluster local --num-workers 4 python train.py\n" +
			"  ranktop dmlc-submit --cluster ssh --host-file hosts --num-workers 8 --num-servers 2 ./train",
	})
}

// pastedCommand makes a command launch another launcher's line.
func pastedCommand(line pasted.Line, command *cobra.Command) *cobra.Command {
	var l launcher
	l.declare(command)
	line.Flags(command.Flags())
	command.Long += "\n\nThe flags of `ranktop run` work too. A flag that cannot be honoured is refused by name."
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := l.readFile(command); err != nil {
			return err
		}
		notes, err := line.Translate(&l.Spec, args)
		if errors.Is(err, pasted.ErrOtherTask) {
			say(err.Error())
			return nil
		} else if err != nil {
			return err
		}
		say(notes...)
		return l.launch()
	}
	return command
}
