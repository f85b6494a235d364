// Package framework describes what each training framework expects of its launcher.
package framework

import (
	"cmp"
	"encoding/json"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"ranktop/supervisor/snapshot"
)

// Ready is the moment from which a worker counts as ready.
type Ready string

// The choices of --ready.
const (
	Started   Ready = "started"
	Listening Ready = "listening" // on its reserved port
	Joined    Ready = "joined"
)

// Description is one framework.
type Description struct {
	Name string
	// Tracker is set when ranktop serves the rendezvous. Otherwise MASTER_PORT is left free.
	Tracker bool
	// MustJoin is set when workers that never join have each trained alone.
	MustJoin bool
	Ready    Ready
	Linger   time.Duration
	// Scheduler adds a process of the same command that the others find each other through.
	Scheduler bool
	// SharesPorts is set when workers are told each other's ports in advance,
	// so that one cannot move to another port alone.
	SharesPorts bool
	// Variables are those beyond the ones that every worker gets.
	Variables func(Worker) []string
	// Defaults are variables that yield to the user's own.
	Defaults func(Worker) []string
}

// Worker is what a Description may tell a worker.
type Worker struct {
	Role                      string
	Rank                      int // in its role
	WorldRank, WorldSize      int
	LocalRank, LocalWorldSize int
	Address                   string
	Port                      int
	// Lead is MASTER_ADDR and MASTER_PORT.
	Lead string
	// Endpoints holds host:port by role and rank.
	Endpoints map[string][]string
	// GPUs counts those that are its alone.
	GPUs int
	// Inherited names the user's variables that travel to all hosts.
	Inherited []string
}

// The frameworks that other packages name.
const (
	Auto            = "auto"
	MPI             = "mpi"
	ParameterServer = "ps"
)

var all = []Description{
	{Name: Auto, Tracker: true, Ready: Started},
	{Name: "torch", Tracker: true, Ready: Joined},
	{Name: "xgboost", Tracker: true, MustJoin: true, Ready: Joined},
	{Name: MPI, Tracker: true, MustJoin: true, Ready: Joined, Variables: mpich},
	{Name: "lightgbm", Ready: Started, SharesPorts: true},
	{Name: "catboost", Ready: Listening, Linger: 40 * time.Second},
	{Name: "jax", Ready: Started, Variables: jax, Defaults: jaxDevices},
	{Name: "tensorflow", Ready: Started, SharesPorts: true, Variables: tensorflow},
	{Name: ParameterServer, Ready: Started, Linger: 5 * time.Second, Scheduler: true, Variables: parameterServer},
	{Name: "none", Ready: Started},
}

// Names lists the values of --framework.
func Names() []string {
	var names []string
	for _, d := range all {
		names = append(names, d.Name)
	}
	return names
}

// Named returns the framework with one of Names.
func Named(name string) Description {
	return all[slices.IndexFunc(all, func(d Description) bool { return d.Name == name })]
}

func mpich(w Worker) []string {
	return []string{
		"PMI_PORT=" + w.Lead, "PMI_ID=" + strconv.Itoa(w.WorldRank),
		"MPI_LOCALRANKID=" + strconv.Itoa(w.LocalRank), "MPI_LOCALNRANKS=" + strconv.Itoa(w.LocalWorldSize),
	}
}

// jax has no variables for a process's number, so it is made to detect Open MPI.
func jax(w Worker) []string {
	return []string{
		"JAX_COORDINATOR_ADDRESS=" + w.Lead, "OMPI_MCA_orte_hnp_uri=ranktop",
		"OMPI_COMM_WORLD_SIZE=" + strconv.Itoa(w.WorldSize), "OMPI_COMM_WORLD_RANK=" + strconv.Itoa(w.WorldRank),
		"OMPI_COMM_WORLD_LOCAL_RANK=" + strconv.Itoa(w.LocalRank),
	}
}

// jaxDevices lets a worker use all its GPUs. JAX would take only the one that its local rank indexes.
func jaxDevices(w Worker) []string {
	if w.GPUs < 2 {
		return nil
	}
	ids := make([]string, w.GPUs)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	return []string{"JAX_LOCAL_DEVICE_IDS=" + strings.Join(ids, ",")}
}

func tensorflow(w Worker) []string {
	taskType := func(role string) string {
		return cmp.Or(map[string]string{snapshot.ServerRole: "ps", snapshot.MasterRole: "chief"}[role], role)
	}
	cluster := map[string][]string{}
	for role, endpoints := range w.Endpoints {
		cluster[taskType(role)] = endpoints
	}
	config, _ := json.Marshal(map[string]any{ // strings and numbers cannot fail
		"cluster": cluster, "task": map[string]any{"type": taskType(w.Role), "index": w.Rank},
	})
	return []string{"TF_CONFIG=" + string(config)}
}

// parameterServer sets PORT too, since ps-lite would pick up an unrelated one.
func parameterServer(w Worker) []string {
	host, port, _ := net.SplitHostPort(w.Endpoints[snapshot.SchedulerRole][0])
	variables := []string{"DMLC_PS_ROOT_URI=" + host, "DMLC_PS_ROOT_PORT=" + port, "PORT=" + strconv.Itoa(w.Port)}
	if slices.Contains(w.Inherited, "DMLC_INTERFACE") { // which ps-lite reads only without a DMLC_NODE_HOST
		return variables
	}
	return append(variables, "DMLC_NODE_HOST="+w.Address)
}
