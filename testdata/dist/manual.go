package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// page is one man page for all commands, in the macros of man(7).
type page struct {
	strings.Builder
	// explained holds the flags so far, by name and usage.
	explained map[[2]string]bool
}

func manual(root *cobra.Command, version string, date time.Time) string {
	p := page{explained: map[[2]string]bool{}}
	p.macro("nr HY 0") // a hyphenated flag cannot be searched for
	p.macro(fmt.Sprintf(`TH RANKTOP 1 %s "ranktop %s"`, date.Format(time.DateOnly), version))
	p.macro("nh")
	p.macro("SH NAME")
	p.text("ranktop - " + root.Short)
	p.macro("SH SYNOPSIS")
	p.text("ranktop [COMMAND] [flags]")
	p.macro("SH DESCRIPTION")
	p.describe(root)
	p.macro("SH COMMANDS")
	for _, command := range root.Commands() {
		if command.IsAvailableCommand() {
			p.macro("SS")
			p.text(command.UseLine())
			p.describe(command)
			p.flags(command)
		}
	}
	p.macro("SH SEE ALSO")
	p.text("The manual in share/doc/ranktop, beside this page's share/man.")
	return p.String()
}

func (p *page) macro(line string) { p.WriteString("." + line + "\n") }

// text keeps what roff would take for a request, an escape or typography.
func (p *page) text(text string) {
	literal := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "…", "...")
	for line := range strings.SplitSeq(text, "\n") {
		if line == "" {
			p.macro("sp")
		} else {
			p.WriteString(`\&` + literal.Replace(line) + "\n")
		}
	}
}

func (p *page) describe(command *cobra.Command) {
	p.text(cmp.Or(command.Long, command.Short+"."))
	if command.Example != "" {
		p.macro("PP")
		p.macro("EX")
		p.text(command.Example)
		p.macro("EE")
	}
}

// manyFlags is the number of a command's flags from which those of an earlier command are only named.
const manyFlags = 20

func (p *page) flags(command *cobra.Command) {
	var flags []*pflag.Flag
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			flags = append(flags, flag)
		}
	})
	var inherited []string
	for _, flag := range flags {
		key := [2]string{flag.Name, flag.Usage}
		if p.explained[key] && len(flags) >= manyFlags {
			inherited = append(inherited, "--"+flag.Name)
			continue
		}
		p.explained[key] = true
		value, usage := pflag.UnquoteUsage(flag)
		names := strings.TrimSpace("--" + flag.Name + " " + value)
		if flag.Shorthand != "" {
			names = "-" + flag.Shorthand + ", " + names
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			usage += " (default: " + flag.DefValue + ")"
		}
		p.macro("TP")
		p.macro("B")
		p.text(names)
		p.text(usage)
	}
	if inherited != nil {
		p.macro("PP")
		p.text("As above: " + strings.Join(inherited, ", ") + ".")
	}
}
