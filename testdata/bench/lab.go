package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"time"

	"ranktop/testdata/need"
)

// scratchVariable hands the scratch folder to the copy of this program on the lab's head.
const scratchVariable = "RANKTOP_BENCH_SCRATCH"

// errReported is a failure that the copy has already told of.
var errReported = errors.New("failed on the lab's head")

func (b *bench) testlab(verb string, args ...string) *exec.Cmd {
	words := append([]string{verb, b.path("lab")}, args...)
	if verb == "up" {
		words[1], words[2] = words[2], words[1]
	}
	cmd := exec.Command(need.Testdata("bin", "testlab"), words...)
	cmd.Stderr = os.Stderr
	return cmd
}

// moveToLab makes SSH hosts, and runs this program again where ssh reaches
// them. Entering for each command would cost more than some of them take.
func (b *bench) moveToLab(hosts int, interrupts <-chan os.Signal) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "       making %d hosts\n", hosts)
	if err := b.testlab("up", strconv.Itoa(hosts)).Run(); err != nil {
		return fmt.Errorf("testlab up: %w", err)
	}
	defer func() { _ = b.testlab("down").Run() }() // it says what it has left
	head := b.testlab("run", append([]string{self}, os.Args[1:]...)...)
	head.Stdout, head.Env = os.Stdout, append(os.Environ(), scratchVariable+"="+b.scratch)
	if err := head.Start(); err != nil {
		return err
	}
	go func() { _ = head.Process.Signal(<-interrupts) }() // it may have ended
	if head.Wait() != nil {
		return errReported
	}
	return nil
}

// labHosts names n hosts, after skipping some.
func labHosts(skipped, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("lab%d", skipped+i+1))
	}
	return names
}

// upload makes sure that the first hosts have ranktop, as they do after any first run.
func (b *bench) upload(hosts int) error {
	if hosts <= b.uploaded {
		return nil
	}
	defer b.sweep()
	j := job{command: []string{"/bin/true"}, hosts: labHosts(b.uploaded, hosts-b.uploaded), perHost: 1, flags: []string{"--connect-timeout", "5m"}}
	if _, err := b.timed(b.words(ranktop, j), nil, 5*time.Minute); err != nil {
		return err
	}
	b.uploaded = hosts
	return nil
}
