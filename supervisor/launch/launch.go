// Package launch works out what each worker of an attempt is started with:
// its command, variables, cores, memory and GPUs.
package launch

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"

	"ranktop/procs/wire"
	"ranktop/supervisor/framework"
	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
	"ranktop/tracker"
)

// Site is a machine as one attempt knows it.
type Site struct {
	wire.Welcome
	// Address is what peers dial, for the Reason given.
	Address, Reason string
	// Lead is the address under which it reaches rank 0's machine.
	Lead string
	// NCCLPort is where NCCL answers questions about this job, on a host with GPUs.
	NCCLPort int
}

// Post is a seat with what it has been given.
type Post struct {
	job.Seat
	Port   int
	Cores  []int
	Memory int64
	GPUs   []int
	gpuEnv []string
}

// Layout is one attempt.
type Layout struct {
	Plan    *job.Plan
	Run     string
	Attempt int
	// Terminals says that workers get terminals rather than pipes.
	Terminals bool
	Sites     map[int]*Site // by machine
	Posts     []Post        // by ID, which may have gaps
	// MasterPort is the tracker's, or the one left free in its place.
	MasterPort int
}

// Post returns the post of a worker.
func (l *Layout) Post(id int) *Post {
	i, _ := slices.BinarySearchFunc(l.Posts, id, func(p Post, id int) int { return cmp.Compare(p.ID, id) })
	return &l.Posts[i]
}

// OpenTracker is the message that starts the attempt's tracker.
func (l *Layout) OpenTracker() wire.OpenTracker {
	open := wire.OpenTracker{Attempt: l.Attempt}
	for _, post := range l.Posts {
		if post.TrackerRank != tracker.NoRank {
			open.Addresses, open.IDs = append(open.Addresses, l.Sites[post.Machine].Address), append(open.IDs, post.ID)
		}
	}
	return open
}

// Census is what all workers are told of each other.
type Census struct {
	*Layout
	worldSize  int
	endpoints  map[string][]string
	peers      string
	hostsFile  string
	groups     map[int]int    // the number of each machine, in order of first rank
	localSizes map[[2]int]int // by machine and kind
}

// Count takes the census. Workers for which isEmpty holds are left out of the hosts file.
func (l *Layout) Count(isEmpty func(id int) bool) *Census {
	c := &Census{Layout: l, endpoints: map[string][]string{}, groups: map[int]int{}, localSizes: map[[2]int]int{}}
	var hosts strings.Builder
	for _, post := range l.Posts {
		role := l.Plan.Cast[post.Role]
		endpoint := net.JoinHostPort(l.Sites[post.Machine].Address, strconv.Itoa(post.Port))
		c.endpoints[role.Name] = append(c.endpoints[role.Name], endpoint)
		if role.Member {
			c.worldSize++
		}
		if post.Role == 0 && !isEmpty(post.ID) {
			hosts.WriteString(endpoint + "\n")
		}
		if _, known := c.groups[post.Machine]; !known {
			c.groups[post.Machine] = len(c.groups)
		}
		c.localSizes[[2]int{post.Machine, l.Plan.Kind(post.Role)}]++
	}
	c.peers, c.hostsFile = strings.Join(c.endpoints[l.Plan.Cast[0].Name], ","), hosts.String()
	return c
}

// maxVariableBytes is Linux's limit for one variable or argument.
const maxVariableBytes = 128<<10 - 32

// Start is the message that starts workers of one machine.
func (c *Census) Start(machine int, workers []wire.Ref) wire.Start {
	site, description := c.Sites[machine], c.Plan.Describe()
	start := wire.Start{
		Env: c.commonVariables(machine), Address: site.Address, Terminals: c.Terminals,
		Defaults: []string{"PYTHONUNBUFFERED=1", "PYTHONFAULTHANDLER=1", "TORCH_NCCL_ASYNC_ERROR_HANDLING=1"},
		// gloo would announce whatever the host's name resolves to, which is often loopback.
		InterfaceVariables: []string{"GLOO_SOCKET_IFNAME"},
		WatchLibraries:     description.Tracker && c.worldSize > 1,
	}
	if len(c.Sites) > 1 {
		start.Defaults = append(start.Defaults, "MPIR_CVAR_CH3_INTERFACE_HOSTNAME="+site.Address)
	}
	if c.Terminals {
		start.Defaults = append(start.Defaults, "TERM=xterm-256color")
	}
	if site.NCCLPort != 0 {
		start.Defaults = append(start.Defaults, fmt.Sprintf("NCCL_RAS_ADDR=localhost:%d", site.NCCLPort))
	}
	for _, ref := range workers {
		post := c.Post(ref.ID)
		role := &c.Plan.Cast[post.Role]
		launch := wire.Launch{
			Ref: ref, Args: c.command(post, ref), Env: c.ownVariables(post, ref),
			TrackerRank: post.TrackerRank, Cores: post.Cores,
		}
		// As under torchrun, workers that share a host must not each take all its cores.
		if len(post.Cores) > 0 || c.localSizes[[2]int{machine, c.Plan.Kind(post.Role)}] > 1 {
			launch.Defaults = []string{"OMP_NUM_THREADS=" + strconv.Itoa(max(1, len(post.Cores)))}
		}
		if role.Ready == framework.Listening {
			launch.AwaitPort = post.Port
		}
		if role.Late() || slices.ContainsFunc(role.Command, func(word string) bool { return strings.Contains(word, "{hosts_file}") }) {
			start.Files = map[string]string{c.hostsFilePath(machine): c.hostsFile}
			launch.Env = append(launch.Env, "RANKTOP_HOSTS_FILE="+c.hostsFilePath(machine))
		}
		start.Workers = append(start.Workers, launch)
	}
	return start
}

func (c *Census) hostsFilePath(machine int) string {
	return path.Join(cmp.Or(c.Sites[machine].Scratch, "/nonexistent"), "hosts.txt")
}

// Hook is the message that runs a shell command on behalf of a worker.
func (c *Census) Hook(command string, ref wire.Ref) wire.Hook {
	post := c.Post(ref.ID)
	return wire.Hook{
		Command: wire.Exact(c.fill(command, post, ref, job.Quote)),
		Env:     slices.Concat(c.commonVariables(post.Machine), c.ownVariables(post, ref)),
	}
}

func (c *Census) command(post *Post, ref wire.Ref) []string {
	words := slices.Clone(c.Plan.Cast[post.Role].Command)
	viaShell := job.IsShell(words)
	for i, word := range words {
		quote := func(value string) string { return value }
		if viaShell && i == 2 {
			quote = job.Quote
		}
		words[i] = c.fill(word, post, ref, quote)
	}
	switch python := c.Plan.PythonOn(post.Machine); {
	case !job.IsScript(words):
	case viaShell:
		words[2] = job.Quote(python) + " " + words[2]
	default:
		words = slices.Insert(words, 0, python)
	}
	return words
}

// fill replaces the placeholders in a word. Other braces, and ${…}, stay.
func (c *Census) fill(word string, post *Post, ref wire.Ref, quote func(string) string) string {
	var filled strings.Builder
	for {
		before, after, found := strings.Cut(word, "{")
		filled.WriteString(before)
		if !found {
			return filled.String()
		}
		name, rest, closed := strings.Cut(after, "}")
		if value, known := c.placeholder(name, post, ref); known && closed && !strings.HasSuffix(before, "$") {
			filled.WriteString(quote(value))
			word = rest
		} else {
			filled.WriteByte('{')
			word = after
		}
	}
}

func (c *Census) placeholder(name string, post *Post, ref wire.Ref) (string, bool) {
	switch name {
	case "ranktop":
		return c.Sites[post.Machine].Binary, true
	case "rank":
		return strconv.Itoa(post.Rank), true
	case "local_rank":
		return strconv.Itoa(post.LocalRank), true
	case "world_size":
		return strconv.Itoa(c.worldSize), true
	case "host":
		return c.Sites[post.Machine].Address, true
	case "port":
		return strconv.Itoa(post.Port), true
	case "attempt":
		return strconv.Itoa(ref.Attempt), true
	case "peers":
		return c.peers, true
	case "hosts_file":
		return c.hostsFilePath(post.Machine), true
	}
	return "", false
}

type variables []string

func (v *variables) set(name string, value any) { *v = append(*v, fmt.Sprint(name+"=", value)) }

func (c *Census) commonVariables(machine int) []string {
	site, served := c.Sites[machine], c.Plan.Describe().Tracker
	var v variables
	v.set("MASTER_ADDR", site.Lead)
	v.set("MASTER_PORT", c.MasterPort)
	v.set("WORLD_SIZE", c.worldSize)
	v.set("GROUP_RANK", c.groups[machine])
	v.set("GROUP_WORLD_SIZE", len(c.groups))
	v.set("TORCHELASTIC_RUN_ID", c.Run)
	v.set("TORCHELASTIC_MAX_RESTARTS", c.Plan.MaxRestarts.N)
	v.set("TORCHELASTIC_USE_AGENT_STORE", map[bool]string{true: "True", false: "False"}[served])
	if served {
		v.set("DMLC_TRACKER_URI", site.Lead)
		v.set("DMLC_TRACKER_PORT", c.MasterPort)
	}
	v.set("DMLC_NUM_WORKER", len(c.endpoints[c.Plan.Cast[0].Name]))
	v.set("DMLC_NUM_SERVER", len(c.endpoints[snapshot.ServerRole]))
	v.set("DMLC_JOB_CLUSTER", "ranktop")
	v.set("RANKTOP_RUN", c.Run)
	v.set("RANKTOP_RUN_ID", c.Plan.Token)
	v.set("RANKTOP_RESTART", c.Plan.Restart)
	if len(c.peers) < maxVariableBytes {
		v.set("RANKTOP_PEERS", c.peers)
	}
	return v
}

func (c *Census) ownVariables(post *Post, ref wire.Ref) []string {
	role, site := &c.Plan.Cast[post.Role], c.Sites[post.Machine]
	worker := framework.Worker{
		Role: role.Name, Rank: post.Rank, WorldRank: post.Rank, WorldSize: c.worldSize,
		LocalRank: post.LocalRank, LocalWorldSize: c.localSizes[[2]int{post.Machine, c.Plan.Kind(post.Role)}],
		Address: site.Address, Port: post.Port, Endpoints: c.endpoints,
		Lead: net.JoinHostPort(site.Lead, strconv.Itoa(c.MasterPort)),
	}
	torchRole, dmlcRole := role.Name, role.Name
	if role.Member {
		worker.WorldRank, dmlcRole = post.TrackerRank, snapshot.WorkerRole // classic Rabit takes no other
	}
	if role.Name == snapshot.WorkerRole {
		torchRole = "default"
	}
	var v variables
	v.set("RANK", worker.WorldRank)
	v.set("LOCAL_RANK", post.LocalRank)
	v.set("LOCAL_WORLD_SIZE", worker.LocalWorldSize)
	v.set("ROLE_NAME", torchRole)
	v.set("ROLE_RANK", post.Rank)
	v.set("ROLE_WORLD_SIZE", len(c.endpoints[role.Name]))
	v.set("TORCHELASTIC_RESTART_COUNT", ref.Attempt-1)
	if site.Scratch != "" {
		v.set("TORCHELASTIC_ERROR_FILE", fmt.Sprintf("%s/error-%d-%d.json", site.Scratch, post.ID, ref.Attempt))
	}
	v.set("DMLC_ROLE", dmlcRole)
	v.set("DMLC_TASK_ID", worker.WorldRank)
	v.set("DMLC_NUM_ATTEMPT", ref.Attempt-1)
	v.set("RANKTOP_ROLE", role.Name)
	v.set("RANKTOP_RANK", post.Rank)
	v.set("RANKTOP_ATTEMPT", ref.Attempt)
	v.set("RANKTOP_HOST", c.Plan.Machines[post.Machine].Label())
	v.set("RANKTOP_PORT", post.Port)
	if describe := c.Plan.Describe().Variables; describe != nil {
		v = append(v, describe(worker)...)
	}
	return slices.Concat([]string(v), c.Plan.Environment.Chosen, role.Env, post.gpuEnv)
}
