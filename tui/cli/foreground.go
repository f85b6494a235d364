package cli

import (
	"context"
	"os"
	"sync"
	"time"

	"ranktop/procs/wire"
	"ranktop/supervisor"
	"ranktop/supervisor/control"
	"ranktop/supervisor/job"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/tui/plain"
)

// blockedScreenPatience is how long a stopped run waits for a reader that has stopped reading.
const blockedScreenPatience = 2 * time.Second

// runPlain supervises a run in this process, as batch systems expect.
func runPlain(plan *job.Plan, folder runs.Folder) error {
	printer := plain.NewPrinter(os.Stdout, os.Stderr, plan.Roster())
	feed, asker := &control.Feed{}, asker{folder: folder}
	hurry := make(chan struct{})
	ctx, ended := context.WithCancel(context.Background())
	told := 0
	var telling sync.WaitGroup
	telling.Go(func() {
		defer asker.close()
		for {
			run, changed := feed.Latest()
			if run != nil {
				printer.Say(hurry, plain.Events(run, told)...)
				told = run.LastEvent()
				asker.show(run.Prompt)
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	})
	options := supervisor.Options{
		Plan: plan, Folder: folder, CanAsk: plan.Remote() && hasTerminal(), Feed: feed,
		Output: func(o wire.Output, hurry <-chan struct{}) { printer.Output(o.Source, o.At, o.Data, hurry) },
	}
	if !isTerminal(os.Stdin) {
		options.Stdin = os.Stdin
	}
	last, err := supervisor.Run(options)
	ended()
	if err != nil {
		return err
	}
	if last.State == snapshot.RunStopped {
		time.AfterFunc(blockedScreenPatience, func() { close(hurry) })
	}
	telling.Wait()
	printer.Flush(hurry)
	printer.Say(hurry, append(plain.Events(last, told), plain.Summary(last)...)...)
	printer.Close(hurry)
	return codeOf(last)
}

// codeOf is the exit code of an ended run, as an error.
func codeOf(run *snapshot.Run) error {
	if run.ExitCode == nil {
		return exitCode(ownFault)
	}
	return exitCode(*run.ExitCode)
}
