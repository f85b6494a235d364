package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ranktop/ssh"
	"ranktop/supervisor"
	"ranktop/supervisor/doctor"
	"ranktop/supervisor/job"
)

func doctorCommand() *cobra.Command {
	var l launcher
	command := &cobra.Command{
		Use:   "doctor [host flags] [--] [COMMAND...]",
		Short: "Check hosts before a run",
		Long: "Check each host's login, program, folder, disk, shared memory, clock and GPUs, and\n" +
			"that the hosts reach each other. The command is looked for, not run; without one, the\n" +
			"active Python is. It takes all flags of `run`, and exits 1 if a check fails.",
		Example: "  ranktop doctor\n  ranktop doctor -H 'lab[1-4]' train.py\n  ranktop doctor -f job.toml",
		RunE: func(command *cobra.Command, args []string) error {
			l.Command = args
			if err := l.readFile(command); err != nil {
				return err
			}
			return checkHosts(command.OutOrStdout(), l.Spec)
		},
	}
	l.declare(command)
	shown := []string{"job", "hosts", "hostfile", "host-format", "include", "exclude", "via", "connect-timeout", "tracker-port", "workdir", "file", "env"}
	command.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = !slices.Contains(shown, flag.Name) })
	command.Flags().SetInterspersed(false)
	return command
}

// interrupting makes Ctrl-C at one question end them all.
func interrupting(ask supervisor.Asker, interrupt func()) supervisor.Asker {
	if ask == nil {
		return nil
	}
	return func(ctx context.Context, prompt ssh.Prompt) (string, error) {
		answer, err := ask(ctx, prompt)
		if errors.Is(err, io.EOF) {
			interrupt()
		}
		return answer, err
	}
}

func checkHosts(out io.Writer, spec job.Spec) error {
	hasCommand := len(spec.Command) > 0 || len(spec.Roles) > 0
	if !hasCommand {
		spec.Command = []string{job.Python}
	}
	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("the current folder is gone: %w", err)
	}
	plan, err := job.Resolve(spec, dir)
	if err != nil {
		return err
	}
	say(plan.Notes...)
	// A login that is still dialling has a session of its own, and would outlive this process.
	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer release()
	hosts, err := supervisor.CheckHosts(ctx, plan, interrupting(askAtTerminal(), release))
	if ctx.Err() != nil {
		return exitCode(128 + syscall.SIGINT)
	} else if err != nil {
		return err
	}
	report := doctor.Judge(hosts, hasCommand)
	if err := printTable(out, report.Rows); err != nil {
		return err
	}
	printLines(out, "")
	for _, finding := range report.Findings {
		level := map[bool]string{true: "FAIL", false: "WARN"}[finding.Failed]
		printLines(out, fmt.Sprintf("%s %s: %s", level, strings.Join(finding.Hosts, ", "), finding.Text))
	}
	if report.Failed() {
		return exitCode(1)
	}
	printLines(out, "no check has failed on "+english.Plural(len(hosts), "host", ""))
	return nil
}
