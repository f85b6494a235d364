package snapshot

import (
	"fmt"
	"strconv"
	"strings"

	"ranktop/supervisor/ranks"
)

// The roles that ranktop knows by name.
const (
	WorkerRole    = "worker"
	ServerRole    = "server"
	SchedulerRole = "scheduler"
	MasterRole    = "master"
)

// Role is a command and the most workers that may run it.
type Role struct {
	Name    string   `json:"name"`
	Count   int      `json:"count"`
	Command []string `json:"command"` // without secrets
}

// Roles numbers all workers of a run: IDs count through the roles in order.
type Roles []Role

// Total is the number of IDs.
func (r Roles) Total() int {
	n := 0
	for _, role := range r {
		n += role.Count
	}
	return n
}

// Locate returns the role and rank behind an ID.
func (r Roles) Locate(id int) (Role, int) {
	for _, role := range r {
		if id < role.Count {
			return role, id
		}
		id -= role.Count
	}
	return Role{Name: WorkerRole}, id
}

// ID is the reverse of Locate. An empty name means the first role.
func (r Roles) ID(name string, rank int) (int, error) {
	if len(r) == 0 && rank >= 0 { // the journal has lost them
		return rank, nil
	}
	first := 0
	var names []string
	for _, role := range r {
		if name == "" || role.Name == name {
			if rank < 0 || rank >= role.Count {
				return 0, fmt.Errorf("there is no %s %d: the ranks are 0 to %d", role.noun(), rank, role.Count-1)
			}
			return first + rank, nil
		}
		first += role.Count
		names = append(names, role.Name)
	}
	return 0, fmt.Errorf("there is no role %q: this run has %s", name, strings.Join(names, ", "))
}

func (r Role) noun() string {
	if r.Name == WorkerRole {
		return "rank"
	}
	return r.Name
}

// unique roles need no number.
func (r Role) unique() bool {
	return r.Count == 1 && (r.Name == MasterRole || r.Name == SchedulerRole)
}

// Tag is a worker's shortest name, as in a log prefix: "2", "server 1", "master".
func (r Roles) Tag(id int) string {
	if role, rank := r.Locate(id); role.Name == WorkerRole {
		return strconv.Itoa(rank)
	}
	return r.Label(id)
}

// Label names workers in a sentence: "rank 2", "ranks 0-1,3 and server 1", "master".
func (r Roles) Label(ids ...int) string {
	byRole := map[string][]int{}
	for _, id := range ids {
		role, rank := r.Locate(id)
		byRole[role.Name] = append(byRole[role.Name], rank)
	}
	var parts []string
	for _, role := range r {
		switch members := byRole[role.Name]; {
		case len(members) == 0:
		case role.unique():
			parts = append(parts, role.Name)
		case len(members) == 1:
			parts = append(parts, role.noun()+" "+ranks.Format(members))
		default:
			parts = append(parts, strings.TrimSuffix(role.noun(), "s")+"s "+ranks.Format(members))
		}
	}
	if n := len(parts); n > 2 {
		parts = []string{strings.Join(parts[:n-1], ", "), parts[n-1]}
	}
	return strings.Join(parts, " and ")
}
