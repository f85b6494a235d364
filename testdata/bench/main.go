// Command bench times ranktop beside its peers and the floor, and prints
// Markdown tables. It needs Linux, and root for the rows that use SSH.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"syscall"
	"time"

	"ranktop/testdata/need"
)

type options struct {
	rows, tools *regexp.Regexp
	rounds      int
	binary      string
	list        bool
}

func main() {
	o := options{rows: regexp.MustCompile(""), tools: regexp.MustCompile("")}
	pattern := func(into **regexp.Regexp) func(string) error {
		return func(text string) (err error) {
			*into, err = regexp.Compile("(?i)" + text)
			return err
		}
	}
	flag.Func("rows", "measure the rows whose \"section: title\" matches this `regexp`", pattern(&o.rows))
	flag.Func("tools", "measure the columns that match this `regexp`", pattern(&o.tools))
	flag.IntVar(&o.rounds, "rounds", 0, "measure each row `N` times (default: the row's own number)")
	flag.StringVar(&o.binary, "binary", "", "the `path` of ranktop (default: what make build makes)")
	flag.BoolVar(&o.list, "list", false, "list the rows and measure nothing")
	flag.Parse()
	if err := run(o); errors.Is(err, errReported) {
		os.Exit(1)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; choose rows with -rows", flag.Arg(0))
	}
	b := &bench{options: o, measured: map[string]samples{}}
	chosen := b.choose([]section{
		{"Local", b.local()}, {"SSH", b.remote()}, {"Real jobs", b.realJobs()}, {"Screen", b.screen()},
		{"Commands", b.commands()}, {"Scale", b.scale()}, {"Survivors", b.survivors()},
	})
	if len(chosen) == 0 {
		return fmt.Errorf("no row matches %s; -list shows them", o.rows)
	}
	if o.list {
		for _, s := range chosen {
			for _, e := range s.experiments {
				for _, r := range e.rows {
					fmt.Printf("%s: %s\n", s.title, r.title)
				}
			}
		}
		return nil
	}
	leave, err := b.enter()
	if err != nil {
		return err
	}
	defer leave()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	if hosts := hostsFor(chosen); hosts > 0 && !b.onHead {
		if os.Geteuid() != 0 {
			return errors.New("the rows that use SSH need root for their lab; choose others with -rows")
		}
		return b.moveToLab(hosts, interrupts)
	}
	done := make(chan error, 1)
	go func() { done <- b.report(chosen) }()
	select {
	case err = <-done:
		return err
	case <-interrupts:
		return errors.New("interrupted")
	}
}

// choose keeps the experiments that fill a wanted row.
func (b *bench) choose(sections []section) (chosen []section) {
	for _, s := range sections {
		s.experiments = slices.DeleteFunc(s.experiments, func(e experiment) bool {
			return !slices.ContainsFunc(e.rows, func(r row) bool { return b.rows.MatchString(s.title + ": " + r.title) })
		})
		if len(s.experiments) > 0 {
			chosen = append(chosen, s)
		}
	}
	return chosen
}

func hostsFor(sections []section) (most int) {
	for _, s := range sections {
		for _, e := range s.experiments {
			most = max(most, e.hosts)
		}
	}
	return most
}

// report prints a table for each section. A missed target is a result; ranktop failing is an error.
func (b *bench) report(sections []section) error {
	began := time.Now()
	var failures []error
	for _, s := range sections {
		t := table{title: s.title}
		for _, e := range s.experiments {
			fmt.Fprintf(os.Stderr, "%4.0fs  %s: %s\n", time.Since(began).Seconds(), s.title, e.rows[0].title)
			outcomes := b.conduct(e)
			if ours := outcomes[ranktop]; ours != nil && ours.err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", e.rows[0].title, ours.err))
			}
			t.add(e, outcomes, b.measured)
		}
		fmt.Println(t)
	}
	fmt.Printf("Medians on %d cores, measured in %s. A tool that has \"hung\" was past the row's time limit.\n", runtime.NumCPU(), time.Since(began).Round(time.Second))
	for _, t := range allTools {
		if !t.installed() {
			fmt.Printf("%s is not installed.\n", t)
		}
	}
	return errors.Join(failures...)
}

// install copies ranktop into the scratch folder, where a rebuild cannot change it.
func (b *bench) install() error {
	source := b.binary
	if source == "" {
		checkout := filepath.Dir(need.Testdata())
		if out, err := exec.Command("make", "-C", checkout, "build").CombinedOutput(); err != nil {
			return fmt.Errorf("make build: %w\n%s", err, out)
		}
		source = filepath.Join(checkout, "bin", "ranktop")
	}
	program, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	return os.WriteFile(b.path("ranktop"), program, 0o755)
}
