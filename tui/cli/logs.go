package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"ranktop/supervisor/control"
	"ranktop/supervisor/logs"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/tui/plain"
)

type logChoice struct {
	worker          workerFlags
	attempt         int
	follow, stamped bool
	events          bool // ranktop's own lines too
}

func logsCommand() *cobra.Command {
	var choice logChoice
	command := onRun(&cobra.Command{
		Use: "logs [RUN]", Short: "Print what the workers have printed",
		Long: "Print what the workers have printed, stdout to stdout and stderr to stderr. One rank's\n" +
			"output has no prefix, and reaches a file or pipe byte for byte.",
		Example: "  ranktop logs -f\n  ranktop logs --rank 2 --attempt 1 2>&1 | less",
	}, chooseRun, func(folder runs.Folder) error {
		_, err := printLogs(folder, choice)
		return err
	})
	choice.worker.declare(command, "print only this `RANK`")
	command.Flags().IntVar(&choice.attempt, "attempt", 0, "print only attempt `N` (default: all, in order)")
	command.Flags().BoolVarP(&choice.follow, "follow", "f", false, "go on until the run ends")
	command.Flags().BoolVarP(&choice.stamped, "timestamps", "t", false, "start each line with its time")
	return command
}

const followInterval = 50 * time.Millisecond

func printLogs(folder runs.Folder, choice logChoice) (*snapshot.Run, error) {
	run, err := control.Get(folder)
	if err != nil {
		return nil, err
	}
	id, err := choice.worker.id(run.Roles)
	if err != nil {
		return nil, err
	}
	latest := run.Attempt
	for i := range run.Workers {
		latest = max(latest, run.Workers[i].Attempt)
	}
	if choice.attempt < 0 || choice.attempt > latest && (run.State.Over() || !choice.follow) {
		return nil, fmt.Errorf("there is no attempt %d; the latest is %d", choice.attempt, latest)
	}
	prefixes := orEmpty(run.Roles)
	if id != control.AllWorkers {
		prefixes = nil
	}
	printer := plain.NewPrinter(os.Stdout, os.Stderr, prefixes)
	printer.Stamped = choice.stamped
	defer printer.Close(nil)
	defer printer.Flush(nil)
	files := map[logs.Stream]*os.File{logs.Stdout: os.Stdout, logs.Stderr: os.Stderr, logs.Tracker: os.Stdout}
	raw := map[logs.Stream]bool{}
	for stream, file := range files {
		raw[stream] = prefixes == nil && !choice.stamped && !isTerminal(file)
	}

	reader := logs.NewReader(logs.Store{Folder: folder, Roles: run.Roles})
	defer reader.Close()
	var feed control.Feed
	feed.Publish(run)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	if choice.follow {
		go func() {
			_ = control.Watch(ctx, folder, func(run *snapshot.Run) bool { // it has just been read without error
				feed.Publish(run)
				return true
			})
		}()
	}
	for next, told := 0, 0; ; time.Sleep(followInterval) {
		run, _ = feed.Latest() // before the logs, which are whole once the run is over
		next, err = reader.Each(next, func(chunk logs.Chunk) bool {
			return (id == control.AllWorkers || chunk.Worker == id) && (choice.attempt == 0 || chunk.Attempt == choice.attempt)
		}, func(chunk logs.Chunk, data []byte) error {
			if raw[chunk.Stream] {
				_, err := files[chunk.Stream].Write(data)
				return err
			}
			printer.Output(chunk.Source, chunk.At, data, nil)
			return nil
		})
		if choice.events {
			printer.Say(nil, plain.Events(run, told)...)
			told = run.LastEvent()
		}
		if err != nil || !choice.follow || run.State.Over() {
			return run, err
		}
	}
}
