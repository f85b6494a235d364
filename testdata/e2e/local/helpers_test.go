// Package local tests the real binary with real processes on one machine.
package local

import (
	"bufio"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/need"
)

// The exit codes that are ranktop's own.
const (
	timedOut    = 124
	ownFault    = 125
	interrupted = 130
	terminated  = 143
)

func parallel(t *testing.T) *harness.Harness {
	t.Helper()
	t.Parallel()
	return harness.New(t)
}

// lines splits whole lines.
func lines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

func lastLines(text string, n int) string {
	all := lines(text)
	return strings.Join(all[max(0, len(all)-n):], "\n")
}

func states(run *snapshot.Run) []snapshot.WorkerState {
	var all []snapshot.WorkerState
	for _, w := range run.Workers {
		all = append(all, w.State)
	}
	return all
}

func culprits(run *snapshot.Run) []int {
	var ranks []int
	if run.Verdict != nil {
		for _, culprit := range run.Verdict.Culprits {
			ranks = append(ranks, culprit.Rank)
		}
	}
	return ranks
}

func runningAttempt(attempt int) func(*snapshot.Run) bool {
	return func(run *snapshot.Run) bool {
		return harness.AllRunning(run) && !slices.ContainsFunc(run.Workers, func(w snapshot.Worker) bool { return w.Attempt != attempt })
	}
}

// awaitLog waits until the stored output of the newest run's rank 0 holds the text.
func awaitLog(h *harness.Harness, text string) {
	h.Eventually(func() error {
		if result := h.Run("logs", "--rank", "0"); !strings.Contains(result.Stdout, text) {
			return fmt.Errorf("no %q from %s", text, result)
		}
		return nil
	})
}

// mountTmpfs gives the harness's commands, and nobody else, a file system of
// this size at the path. It returns where the test sees it.
func mountTmpfs(t *testing.T, h *harness.Harness, path, size string) string {
	t.Helper()
	need.Root(t)
	nsenter := need.Program(t, "nsenter")
	holder := exec.CommandContext(t.Context(), need.Program(t, "unshare"), "--mount", "sh", "-ec",
		`mkdir -p "$0"; mount -t tmpfs -o "size=$1" tmpfs "$0"; echo mounted; read -r _`, path, size)
	_, err := holder.StdinPipe()
	require.NoError(t, err)
	out, err := holder.StdoutPipe()
	require.NoError(t, err)
	holder.Stderr = holder.Stdout
	require.NoError(t, holder.Start())
	t.Cleanup(func() { _ = holder.Wait() }) // it has been killed
	if answer, _ := bufio.NewReader(out).ReadString('\n'); answer != "mounted\n" {
		need.Missing(t, "cannot mount a file system: %s", answer)
	}
	pid := strconv.Itoa(holder.Process.Pid)
	h.Wrap = func(name string, args ...string) *exec.Cmd {
		return exec.Command(nsenter, append([]string{"--mount", "--target", pid, "env", "--chdir", h.Dir, name}, args...)...)
	}
	return "/proc/" + pid + "/root" + path
}

// mpiWorker builds a real MPI program, the joiner that starts fastest.
func mpiWorker(t *testing.T, h *harness.Harness) string {
	t.Helper()
	h.Launch(h.Program(need.Program(t, "mpicc.mpich"), "-o", "solver", realJob("mpi_allreduce.c"), "-lm")).Wait().Exits(0)
	return h.Path("solver")
}

func realJob(name string) string { return need.Testdata("jobs", "real", name) }

// withPython returns the environment's Python, set up to import the real jobs and to use one thread.
func withPython(t *testing.T, h *harness.Harness, environment string) string {
	t.Helper()
	python := need.Python(t, environment)
	h.Env = append(h.Env, "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "GLOO_SOCKET_IFNAME=lo", "PYTHONDONTWRITEBYTECODE=1", "PYTHONPATH="+realJob(""))
	return python
}
