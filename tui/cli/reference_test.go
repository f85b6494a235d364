package cli

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite docs/reference.md")

func cell(text string) string { return strings.ReplaceAll(text, "|", `\|`) }

// flagTable lists a command's flags, apart from those that it shares with `run`.
func flagTable(command, run *cobra.Command) string {
	var rows []string
	command.Flags().VisitAll(func(f *pflag.Flag) {
		if shared := run.Flags().Lookup(f.Name); f.Hidden || command != run && shared != nil && shared.Usage == f.Usage {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "0", "false", "[]"}, f.DefValue) {
			usage += " (default: " + f.DefValue + ")"
		}
		rows = append(rows, fmt.Sprintf("| `%s` | %s |\n", cell(name), cell(usage)))
	})
	if len(rows) == 0 {
		return ""
	}
	return "\n| flag | meaning |\n| --- | --- |\n" + strings.Join(rows, "")
}

func TestReferencePage(t *testing.T) {
	root := Root()
	run, _, err := root.Find([]string{"run"})
	require.NoError(t, err)
	page := "# Commands and flags\n\n<!-- Made from the commands by `go test ./tui/cli -update`. -->\n\n" +
		"`RUN` is a run's name, and defaults to the newest run. `ranktop` alone lists the runs, `ranktop COMMAND --help` gives examples, " +
		"and `ranktop completion --help` sets up a shell.\n\n| command | does |\n| --- | --- |\n"
	flags := ""
	for _, command := range root.Commands() {
		require.NotEmpty(t, command.Example, "%s has no example", command.Name())
		page += fmt.Sprintf("| `%s` | %s |\n", cell(command.Use), command.Short)
		if table := flagTable(command, run); table != "" {
			flags += "\n## " + command.Name() + "\n" + table
		}
	}
	page += "\nA flag that another command shares with `run` is listed only there.\n" + flags

	const path = "../../docs/reference.md"
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(page), 0o644))
	}
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, page, string(stored), "run `go test ./tui/cli -update`")
}
