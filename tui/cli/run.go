package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ranktop/procs/demo"
	"ranktop/supervisor"
	"ranktop/supervisor/job"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
)

// launcher is a job with the flags that say how to show it.
type launcher struct {
	job.Spec
	file                        string
	plain, detach, dryRun, json bool
}

func (l *launcher) declare(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&l.file, "job", "f", "", "read settings from a TOML `FILE`; flags win over it")
	flags.BoolVar(&l.plain, "plain", false, "stay in the foreground and print lines (default without a terminal)")
	flags.BoolVar(&l.detach, "detach", false, "start in the background, print the run's name and return")
	flags.BoolVar(&l.dryRun, "dry-run", false, "print the placement, and contact no host")
	flags.BoolVar(&l.json, "json", false, "with --dry-run, print it as JSON")
	flags.SortFlags = false
	l.Flags(flags)
	completeJobFlags(command)
}

func runCommand() *cobra.Command {
	var l launcher
	command := &cobra.Command{
		Use:   "run [flags] [--] COMMAND...",
		Short: "Start a run",
		Long: "Start a run. A first word that ends in .py runs under the active Python. In the\n" +
			"arguments, {rank}, {local_rank}, {world_size}, {host}, {port}, {attempt}, {peers} and\n" +
			"{hosts_file} are replaced.",
		Example: "  ranktop run -n 4 train.py --epochs 3\n  ranktop run -H 'lab[1-4]:2' --max-restarts 3 train.py\n" +
			"  ranktop run -n 8 --framework mpi ./solver\n  ranktop run -f job.toml",
		RunE: func(command *cobra.Command, args []string) error {
			l.Command = args
			if err := checkFirstWord(args); err != nil {
				return err
			}
			if err := l.readFile(command); err != nil {
				return err
			}
			return l.launch()
		},
	}
	l.declare(command)
	command.Flags().SetInterspersed(false) // what follows the command's first word is the command's
	return command
}

// DemoCommand is the hidden command of the demo's workers.
const DemoCommand = "__demo"

func demoCommand() *cobra.Command {
	var l launcher
	var options demo.Options
	command := &cobra.Command{
		Use:     "demo [flags]",
		Short:   "Train a small built-in model, with nothing else installed",
		Example: "  ranktop demo\n  ranktop demo --hang\n  ranktop demo -n 8 --chaos kill=0.1\n  ranktop demo --data train.svm --model model.txt",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			l.Restart = demoRestart(command, l.Restart)
			if err := l.readFile(command); err != nil {
				return err
			}
			if err := options.Check(); err != nil {
				return err
			}
			l.asDemo(options)
			return l.launch()
		},
	}
	options.Flags(command.Flags())
	l.declare(command)
	return command
}

func demoRestart(command *cobra.Command, given string) string {
	if command.Flags().Changed("restart") {
		return given
	}
	return job.OneWorker
}

// asDemo makes the job the demo's, whose failed workers are restarted in place unless the user says otherwise.
func (l *launcher) asDemo(options demo.Options) {
	const workers, linger = 4, 5 * time.Second
	l.Command = append([]string{job.Self, DemoCommand}, options.Args()...)
	l.Roles = []job.RoleSpec{{Name: snapshot.MasterRole, Joins: true}}
	if l.Workers.Max == 0 && l.Hosts == "" && l.Hostfile == "" && os.Getenv("SLURM_JOB_ID") == "" {
		l.Workers = job.Range{Min: workers, Max: workers}
	}
	if !l.MaxRestarts.Chosen && l.Restart == job.OneWorker {
		l.MaxRestarts.N = job.Unlimited
	}
	if !l.Linger.Chosen {
		l.Linger.Duration = linger
	}
}

func (l *launcher) readFile(command *cobra.Command) error {
	if l.file == "" {
		return nil
	}
	return l.ReadFile(l.file, command.Flags())
}

func (l *launcher) launch() error {
	switch {
	case l.plain && l.detach:
		return errors.New("--plain stays in the foreground and --detach does not; choose one")
	case l.json && !l.dryRun:
		return errors.New("--json goes with --dry-run; for a run, use `ranktop status --json`")
	}
	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("the current folder is gone: %w", err)
	}
	plan, err := job.Resolve(l.Spec, dir)
	if err != nil {
		return err
	}
	if l.dryRun {
		say(plan.Notes...)
		if l.json {
			return printJSON(os.Stdout, statusOf(supervisor.Preview(plan)))
		}
		return printPlacement(os.Stdout, plan)
	}

	folder, err := runs.Create(plan.Name, stem(plan.Cast[0].Command))
	if err != nil {
		return err
	}
	lock, err := folder.Lock()
	if err != nil {
		return fmt.Errorf("cannot store the run: %w", err)
	}
	if !l.detach && (l.plain || !hasScreen()) {
		defer lock.Close()
		return runPlain(plan, folder)
	}
	if err := startDetached(handover{Plan: plan, Folder: folder, CanAsk: hasTerminal()}, lock); err != nil {
		return err
	}
	if err := awaitLaunch(folder); err != nil {
		return err
	}
	if l.detach {
		fmt.Println(folder.Name())
		return nil
	}
	// This process still has the values that the stored job leaves out.
	return show(folder, func(chosen runs.Folder) error {
		if chosen != folder {
			return again(chosen)
		}
		return revive(folder, plan)
	})
}

// stem is the part of a made-up name that says what runs: "train" for `python train.py`.
func stem(command []string) string {
	name := command[0]
	for _, word := range command {
		if word == DemoCommand {
			return "demo"
		} else if strings.HasSuffix(word, ".py") {
			name = word
			break
		}
	}
	name = filepath.Base(name)
	return strings.TrimSuffix(name, filepath.Ext(name))
}
