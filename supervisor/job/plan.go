package job

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ranktop/procs/wire"
	"ranktop/supervisor/framework"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/secrets"
)

// Plan is a job that has been checked, with all defaults settled.
type Plan struct {
	Spec
	// Given is the job before its defaults were settled.
	Given Spec
	// ID is random, and names the run on its hosts.
	ID string
	// FirstName is the name that the run started with, which its folders on the hosts keep.
	FirstName string
	// Token is random too, and only the workers see it.
	Token string
	// Dir is the folder in which the job was given, and Folder the workers' own.
	Dir, Folder string
	Cast        []Role
	Machines    []Machine
	Slurm       bool
	Environment Environment
	// Secrets are hidden in whatever ranktop repeats of the workers' text.
	Secrets secrets.Values
	// Notes tell the user how doubtful input was read.
	Notes []string
}

// Unlimited is a budget of restarts that never runs out.
const Unlimited = 1 << 30

// impliedRestarts is the budget of a job that asks for restarts and names no number.
const impliedRestarts = 3

// Resolve checks a job that was given in dir, and settles its defaults. It contacts no host.
func Resolve(spec Spec, dir string) (*Plan, error) {
	p := &Plan{Spec: spec, Given: spec, ID: strings.ToLower(rand.Text()[:16]), Token: rand.Text(), Dir: dir}
	if p.Name != "" {
		if err := runs.CheckName(p.Name); err != nil {
			return nil, err
		}
	}
	p.Folder = p.absolute(p.Workdir)
	if p.Framework == framework.Auto && p.Servers > 0 {
		p.Framework = framework.ParameterServer
	}
	for _, step := range []func() error{p.listMachines, p.castRoles, p.checkPreload, p.countSeats, p.checkFiles, p.readEnvironment} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if !p.MaxRestarts.Chosen && (p.OnHang == Restart || p.Straggler.Steps > 0) {
		p.MaxRestarts.N = max(p.MaxRestarts.N, impliedRestarts)
	}
	if p.HangTimeout.Chosen && p.OnHang == Report {
		p.Notes = append(p.Notes, "--hang-timeout does nothing without --on-hang stop or --on-hang restart")
	}
	if first := p.Cast[0].Command[0]; filepath.Base(first) == "torchrun" {
		p.Notes = append(p.Notes, "each worker is a whole torchrun, whose ranks ranktop cannot tell apart; write `ranktop torchrun …` to have them shown")
	}
	if !p.HostTimeout.Chosen {
		if p.HostTimeout.Duration = 12 * time.Hour; p.Tolerant() {
			p.HostTimeout.Duration = time.Minute
		}
	}
	p.HostTimeout.Duration = max(p.HostTimeout.Duration, wire.SilentAfter)
	if !p.Linger.Chosen {
		p.Linger.Duration = max(p.Linger.Duration, p.Describe().Linger)
	}
	return p, nil
}

func (p *Plan) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(p.Dir, path)
}

// Describe returns the plan's framework.
func (p *Plan) Describe() framework.Description { return framework.Named(p.Framework) }

// Elastic reports whether the run may go on with fewer workers.
func (p *Plan) Elastic() bool { return p.Cast[0].Min < p.Cast[0].Count }

// Tolerant reports whether the run may go on without a host.
func (p *Plan) Tolerant() bool { return p.MaxRestarts.N > 0 || p.Elastic() }

// Remote reports whether any host needs a login.
func (p *Plan) Remote() bool {
	return slices.ContainsFunc(p.Machines, func(m Machine) bool { return !m.Local })
}

// Fence is the grace of workers whose host has lost touch. It is short where
// their ranks may start elsewhere, which has to wait for it.
func (p *Plan) Fence() time.Duration {
	if p.Tolerant() {
		return min(p.Grace.Duration, 2*time.Second)
	}
	return p.Grace.Duration
}

// PythonOn is the interpreter for scripts on a machine.
func (p *Plan) PythonOn(machine int) string {
	return cmp.Or(p.Machines[machine].Python, p.Environment.Python)
}

// Pins reports whether any worker is pinned to cores.
func (p *Plan) Pins() bool {
	return slices.ContainsFunc(p.Cast, func(r Role) bool { return r.Cores > 0 })
}

// Needs lists what a machine must have to run these roles. A name with a
// placeholder differs from worker to worker, and is checked as each starts.
func (p *Plan) Needs(machine int, roles []int) (programs, scripts []string) {
	for _, role := range roles {
		command := p.Cast[role].Command
		switch first := command[0]; {
		case len(p.Hooks.BeforeWorker) > 0 && strings.Contains(first, "/"): // it may yet be made
		case IsScript(command):
			programs = append(programs, p.PythonOn(machine))
			if !IsShell(command) && !strings.Contains(first, "{") && len(p.Hooks.BeforeWorker) == 0 {
				scripts = append(scripts, first)
			}
		case !strings.Contains(first, "{"):
			programs = append(programs, first)
		}
	}
	return programs, scripts
}

// AgentID names the agent of a machine.
func (p *Plan) AgentID(machine int) string { return AgentID(p.ID, machine) }

// AgentID names the agent of a machine of the plan with this ID.
func AgentID(id string, machine int) string { return fmt.Sprintf("%s-%d", id, machine) }
