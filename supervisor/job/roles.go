package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ranktop/procs/inspect/gpu"
	"ranktop/supervisor/framework"
	"ranktop/supervisor/secrets"
	"ranktop/supervisor/snapshot"
)

// Role is a checked role. The first of a plan is the one that -n counts.
type Role struct {
	Name       string
	Command    []string
	Min, Count int
	Env        []string
	Ready      framework.Ready
	Resources
	// Service roles are stopped once the others have finished.
	Service bool
	// Member roles have a rank at the tracker.
	Member bool
}

// Leads reports whether the role's end ends the run.
func (r *Role) Leads() bool { return r.Name == snapshot.MasterRole }

// Late roles start once all others are ready.
func (r *Role) Late() bool { return r.Leads() && !r.Member }

// takesSlots reports whether the role's workers count against their hosts' slots.
func (r *Role) takesSlots() bool { return r.Member && !r.Leads() }

// Kind groups the roles whose workers share one numbering of LOCAL_RANK. It is 0 for all that take slots.
func (p *Plan) Kind(role int) int {
	if p.Cast[role].takesSlots() {
		return 0
	}
	return role
}

// Roster returns the roles as views know them.
func (p *Plan) Roster() snapshot.Roles {
	roles := make(snapshot.Roles, len(p.Cast))
	for i, role := range p.Cast {
		roles[i] = snapshot.Role{Name: role.Name, Count: role.Count, Command: secrets.Command(role.Command)}
		if shown := roles[i].Command; len(shown) > 1 && shown[0] == Self {
			shown[0], shown[1] = "ranktop", strings.TrimLeft(shown[1], "_") // as the user would type it
		}
	}
	return roles
}

func (p *Plan) seated() int {
	n := 0
	for _, role := range p.Cast {
		if role.takesSlots() {
			n += role.Count
		}
	}
	return n
}

// roleSpecs merges the roles that flags imply with the [[role]] tables.
func (p *Plan) roleSpecs() []RoleSpec {
	specs := slices.Clone(p.Roles)
	role := func(name string) *RoleSpec {
		i := slices.IndexFunc(specs, func(r RoleSpec) bool { return r.Name == name })
		if i < 0 {
			i, specs = len(specs), append(specs, RoleSpec{Name: name})
		}
		return &specs[i]
	}
	if !slices.ContainsFunc(specs, func(r RoleSpec) bool { return !r.isService() && r.Name != snapshot.MasterRole }) {
		role(snapshot.WorkerRole)
	}
	if p.Servers > 0 {
		role(snapshot.ServerRole).Count = Range{p.Servers, p.Servers}
	}
	if p.Describe().Scheduler {
		role(snapshot.SchedulerRole)
	}
	if p.Master != "" {
		role(snapshot.MasterRole).Command = ShellCommand(p.Master)
	}
	slices.SortStableFunc(specs, func(a, b RoleSpec) int { return cmp.Compare(a.order(), b.order()) })
	if p.Workers.Max > 0 {
		specs[0].Count = p.Workers
	}
	return specs
}

func (r RoleSpec) isService() bool {
	return r.Service || r.Name == snapshot.ServerRole || r.Name == snapshot.SchedulerRole || r.Name == "ps"
}

func (r RoleSpec) order() int {
	switch {
	case r.Name == snapshot.MasterRole:
		return 3
	case r.isService():
		return 2
	case r.Name == snapshot.WorkerRole:
		return 0
	}
	return 1
}

// maxRoles is far above any job's, and keeps what is done for each pair of roles short.
const maxRoles = 256

func (p *Plan) castRoles() error {
	if len(p.Roles) > maxRoles {
		return fmt.Errorf("%d roles are more than the limit of %d; let one role have many workers, which {rank} tells apart", len(p.Roles), maxRoles)
	}
	if p.Servers < 0 || p.Servers > MaxWorkers {
		return fmt.Errorf("--servers takes a number from 0 to %d", MaxWorkers)
	}
	specs := p.roleSpecs()
	for i, spec := range specs {
		role := Role{
			Name: spec.Name, Command: spec.Command, Min: spec.Count.Min, Count: spec.Count.Max, Env: spec.Env,
			Service: spec.isService(), Member: spec.order() < 2 || spec.Joins, Resources: spec.Resources,
		}
		if len(role.Command) == 0 {
			role.Command = p.Command
		}
		if len(role.Command) == 0 && role.Service {
			role.Command = specs[0].Command
		}
		if i > 0 {
			role.Count = max(role.Count, 1)
		}
		role.Ready = framework.Ready(cmp.Or(spec.Ready, string(framework.Started)))
		if role.takesSlots() {
			role.Ready = framework.Ready(cmp.Or(spec.Ready, p.Ready, string(p.Describe().Ready)))
			role.Cores, role.Memory, role.GPUs = cmp.Or(role.Cores, p.Cores), cmp.Or(role.Memory, p.Memory), cmp.Or(role.GPUs, p.GPUs)
		}
		if err := p.check(role, i == 0); err != nil {
			if len(specs) > 1 || len(p.Roles) > 0 {
				err = fmt.Errorf("role %q: %w", role.Name, err)
			}
			return err
		}
		p.Cast = append(p.Cast, role)
	}
	return nil
}

func (p *Plan) check(role Role, first bool) error {
	const nameCharacters = "abcdefghijklmnopqrstuvwxyz0123456789_-"
	switch {
	case role.Name == "" || len(role.Name) > 32 || strings.Trim(role.Name, nameCharacters) != "":
		return errors.New("give it a name of up to 32 lower-case letters, digits, _ and -")
	case slices.ContainsFunc(p.Cast, func(r Role) bool { return r.Name == role.Name }):
		return errors.New("two roles have this name; rename one")
	case len(role.Command) == 0 || role.Command[0] == "":
		return errors.New("there is no command to run; give one, as in `ranktop run -n 4 train.py`, or as command = […] in the job file")
	case slices.ContainsFunc(role.Command, func(word string) bool { return strings.Contains(word, "\x00") }):
		return errors.New("a command cannot hold a NUL character")
	case role.Service && first:
		return errors.New("the run needs a role to wait for; leave service out of this one, or add another")
	case role.Service && role.Member && !role.Leads():
		return errors.New("a service has no rank at the tracker; leave joins out")
	case !first && role.Min != 0 && role.Min < role.Count:
		return errors.New("only the first role can have a count of MIN:MAX")
	case role.Count > 1 && (role.Leads() || role.Name == snapshot.SchedulerRole):
		return errors.New("there can be only one; leave its count out")
	case role.Cores < 0:
		return errors.New("--cores takes a number, 1 or more")
	case role.Ready == framework.Joined && (!p.Describe().Tracker || !role.Member):
		return fmt.Errorf("it has no tracker to join under --framework %s; use --ready started or listening", p.Framework)
	}
	if role.GPUs != "" {
		if _, err := gpu.ParseSpec(role.GPUs); err != nil {
			return fmt.Errorf("--gpus: %w", err)
		}
	}
	return nil
}
