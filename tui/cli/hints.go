package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ranktop/supervisor/job"
)

// habit returns advice for a flag that another launcher has, or "".
func habit(flag string) string {
	switch flag {
	case "nproc-per-node", "nnodes", "standalone", "node-rank", "master-addr", "master-port", "rdzv-backend", "rdzv-endpoint":
		return "give the workers in all with -n, or paste torchrun's line after `ranktop torchrun`"
	case "m":
		return "write `python -m MODULE` as the command"
	case "np":
		return "write -n"
	case "x":
		return "write --env"
	}
	return ""
}

func flagError(command *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	var invalid *pflag.InvalidValueError
	switch {
	case errors.As(err, &unknown):
		name := strings.ReplaceAll(unknown.GetSpecifiedName(), "_", "-")
		if advice := habit(name); advice != "" && command.Name() == "run" {
			return fmt.Errorf("%w; %s", err, advice)
		}
		var names []string
		command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
		if hint := job.Suggest("--"+name, names); hint != "" {
			return fmt.Errorf("%w%s", err, hint)
		}
	case errors.As(err, &invalid) && invalid.GetFlag().Shorthand == "n" && invalid.GetValue() == "p":
		return errors.New("there is no -np; " + habit("np"))
	case errors.As(err, &invalid):
		return fmt.Errorf("--%s %q: %w", invalid.GetFlag().Name, invalid.GetValue(), job.Unwrapped(invalid.Unwrap()))
	}
	return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
}

// unknownCommand is the root's check of its arguments.
func unknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if _, err := os.Stat(args[0]); err == nil || strings.HasPrefix(args[0], "python") {
		return fmt.Errorf("there is no command %q; to run it, write `ranktop run %s`", args[0], job.QuoteAll(args))
	}
	if args[0] == "version" {
		return errors.New("write `ranktop --version`")
	}
	var names []string
	for _, command := range root.Commands() {
		names = append(names, command.Name())
	}
	return fmt.Errorf("there is no command %q%s", args[0], cmp.Or(job.Suggest(args[0], names), "; `ranktop --help` lists them"))
}

// checkFirstWord catches what is written where `run` wants a program.
func checkFirstWord(command []string) error {
	if len(command) == 0 {
		return nil
	}
	first := command[0]
	if name, _, isVariable := strings.Cut(first, "="); isVariable && !strings.Contains(name, "/") && !job.IsScript(command) {
		return fmt.Errorf("%s=… is no program; set a variable with --env %[1]s=…", name)
	}
	if strings.HasSuffix(first, ".toml") {
		return fmt.Errorf("%s is no program; read a job file with -f %[1]s", first)
	}
	return nil
}

// atMostOneRun is the check of a command's arguments that takes [RUN].
func atMostOneRun(command *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("give one run at a time: ranktop %s", command.Use)
	}
	return nil
}
