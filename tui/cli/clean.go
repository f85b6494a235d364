package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"ranktop/procs/ledger"
	"ranktop/supervisor"
	"ranktop/supervisor/job"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/tui/plain"
)

func cleanCommand() *cobra.Command {
	var age job.Timeout
	command := &cobra.Command{
		Use: "clean [RUN]", Short: "End what dead runs have left; delete old runs when asked",
		Example: "  ranktop clean\n  ranktop clean --older-than 30d",
		Args:    atMostOneRun, ValidArgsFunction: completeRuns,
		RunE: func(_ *cobra.Command, args []string) error {
			folders, err := runs.List()
			if len(args) > 0 {
				folders = make([]runs.Folder, 1)
				folders[0], err = chooseRun(args)
			}
			if err != nil {
				return err
			}
			err = clean(folders)
			if age.Chosen {
				err = errors.Join(err, prune(folders, age.Duration))
			}
			return err
		},
	}
	command.Flags().Var(&age, "older-than", "also delete the runs, with their logs, that ended more than this `TIME` ago")
	return command
}

func clean(folders []runs.Folder) error {
	ended, reached := ledger.Sweep(), 0
	var failures []error
	for _, folder := range folders {
		hosts, err := supervisor.Clean(context.Background(), folder, askAtTerminal())
		for _, host := range hosts {
			say(fmt.Sprintf("run %s: host %s is clean", folder.Name(), host))
		}
		if len(hosts) > 0 {
			if run, err := folder.Stored(); err == nil {
				say(run.Kept...)
			}
		}
		reached, failures = reached+len(hosts), append(failures, err)
	}
	err := errors.Join(failures...)
	if ended > 0 {
		say(fmt.Sprintf("ended %d processes that dead runs had left on this machine", ended))
	} else if reached == 0 && err == nil {
		say("nothing is left of any dead run")
	}
	return err
}

// prune spares a run that `clean` still needs in order to find its leftovers.
func prune(folders []runs.Folder, age time.Duration) error {
	deleted := 0
	for _, folder := range folders {
		run, err := folder.Stored()
		if err != nil || !run.State.Over() || time.Since(run.Started.Add(plain.Elapsed(run))) < age ||
			slices.ContainsFunc(run.Hosts, func(h snapshot.Host) bool { return h.Unconfirmed }) {
			continue
		}
		lock, err := folder.Lock()
		if err != nil {
			continue
		}
		err = os.RemoveAll(string(folder))
		lock.Close()
		if err != nil {
			return err
		}
		deleted++
	}
	say(fmt.Sprintf("deleted %d of %d runs", deleted, len(folders)))
	return nil
}
