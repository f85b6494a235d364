package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"ranktop/supervisor/runs"
	"ranktop/tui/report"
)

func reportCommand() *cobra.Command {
	var path string
	command := onRun(&cobra.Command{
		Use: "report [RUN]", Short: "Write a bundle to attach to a bug report",
		Long: "Write a run's verdict, stacks, events, log tails and versions to a .tar.gz, with what\n" +
			"looks like a secret masked. Read it before you share it.",
		Example: "  ranktop report\n  ranktop report train-7kq2 -o /tmp/hang.tar.gz",
	}, chooseRun, func(folder runs.Folder) error {
		run, stacks, err := explain(folder, false)
		if err != nil {
			return err
		}
		bundle := report.Bundle{Run: statusOf(run).Run, Version: version(), Why: explanation(run, stacks), Events: timeline(run)}
		written, err := writeNew(path, "ranktop-report-"+folder.Name(), ".tar.gz", bundle.Write)
		if err != nil {
			return fmt.Errorf("cannot write the report: %w; name another file with -o", err)
		}
		fmt.Println(written)
		return nil
	})
	command.Flags().StringVarP(&path, "output", "o", "", "the `FILE` to write, which must not exist (default: ranktop-report-RUN.tar.gz)")
	return command
}

// writeNew writes a file that does not exist yet: the given one, or else the first free stem-N.
func writeNew(given, stem, extension string, write func(io.Writer) error) (string, error) {
	path := cmp.Or(given, stem+extension)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	for n := 2; given == "" && errors.Is(err, fs.ErrExist); n++ {
		path = fmt.Sprintf("%s-%d%s", stem, n, extension)
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
	if err != nil {
		return "", err
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return path, nil
}
