package soak

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
)

// linkCommand makes the test binary a stand-in for ssh: `link HOST COMMAND`.
const linkCommand = "link"

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == linkCommand {
		if err := link(os.Args[3]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(255)
		}
		return
	}
	m.Run()
}

// link carries the bytes of a command that runs in a session of its own. So, as
// with ssh, killing it cuts the connection, and freezing it makes the host silent.
func link(command string) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // like ssh, it carries one way on when the other has closed
	far := exec.Command(command)
	far.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	in, err := far.StdinPipe()
	if err != nil {
		return err
	}
	far.Stdout, far.Stderr = copied{os.Stdout}, copied{os.Stderr}
	if err := far.Start(); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(in, os.Stdin) // either end may go
		in.Close()
	}()
	return far.Wait()
}

// copied keeps exec from handing the file itself to the child.
type copied struct{ io.Writer }
