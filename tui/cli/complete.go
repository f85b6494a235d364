package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ranktop/ssh/hostlist"
	"ranktop/supervisor/control"
	"ranktop/supervisor/job"
	"ranktop/supervisor/runs"
)

const wordsOnly = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder

func completeRuns(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	folders, _ := runs.List() // completion has nowhere to report an error
	if len(args) > 0 {
		return nil, wordsOnly
	}
	return startingWith(typed, namesOf(folders)), wordsOnly
}

func startingWith(typed string, words []string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, typed) })
}

// completeRunHosts offers the hosts of the run that a command would act on.
func completeRunHosts(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	names, _ := completeRuns(command, args, typed)
	if folder, err := chooseTarget(args); err == nil && len(args) < 2 {
		if run, err := control.Get(folder); err == nil {
			for _, host := range run.Hosts {
				names = append(names, host.Name)
			}
		}
	}
	return startingWith(typed, names), wordsOnly
}

func completeJobFlags(command *cobra.Command) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		var complete cobra.CompletionFunc
		choice, isChoice := flag.Value.(*job.Choice)
		switch {
		case isChoice:
			complete = cobra.FixedCompletions(choice.Choices, wordsOnly)
		case flag.Name == "host-format":
			complete = cobra.FixedCompletions(hostlist.Formats(), wordsOnly)
		case flag.Name == "hosts":
			complete = completeHosts
		default:
			return
		}
		_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // fails only for an unknown flag
	})
}

// completeHosts offers, for the last item of a list, the hosts of the ssh config and of recent runs.
func completeHosts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var hosts []string
	home, _ := os.UserHomeDir()
	config, _ := os.ReadFile(filepath.Join(home, ".ssh", "config"))
	for line := range strings.Lines(string(config)) {
		if words := strings.Fields(line); len(words) > 1 && strings.EqualFold(words[0], "host") {
			hosts = append(hosts, slices.DeleteFunc(words[1:], func(w string) bool { return strings.ContainsAny(w, "*?!#") })...)
		}
	}
	const recent = 20
	folders, _ := runs.List()
	for _, folder := range folders[:min(len(folders), recent)] {
		stored, _ := job.Load(folder)
		for _, target := range stored.Targets {
			if target.Name != "" {
				hosts = append(hosts, target.Name)
			}
		}
	}
	slices.Sort(hosts)
	hosts = slices.Compact(hosts)
	for i := range hosts {
		hosts[i] = typed[:strings.LastIndexByte(typed, ',')+1] + hosts[i]
	}
	return startingWith(typed, hosts), wordsOnly | cobra.ShellCompDirectiveNoSpace
}
