package launch

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	"ranktop/procs/wire"
	"ranktop/supervisor/framework"
	"ranktop/supervisor/snapshot"
)

// maxVariableBytes is Linux's limit for one variable or argument.
const maxVariableBytes = 128<<10 - 32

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
	v.set("RANKTOP_RUN_SECRET", c.Plan.Token)
	v.set("RANKTOP_RESTART", c.Plan.Restart)
	if len(c.peers) < maxVariableBytes {
		v.set("RANKTOP_PEERS", c.peers)
	}
	return v
}

func (c *Census) describe(post *Post) framework.Worker {
	role, site := &c.Plan.Cast[post.Role], c.Sites[post.Machine]
	worker := framework.Worker{
		Role: role.Name, Rank: post.Rank, WorldRank: post.Rank, WorldSize: c.worldSize,
		LocalRank: post.LocalRank, LocalWorldSize: c.localSizes[[2]int{post.Machine, c.Plan.Kind(post.Role)}],
		Address: site.Address, Port: post.Port, Endpoints: c.endpoints, GPUs: len(post.GPUs), Inherited: c.inherited,
		Lead: net.JoinHostPort(site.Lead, strconv.Itoa(c.MasterPort)),
	}
	if role.Member {
		worker.WorldRank = post.TrackerRank
	}
	return worker
}

func (c *Census) ownVariables(post *Post, ref wire.Ref) []string {
	role, site, worker := &c.Plan.Cast[post.Role], c.Sites[post.Machine], c.describe(post)
	// As under dmlc-submit, the servers' tasks are numbered after the workers'.
	torchRole, dmlcRole, task := role.Name, role.Name, post.ID
	if role.Member {
		dmlcRole, task = snapshot.WorkerRole, worker.WorldRank // classic Rabit takes no other role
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
	v.set("DMLC_TASK_ID", task)
	v.set("DMLC_NUM_ATTEMPT", ref.Attempt-1)
	v.set("RANKTOP_ROLE", role.Name)
	v.set("RANKTOP_RANK", post.Rank)
	v.set("RANKTOP_ATTEMPT", ref.Attempt)
	v.set("RANKTOP_HOST", c.Plan.Machines[post.Machine].Label())
	v.set("RANKTOP_PORT", post.Port)
	if describe := c.Plan.Describe().Variables; describe != nil {
		v = append(v, describe(worker)...)
	}
	return append(v, c.settings(post)...)
}

// settings are a worker's variables that stem from the user's choices, and not from its rank or attempt.
func (c *Census) settings(post *Post) []string {
	return slices.Concat(c.Plan.Environment.Chosen, c.Plan.Cast[post.Role].Env, post.gpuEnv)
}
