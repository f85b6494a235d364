package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"ranktop/supervisor/control"
	"ranktop/supervisor/job"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
)

func namesOf(folders []runs.Folder) []string {
	names := make([]string, len(folders))
	for i, folder := range folders {
		names[i] = folder.Name()
	}
	return names
}

// chooseRun returns the named run, or else the newest.
func chooseRun(args []string) (runs.Folder, error) {
	if len(args) > 0 && runs.CheckName(args[0]) == nil {
		home, err := runs.Home()
		if err != nil {
			return "", err
		}
		if folder := runs.Folder(filepath.Join(home, args[0])); folder.Exists() {
			return folder, nil
		}
	}
	folders, err := runs.List()
	switch {
	case err != nil:
		return "", err
	case len(args) > 0:
		hint := job.Suggest(args[0], namesOf(folders))
		if hint == "" {
			hint = "; `ranktop ls` lists them"
		}
		return "", fmt.Errorf("there is no run named %q%s", args[0], hint)
	case len(folders) == 0:
		return "", errors.New("there are no runs yet; try `ranktop demo`")
	}
	return folders[0], nil
}

// chooseTarget is chooseRun for a command that acts on a run, which must not hit the wrong one.
func chooseTarget(args []string) (runs.Folder, error) {
	if len(args) > 0 {
		return chooseRun(args)
	}
	folders, err := runs.List()
	if err != nil {
		return "", err
	}
	switch live := slices.DeleteFunc(folders, func(f runs.Folder) bool { return !f.Live() }); len(live) {
	case 0:
		return chooseRun(nil)
	case 1:
		return live[0], nil
	default:
		return "", fmt.Errorf("%d runs are live; name one of them: %s", len(live), strings.Join(namesOf(live), ", "))
	}
}

// onRun makes a command whose only argument is an optional run.
func onRun(command *cobra.Command, choose func([]string) (runs.Folder, error), do func(runs.Folder) error) *cobra.Command {
	command.Args, command.ValidArgsFunction = atMostOneRun, completeRuns
	command.RunE = func(_ *cobra.Command, args []string) error {
		folder, err := choose(args)
		if err != nil {
			return err
		}
		return do(folder)
	}
	return command
}

// workerFlags are --rank and --role.
type workerFlags struct{ rank, role string }

func (w *workerFlags) declare(command *cobra.Command, usage string) {
	command.Flags().StringVarP(&w.rank, "rank", "r", "", usage)
	command.Flags().StringVar(&w.role, "role", "", "the `ROLE` that --rank counts in, such as server or master (default: the first)")
}

// id returns the chosen worker, or control.AllWorkers.
func (w *workerFlags) id(roles snapshot.Roles) (int, error) {
	if w.rank == "" && w.role == "" {
		return control.AllWorkers, nil
	}
	rank, err := strconv.Atoi(w.rank)
	switch {
	case err != nil && w.role == "":
		return roles.ID(w.rank, 0) // as in --rank master
	case err != nil && w.rank != "":
		return 0, fmt.Errorf("--rank %q: write a number", w.rank)
	}
	return roles.ID(w.role, rank)
}

// of is id for a run that has not been read yet.
func (w *workerFlags) of(folder runs.Folder) (int, error) {
	if *w == (workerFlags{}) {
		return control.AllWorkers, nil
	}
	run, err := control.Get(folder)
	if err != nil {
		return 0, err
	}
	return w.id(run.Roles)
}

// one is of for a command about a single worker. Without flags it is the only worker, or the verdict's culprit.
func (w *workerFlags) one(folder runs.Folder) (*snapshot.Run, int, error) {
	run, err := control.Get(folder)
	if err != nil {
		return nil, 0, err
	}
	id, err := w.id(run.Roles)
	switch {
	case id != control.AllWorkers || err != nil:
		return run, id, err
	case run.Verdict != nil && len(run.Verdict.Culprits) == 1:
		return run, run.Verdict.Culprits[0].ID, nil
	case len(run.Workers) == 1:
		return run, run.Workers[0].ID, nil
	}
	return nil, 0, errors.New("name the worker with --rank")
}
