package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ranktop/testdata/need"
)

// tool is a column: a way to start workers.
type tool string

const (
	ranktop  tool = "ranktop"
	floor    tool = "floor" // the same work without a launcher
	hydra    tool = "hydra"
	openMPI  tool = "Open MPI"
	torchrun tool = "torchrun"
	pdsh     tool = "pdsh"
	clush    tool = "clush"
	xgboost  tool = "XGBoost 1.7" // its own tracker
)

var allTools = []tool{ranktop, floor, hydra, openMPI, torchrun, pdsh, clush, xgboost}

func (t tool) phrase() string {
	if t == floor {
		return "the floor"
	}
	return string(t)
}

func (t tool) program() string {
	switch t {
	case hydra:
		return "mpiexec.hydra"
	case openMPI:
		return "mpirun.openmpi"
	case torchrun:
		return peerProgram("ml", "torchrun")
	case xgboost:
		return peerProgram("xgb17", "python")
	}
	return string(t)
}

func (t tool) installed() bool {
	_, err := exec.LookPath(t.program())
	return err == nil || t == ranktop || t == floor
}

func peerProgram(environment, name string) string {
	return filepath.Join(need.Peers(), environment, "bin", name)
}

func jobFile(name string) string { return need.Testdata("bench", "jobs", name) }

// job is work that every tool can be asked to start.
type job struct {
	// command has no word that a shell would change, since some tools pass it to one.
	command []string
	// hosts are reached by SSH. Without any, the job runs here.
	hosts   []string
	perHost int
	// restarts allows one restart.
	restarts bool
	// prefixed asks for the rank before each line.
	prefixed bool
	// flags are for ranktop alone.
	flags []string
}

func (j job) workers() int { return max(1, len(j.hosts)) * j.perHost }

func (j job) slots() string {
	return strings.Join(j.hosts, fmt.Sprintf(":%d,", j.perHost)) + fmt.Sprintf(":%d", j.perHost)
}

// forkLoop is a shell script that starts one host's workers and waits for them.
func (j job) forkLoop(suffix string) string {
	command := strings.Join(j.command, " ") + suffix
	if j.perHost == 1 {
		return "exec " + command
	}
	return strings.Repeat(command+" & ", j.perHost) + "wait"
}

func when(wanted bool, words ...string) []string {
	if wanted {
		return words
	}
	return nil
}

// words is the command line with which a tool starts a job.
func (b *bench) words(t tool, j job) []string {
	n, remote, hosts := strconv.Itoa(j.workers()), len(j.hosts) > 0, strings.Join(j.hosts, ",")
	switch t {
	case ranktop:
		return slices.Concat(b.ranktop("run", "-n", n), when(remote, "-H", j.slots()),
			when(j.restarts, "--max-restarts", "1"), j.flags, []string{"--"}, j.command)
	case hydra:
		return slices.Concat([]string{t.program(), "-n", n}, when(remote, "-launcher", "ssh", "-hosts", j.slots()),
			when(j.prefixed, "-prepend-rank"), j.command)
	case openMPI:
		return slices.Concat([]string{t.program(), "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", n},
			when(remote, "-H", j.slots()), when(j.prefixed, "--tag-output"), j.command)
	case torchrun:
		options := slices.Concat([]string{"--nproc-per-node", strconv.Itoa(j.perHost), "--no-python"},
			when(j.restarts, "--max-restarts", "1"), when(j.prefixed, "--tee", "3"), j.command)
		if !remote {
			return append([]string{t.program(), "--standalone"}, options...)
		}
		return slices.Concat(overPdsh(j.hosts), []string{t.program(), "--nnodes", strconv.Itoa(len(j.hosts)),
			"--node-rank", "%n", "--master-addr", j.hosts[0]}, options)
	case pdsh:
		if !remote {
			return append([]string{t.program(), "-R", "exec", "-f", n, "-w", "w[1-" + n + "]"}, j.command...)
		}
		return append(overPdsh(j.hosts), j.forkLoop(""))
	case clush:
		return []string{t.program(), "-S", "-f", n, "-w", hosts, j.forkLoop("")}
	}
	if !remote {
		return []string{"sh", "-c", j.forkLoop(strings.Join(when(j.prefixed, " | cat"), ""))}
	}
	return []string{"sh", "-c", fmt.Sprintf("printf '%%s\\n' %s | xargs -P0 -I@ ssh @ '%s'", strings.Join(j.hosts, " "), j.forkLoop(""))}
}

func overPdsh(hosts []string) []string {
	return []string{pdsh.program(), "-S", "-R", "ssh", "-f", strconv.Itoa(len(hosts)), "-w", strings.Join(hosts, ",")}
}
