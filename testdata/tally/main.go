// Command tally runs `go test` with its own arguments. It prints what failed, what
// was skipped and why, and the totals. In CI a skipped test fails it.
package main

import (
	"fmt"
	"os"
	"os/exec"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		os.Exit(1)
	}
}

func run(args []string) error {
	tests := exec.Command("go", append([]string{"test", "-json"}, args...)...)
	tests.Stderr = os.Stderr
	events, err := tests.StdoutPipe()
	if err == nil {
		err = tests.Start()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return err
	}
	t := newTally(os.Stdout)
	t.read(events)
	err = tests.Wait()
	t.summarise()
	if err == nil && t.skipped > 0 && os.Getenv("CI") != "" {
		err = fmt.Errorf("CI may skip nothing, and %d tests were skipped", t.skipped)
		fmt.Fprintln(os.Stderr, err)
	}
	return err
}
