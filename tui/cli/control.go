package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"ranktop/supervisor/control"
	"ranktop/supervisor/job"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/tui"
	"ranktop/tui/plain"
)

// request makes a request of a run that has to be live.
func request(folder runs.Folder, r control.Request) error {
	_, err := control.Do(folder, r)
	if errors.Is(err, control.ErrEnded) {
		return fmt.Errorf("run %s has ended", folder.Name())
	}
	return err
}

// awaitEnd returns a run's last snapshot once its supervisor has let go. tell hears each one before.
func awaitEnd(folder runs.Folder, tell func(*snapshot.Run)) (last *snapshot.Run, err error) {
	err = control.Watch(context.Background(), folder, func(run *snapshot.Run) bool {
		last = run
		tell(run)
		return true
	})
	for giveUp := time.Now().Add(time.Second); folder.Live() && time.Now().Before(giveUp); {
		time.Sleep(time.Millisecond)
	}
	return last, err
}

func stopCommand() *cobra.Command {
	var kill bool
	command := onRun(&cobra.Command{
		Use: "stop [RUN]", Short: "Stop a run, and return when every process is gone",
		Long:    "Stop a run. Workers get SIGTERM and the grace; a second stop kills them at once.",
		Example: "  ranktop stop\n  ranktop stop --kill train-7kq2",
	}, chooseTarget, func(folder runs.Folder) error {
		before, err := control.Get(folder)
		if err != nil {
			return err
		}
		op, told := control.Stop, before.LastEvent()
		if kill {
			op = control.Kill
		}
		if _, err := control.Do(folder, control.Request{Op: op}); err != nil && !errors.Is(err, control.ErrEnded) {
			return err
		}
		last, err := awaitEnd(folder, func(run *snapshot.Run) {
			say(plain.Events(run, told)...)
			told = run.LastEvent()
		})
		if err != nil {
			return err
		}
		if last.State == snapshot.RunLost {
			return clean([]runs.Folder{folder})
		}
		say(plain.Summary(last)...)
		if slices.ContainsFunc(last.Hosts, func(h snapshot.Host) bool { return h.Unconfirmed }) {
			return exitCode(ownFault)
		}
		return nil
	})
	command.Flags().BoolVar(&kill, "kill", false, "send SIGKILL at once")
	return command
}

func waitCommand() *cobra.Command {
	return onRun(&cobra.Command{
		Use: "wait [RUN]", Short: "Wait for a run's end, and exit with its code",
		Example: "  ranktop wait \"$(ranktop run --detach -n 4 train.py)\" && ./evaluate",
	}, chooseRun, func(folder runs.Folder) error {
		last, err := awaitEnd(folder, func(*snapshot.Run) {})
		if err != nil {
			return err
		}
		say(plain.Summary(last)...)
		return codeOf(last)
	})
}

func restartCommand() *cobra.Command {
	var worker workerFlags
	command := onRun(&cobra.Command{
		Use: "restart [RUN]", Short: "Restart the job or one rank, or start an ended run again",
		Long:    "Restart the job or one rank, at no cost to --max-restarts. An ended run starts again in\nthe background, as its next attempt.",
		Example: "  ranktop restart\n  ranktop restart --rank 2",
	}, chooseTarget, func(folder runs.Folder) error {
		id, err := worker.of(folder)
		if err != nil {
			return err
		}
		restart := control.Request{Op: control.Restart, Worker: id}
		if id != control.AllWorkers {
			return request(folder, restart)
		}
		if _, err := control.Do(folder, restart); !errors.Is(err, control.ErrEnded) {
			return err
		}
		plan, err := planAgain(folder)
		if err != nil {
			return err
		}
		say(plan.Notes...)
		if err := revive(folder, plan); err != nil {
			return err
		}
		if err := awaitLaunch(folder); err != nil {
			return err
		}
		say(fmt.Sprintf("run %s has started again; watch it with `ranktop attach %[1]s`", folder.Name()))
		return nil
	})
	worker.declare(command, "restart only this `RANK`, where its framework can take one back")
	return command
}

// withOperand makes a command of the form "[RUN] OPERAND".
func withOperand(command *cobra.Command, do func(folder runs.Folder, operand string) error) *cobra.Command {
	command.Args = func(command *cobra.Command, args []string) error {
		if len(args) < 1 || len(args) > 2 {
			return fmt.Errorf("usage: ranktop %s", command.Use)
		}
		return nil
	}
	if command.ValidArgsFunction == nil {
		command.ValidArgsFunction = completeRuns
	}
	command.RunE = func(_ *cobra.Command, args []string) error {
		folder, err := chooseTarget(args[:len(args)-1])
		if err != nil {
			return err
		}
		return do(folder, args[len(args)-1])
	}
	return command
}

func signalName(text string) (string, error) {
	name := "SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")
	if number, err := strconv.Atoi(text); err == nil {
		name = unix.SignalName(syscall.Signal(number))
	}
	if unix.SignalNum(name) == 0 {
		return "", fmt.Errorf("there is no signal %q; write one such as USR1 or TERM", text)
	}
	return name, nil
}

func signalCommand() *cobra.Command {
	var worker workerFlags
	command := withOperand(&cobra.Command{
		Use: "signal [RUN] SIG", Short: "Send a signal to all workers, or to one",
		Example: "  ranktop signal USR1\n  ranktop signal train-7kq2 KILL --rank 2",
	}, func(folder runs.Folder, text string) error {
		name, err := signalName(text)
		if err != nil {
			return err
		}
		id, err := worker.of(folder)
		if err == nil {
			err = request(folder, control.Request{Op: control.Signal, Worker: id, Signal: name})
		}
		return err
	})
	worker.declare(command, "signal only this `RANK`")
	return command
}

func extendCommand() *cobra.Command {
	var worker workerFlags
	command := withOperand(&cobra.Command{
		Use: "extend [RUN] TIME", Short: "Give the running timeouts more time", Example: "  ranktop extend 5m",
	}, func(folder runs.Folder, text string) error {
		by, err := job.ParseDuration(text)
		if err != nil {
			return fmt.Errorf("%q: %w", text, err)
		}
		id, err := worker.of(folder)
		if err == nil {
			err = request(folder, control.Request{Op: control.Extend, Worker: id, By: by})
		}
		return err
	})
	worker.declare(command, "leave other ranks' step timeouts as they are, and extend this `RANK`'s")
	return command
}

func hostCommand(op control.Op, short string) *cobra.Command {
	return withOperand(&cobra.Command{
		Use: string(op) + " [RUN] HOST", Short: short, Example: "  ranktop " + string(op) + " lab3", ValidArgsFunction: completeRunHosts,
	}, func(folder runs.Folder, host string) error {
		return request(folder, control.Request{Op: op, Host: host})
	})
}

func blacklistCommand() *cobra.Command {
	return hostCommand(control.Blacklist, "Stop using a host, and restart its ranks on the others")
}

func readmitCommand() *cobra.Command {
	return hostCommand(control.Readmit, "Take a blacklisted host back at the next restart")
}

func consoleCommand() *cobra.Command {
	var worker workerFlags
	command := onRun(&cobra.Command{
		Use: "console [RUN] --rank R", Short: "Type into one worker, as for pdb; Ctrl-] leaves",
		Example: "  ranktop console --rank 1\n  printf 'p loss\\nc\\n' | ranktop console --rank 1",
	}, chooseTarget, func(folder runs.Folder) error {
		run, id, err := worker.one(folder)
		if err != nil {
			return err
		}
		if run.State.Over() {
			return fmt.Errorf("run %s has ended", folder.Name())
		}
		return tui.Console(folder, id, os.Stdin, os.Stdout)
	})
	worker.declare(command, "the `RANK` to type into (default: the one that waits for input)")
	return command
}

func attachCommand() *cobra.Command {
	return onRun(&cobra.Command{
		Use: "attach [RUN]", Short: "Open the table of a live or ended run", Example: "  ranktop attach\n  ranktop attach train-7kq2",
	}, chooseRun, func(folder runs.Folder) error {
		if hasScreen() {
			return show(folder, again)
		}
		last, err := printLogs(folder, logChoice{follow: true, events: true})
		if err != nil {
			return err
		}
		say(plain.Summary(last)...)
		return codeOf(last)
	})
}
