package cli

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"ranktop/procs/keeper"
	"ranktop/supervisor"
	"ranktop/supervisor/control"
	"ranktop/supervisor/job"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/tui"
	"ranktop/tui/plain"
)

// SuperviseCommand is the hidden command of a detached supervisor.
const SuperviseCommand = "__supervise"

// handover reaches a detached supervisor through a pipe, since a plan may hold secrets.
type handover struct {
	Plan   *job.Plan
	Folder runs.Folder
	Again  bool
	CanAsk bool
}

// The descriptors that a detached supervisor inherits.
const (
	lockFD = 3
	// startFD is closed once it listens, or gets the reason why it cannot.
	startFD = 4
)

// startDetached starts a supervisor in a session of its own, gives it the lock, and returns once it listens.
func startDetached(h handover, lock *os.File) error {
	defer lock.Close()
	started, starting, err := os.Pipe()
	if err != nil {
		return err
	}
	defer started.Close()
	command := keeper.Again(SuperviseCommand, h.Folder.Name())
	command.ExtraFiles = []*os.File{lock, starting}
	if crashes, err := os.OpenFile(h.Folder.Path(runs.CrashFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		defer crashes.Close()
		command.Stderr = crashes
	}
	input, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	starting.Close()
	if err != nil {
		return fmt.Errorf("cannot start the supervisor: %w", err)
	}
	err = gob.NewEncoder(input).Encode(h)
	go func() { _ = command.Wait() }() // its ending is in the journal
	if refusal, _ := io.ReadAll(started); len(refusal) > 0 {
		return errors.New(string(refusal))
	}
	return err
}

// Supervise is the detached supervisor.
func Supervise([]string) error {
	syscall.CloseOnExec(lockFD)
	syscall.CloseOnExec(startFD)
	starting := os.NewFile(startFD, "start")
	var h handover
	if err := gob.NewDecoder(os.Stdin).Decode(&h); err != nil {
		return fmt.Errorf("%s is started by `ranktop run`, not by hand: %w", SuperviseCommand, err)
	}
	options := supervisor.Options{
		Plan: h.Plan, Folder: h.Folder, Terminals: true, CanAsk: h.CanAsk, Feed: &control.Feed{},
		Listening: func() { starting.Close() },
	}
	var err error
	if h.Again {
		options.Earlier, err = h.Folder.Stored()
	}
	if err == nil {
		_, err = supervisor.Run(options)
	}
	if err != nil {
		_, _ = starting.WriteString(err.Error())
	}
	return err
}

// again starts an ended run anew, from its stored job.
func again(folder runs.Folder) error {
	plan, err := planAgain(folder)
	if err != nil {
		return err
	}
	return revive(folder, plan)
}

func planAgain(folder runs.Folder) (*job.Plan, error) {
	stored, err := job.Load(folder)
	if err != nil {
		return nil, err
	}
	plan, err := stored.Again()
	if err != nil {
		return nil, fmt.Errorf("cannot start run %s again: %w", folder.Name(), err)
	}
	return plan, nil
}

func revive(folder runs.Folder, plan *job.Plan) error {
	lock, err := folder.Lock()
	if err != nil {
		return err
	}
	_ = folder.MarkStarted(time.Now()) // only the order of `ls` depends on it
	return startDetached(handover{Plan: plan, Folder: folder, Again: true, CanAsk: hasTerminal()}, lock)
}

// launchPatience is how long a run that needs no login may take to launch before it is shown anyway.
const launchPatience = 500 * time.Millisecond

// awaitLaunch sees a detached run through its logins, asking ssh's questions on
// the terminal. A run that cannot launch is reported here, and needs no table.
func awaitLaunch(folder runs.Folder) error {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	snapshots, failure := make(chan *snapshot.Run), make(chan error, 1)
	go func() {
		failure <- control.Watch(ctx, folder, func(run *snapshot.Run) bool {
			select {
			case snapshots <- run:
			case <-ctx.Done():
			}
			return true
		})
	}()
	asker, meter := asker{folder: folder}, meter{}
	defer asker.close()
	defer meter.clear()
	var impatient <-chan time.Time
	for {
		select {
		case <-interrupts:
			_, _ = control.Do(folder, control.Request{Op: control.Stop}) // it may have ended
		case <-impatient:
			return nil
		case err := <-failure:
			return err
		case run := <-snapshots:
			busy := slices.ContainsFunc(run.Hosts, func(h snapshot.Host) bool {
				return h.Remote && (h.State == snapshot.HostConnecting || h.State == snapshot.HostUp && h.Detail != "")
			})
			switch {
			case run.State.Over() && !plain.Launched(run):
				meter.clear()
				say(append(plain.Events(run, 0), plain.Summary(run)...)...)
				return codeOf(run)
			case run.Prompt == nil && (plain.Launched(run) || run.Count(snapshot.Starting) > 0):
				return nil
			case busy || run.Prompt != nil || run.State == snapshot.RunStopping:
				impatient = nil
			case impatient == nil:
				impatient = time.After(launchPatience)
			}
			if meter.clear(); run.Prompt == nil && busy {
				meter.show(run.Hosts)
			}
			asker.show(run.Prompt)
		}
	}
}

// show opens the table, and leaves the outcome or the way back on the normal screen.
func show(folder runs.Folder, again func(runs.Folder) error) error {
	last, err := tui.Show(folder, tui.Options{Again: again})
	if last != nil && last.State.Over() && err == nil {
		say(plain.Summary(last)...)
		return codeOf(last)
	}
	if folder.Live() {
		say(fmt.Sprintf("run %s goes on; come back with `ranktop attach %[1]s`", folder.Name()))
	}
	return err
}
