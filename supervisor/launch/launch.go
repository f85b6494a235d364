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
	inherited  []string
	groups     map[int]int    // the number of each machine, in order of first rank
	localSizes map[[2]int]int // by machine and kind
}

// Count takes the census. Workers for which isEmpty holds are left out of the hosts file.
func (l *Layout) Count(isEmpty func(id int) bool) *Census {
	c := &Census{Layout: l, endpoints: map[string][]string{}, groups: map[int]int{}, localSizes: map[[2]int]int{}}
	c.inherited = l.Plan.Environment.Names()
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

// maxTerminals keeps a large run within the host's limit of 4,096 for all users.
const maxTerminals = 256

// Start is the message that starts workers of one machine.
func (c *Census) Start(machine int, workers []wire.Ref) wire.Start {
	site, description := c.Sites[machine], c.Plan.Describe()
	terminals := c.Terminals && c.localSizes[[2]int{machine, 0}] <= maxTerminals
	start := wire.Start{
		Env: c.commonVariables(machine), Address: site.Address, Terminals: terminals,
		Defaults: []string{"PYTHONUNBUFFERED=1", "PYTHONFAULTHANDLER=1", "TORCH_NCCL_ASYNC_ERROR_HANDLING=1"},
		// gloo would announce whatever the host's name resolves to, which is often loopback.
		InterfaceVariables: []string{"GLOO_SOCKET_IFNAME"},
		WatchLibraries:     description.Tracker && c.worldSize > 1,
	}
	if len(c.Sites) > 1 {
		start.Defaults = append(start.Defaults, "MPIR_CVAR_CH3_INTERFACE_HOSTNAME="+site.Address)
	}
	if terminals {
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
		if description.Defaults != nil {
			launch.Defaults = append(launch.Defaults, description.Defaults(c.describe(post))...)
		}
		if len(c.Plan.Preload) > 0 && role.RunsPython() {
			launch.Preload = &wire.Preload{Modules: c.Plan.Preload, Env: c.settings(post)}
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
		words[2] = job.Quote(python) + " " + strings.TrimPrefix(words[2], job.Python)
	case words[0] == job.Python:
		words[0] = python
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
