package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"ranktop/procs/inspect/gpu"
	"ranktop/procs/keeper"
	"ranktop/procs/ledger"
	"ranktop/procs/machine"
	"ranktop/procs/ports"
	"ranktop/procs/rendezvous"
	"ranktop/procs/wire"
)

func (a *agent) greet(hello wire.Hello) (wire.Welcome, error) {
	if hello.Protocol != wire.Protocol {
		return wire.Welcome{}, errors.New("the ranktop binary for this host is of another version; build both from the same source")
	}
	welcome := wire.Welcome{PID: os.Getpid()}
	welcome.Binary, _ = keeper.Self() // it has just started this agent
	if hello.Resumable {
		a.link.CrossesNetwork()
		err := keeper.AcceptRelays(a.ID, func(conn net.Conn) { a.link.Attach(conn, conn) })
		if err != nil {
			return welcome, fmt.Errorf("cannot listen for later logins: %w", err)
		}
		memory, _ := ledger.Folder()
		welcome.Warnings = append(welcome.Warnings, machine.LogoutHazards(memory)...)
	}
	a.hello = hello
	if ended := ledger.Sweep(); ended > 0 {
		welcome.Warnings = append(welcome.Warnings, fmt.Sprintf("ended %d processes that a killed run had left", ended))
	}
	if hello.Peers {
		welcome.Addresses = rendezvous.Candidates()
	}
	if hello.Pins {
		welcome.Nodes = machine.Nodes()
	}
	if scratch, err := ledger.Scratch(a.ID); err == nil {
		welcome.Scratch = scratch
	}
	welcome.Cores, welcome.Memory = machine.Cores(), machine.Memory()

	for _, variable := range hello.Env {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value) // the supervisor has checked the names
	}
	if len(hello.PathPrefix) > 0 {
		_ = os.Setenv("PATH", strings.Join(append(hello.PathPrefix, os.Getenv("PATH")), ":"))
	}
	if visible, isSet := os.LookupEnv("CUDA_VISIBLE_DEVICES"); isSet {
		welcome.VisibleGPUs = &visible
	}
	var err error
	if welcome.GPUs, err = gpu.Query(context.Background()); err != nil {
		welcome.Warnings = append(welcome.Warnings, err.Error())
	} else if len(welcome.GPUs) > 0 {
		go a.watchGPUs()
	}
	welcome.Now = time.Now()
	return welcome, nil
}

func (a *agent) prepare(p wire.Prepare) (prepared wire.Prepared, err error) {
	a.closeRendezvous()
	if err := enter(p); err != nil {
		return prepared, err
	}
	a.ports.Release()
	if prepared.Ports, err = a.ports.Take(p.Ports); err != nil {
		return prepared, err
	}
	if p.FreePort != nil {
		if prepared.FreePort, err = a.freePort(*p.FreePort); err != nil {
			return prepared, err
		}
	}
	if p.Listen != nil {
		where := *p.Listen
		if prepared.FreePort != 0 && prepared.FreePort >= where.Ports.First && prepared.FreePort <= where.Ports.Last {
			if where.Ports.First = prepared.FreePort + 1; where.Ports.First > where.Ports.Last {
				where.Ports = wire.PortRange{}
			}
		}
		lead, err := rendezvous.Listen(a.asHost(), where)
		if err != nil {
			return prepared, err
		}
		a.lead.Store(lead)
		prepared.TrackerPort = lead.Port()
	}
	return prepared, nil
}

func (a *agent) freePort(within wire.PortRange) (int, error) {
	if within.First != 0 {
		return ports.FirstOf(within.First, within.Last, ports.CheckListen)
	}
	taken, err := a.ports.Take(1)
	if err != nil {
		return 0, err
	}
	return taken[0], nil
}

// enter goes to the working folder, and checks that the job's programs are there.
func enter(p wire.Prepare) error {
	if err := os.Chdir(string(p.Workdir)); err != nil {
		return fmt.Errorf("cannot enter the working folder %s (%w); name another with --workdir, or ship files with --file", p.Workdir, errors.Unwrap(err))
	}
	_ = os.Setenv("PWD", string(p.Workdir))
	for _, program := range p.Programs {
		if _, err := findProgram(program); err != nil {
			return err
		}
	}
	for _, script := range p.Scripts {
		if _, err := os.Stat(script); err != nil {
			return cannotRun(script, err)
		}
	}
	return nil
}

func findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err == nil || errors.Is(err, exec.ErrDot) {
		return path, nil
	}
	failure := cannotRun(name, err)
	if _, err := os.Stat(name); err == nil && !strings.Contains(name, "/") {
		failure.Text += fmt.Sprintf("; for the file in the working folder, write ./%s", name)
	}
	return "", failure
}

// cannotRun words a failure to start, with the exit code that a shell would give.
func cannotRun(program string, err error) wire.Failure {
	for inner := err; inner != nil; inner = errors.Unwrap(err) {
		err = inner
	}
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return wire.Failure{Code: 127, Text: fmt.Sprintf("%s: command not found in PATH%s", program, likelyMistake(program))}
	case errors.Is(err, fs.ErrNotExist):
		text := fmt.Sprintf("%s: no such file%s", program, likelyMistake(program))
		if _, err := os.Stat(program); err == nil {
			text = fmt.Sprintf("%s: its interpreter is not found; check its #! line, and that it has no Windows line ends", program)
		}
		return wire.Failure{Code: 127, Text: text}
	case errors.Is(err, fs.ErrPermission):
		return wire.Failure{Code: 126, Text: fmt.Sprintf("%s: permission denied; try `chmod +x %[1]s`", program)}
	case isShortage(err):
		return wire.Failure{Text: fmt.Sprintf("%s: %v; raise the host's limits (`ulimit -Hn`, `ulimit -u`), or run fewer workers on it", program, err)}
	}
	return wire.Failure{Code: 126, Text: fmt.Sprintf("%s: %v; a script needs a #! line", program, err)}
}

// likelyMistake is advice on a program or script that is not there, or "".
func likelyMistake(name string) string {
	if _, err := os.Stat(filepath.Base(name)); err == nil && strings.Contains(name, "/") {
		return "; the working folder has " + filepath.Base(name)
	}
	if strings.Contains(name, " ") {
		return "; leave out the quotes around a command, or put sh -c before it"
	}
	return ""
}
