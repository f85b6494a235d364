// Package pasted turns the command lines of other launchers into jobs.
package pasted

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"ranktop/ssh/hostlist"
	"ranktop/supervisor/job"
)

// Line is another launcher's command line, whose flags stand beside ranktop's own.
type Line interface {
	// Flags adds the launcher's flags to a set that has those of job.Spec.
	Flags(flags *pflag.FlagSet)
	// Translate completes the job from the parsed flags and the words after them.
	// The notes tell the user what is done otherwise than the launcher would.
	Translate(spec *job.Spec, words []string) (notes []string, err error)
}

// line is what both launchers' lines have.
type line struct {
	flags *pflag.FlagSet
	// names are the launcher's flags.
	names []string
	notes []string
}

// adopt adds the launcher's flags to ranktop's, and lets them be spelled as
// Python's argparse does: with underscores, or cut short. Those that are named
// as shared mean the same in both, and ranktop declares them.
func (l *line) adopt(flags, launchers *pflag.FlagSet, shared ...string) {
	l.flags, l.names = flags, shared
	launchers.SortFlags = false
	launchers.VisitAll(func(flag *pflag.Flag) {
		l.names = append(l.names, flag.Name)
		flag.Hidden = flag.Usage == ""
	})
	known := map[string]bool{"help": true}
	flags.VisitAll(func(flag *pflag.Flag) {
		known[flag.Name] = true
		flag.Hidden = !slices.Contains(shared, flag.Name) && !slices.Contains([]string{"hosts", "hostfile", "name", "plain", "detach", "dry-run"}, flag.Name)
	})
	flags.AddFlagSet(launchers)
	flags.SetInterspersed(false)
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		name = strings.ReplaceAll(name, "_", "-")
		longer := slices.DeleteFunc(slices.Clone(l.names), func(whole string) bool { return !strings.HasPrefix(whole, name) })
		if len(longer) == 1 && !known[name] {
			name = longer[0]
		}
		return pflag.NormalizedName(name)
	})
}

// given reports whether a flag was set, on the line or in a job file.
func (l *line) given(name string) bool { return l.flags.Changed(name) || l.differs(name) }

func (l *line) text(name string) string { return l.flags.Lookup(name).Value.String() }

// differs reports whether a flag has another value than its default.
func (l *line) differs(name string) bool { return l.text(name) != l.flags.Lookup(name).DefValue }

func (l *line) note(format string, args ...any) {
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}

// unused notes those of the named flags that are set to no purpose.
func (l *line) unused(why string, names ...string) {
	var set []string
	for _, name := range names {
		if l.differs(name) {
			set = append(set, "--"+name)
		}
	}
	if len(set) > 0 {
		l.note("%s: no effect, since %s", strings.Join(set, ", "), why)
	}
}

// refusal is a flag that cannot be honoured.
type refusal struct{ name, instead string }

func (r refusal) Error() string { return fmt.Sprintf("--%s cannot be honoured; %s", r.name, r.instead) }

// refuse returns the first of the refusals whose flag is set.
func (l *line) refuse(refusals ...refusal) error {
	for _, r := range refusals {
		if l.differs(r.name) {
			return r
		}
	}
	return nil
}

// setDefault adds a variable, unless --env has it too.
func setDefault(spec *job.Spec, variable string) { spec.Env = slices.Insert(spec.Env, 0, variable) }

func namesHosts(spec *job.Spec) bool { return spec.Hosts != "" || spec.Hostfile != "" }

// stayHere keeps a job on this machine, inside a Slurm allocation too.
func stayHere(spec *job.Spec, workers int) {
	if os.Getenv("SLURM_JOB_NODELIST") != "" {
		spec.Hosts = "localhost slots=" + strconv.Itoa(workers)
	}
}

// keepTo narrows a job to some of the nodes of its allocation. The user's own filter stands.
func keepTo(spec *job.Spec, nodes []hostlist.Host) {
	if spec.Include != "" || spec.Exclude != "" {
		return
	}
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	spec.Include = strings.Join(names, "@")
}
