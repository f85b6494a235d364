package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"ranktop/procs/inspect"
	"ranktop/procs/keeper"
	"ranktop/procs/ledger"
)

// pipe is the transport to an agent on this machine.
type pipe struct {
	*hostLink
	mu     sync.Mutex
	keeper int // 0 until there is one
	// exited returns a channel that closes once the keeper has. Nothing waits for that
	// until it is asked, since a thread in wait(2) keeps the Go runtime polling.
	exited func() <-chan struct{}
}

func (p *pipe) open(ctx context.Context, args keeper.Args) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	theirIn, out, errDown := os.Pipe()
	in, theirOut, errUp := os.Pipe()
	defer theirIn.Close()
	defer theirOut.Close()
	command := keeper.Again(args.Words()...)
	command.Stdin, command.Stdout, command.Stderr = theirIn, theirOut, os.Stderr
	if p.Plan.Remote() && p.machine != hookHost {
		command.Env = loginEnvironment()
	}
	err := errors.Join(errDown, errUp)
	if err == nil {
		widen(theirOut)
		err = command.Start()
	}
	if err != nil {
		in.Close()
		out.Close()
		return fmt.Errorf("cannot start an agent: %w", err)
	}
	p.keeper, p.exited = command.Process.Pid, sync.OnceValue(func() <-chan struct{} {
		exited := make(chan struct{})
		go func() {
			_ = command.Wait() // broke tells how it went
			close(exited)
		}()
		return exited
	})
	p.link.Attach(in, out)
	return nil
}

// loginEnvironment is what a fresh login would have, so that this machine's
// ranks get the same variables as those on remote hosts.
func loginEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains([]string{"HOME", "USER", "LOGNAME", "SHELL", "PATH", "LANG", "TMPDIR", "CUDA_VISIBLE_DEVICES"}, name)
	})
}

// broke comes when keeper and agent have both gone, since each holds the pipe.
func (p *pipe) broke(error) error {
	ledger.Await(p.Plan.AgentID(p.machine))
	p.close()
	return errors.New("its agent was killed")
}

func (*pipe) silent(time.Duration) {}

func (p *pipe) close() {
	p.mu.Lock()
	exited := p.exited
	p.mu.Unlock()
	if exited != nil {
		<-exited()
	}
}

// killPatience is how long an agent whose pipe has closed may take to leave.
const killPatience = time.Second

// kill ends an agent that does not answer, which makes its keeper end the rest.
func (p *pipe) kill() {
	p.mu.Lock()
	exited, keeper := p.exited, p.keeper
	p.mu.Unlock()
	if exited == nil {
		return
	}
	select {
	case <-exited():
		return
	case <-time.After(killPatience):
	}
	if p.isGreeted() && slices.Contains(inspect.Children(keeper), p.welcome.PID) {
		if agent, alive := inspect.Find(p.welcome.PID); alive {
			_ = agent.Signal(syscall.SIGKILL)
		}
	}
}
