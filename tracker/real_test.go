package tracker_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
	"ranktop/tracker"
)

// command prepares a real worker, which is killed at the end of the test.
func (j *job) command(rank int, program string, args ...string) *exec.Cmd {
	host, port, _ := net.SplitHostPort(j.address)
	id := strconv.Itoa(rank)
	cmd := exec.CommandContext(j.t.Context(), program, args...)
	cmd.Env = append(os.Environ(), "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "STEPS=2",
		"DMLC_TRACKER_URI="+host, "DMLC_TRACKER_PORT="+port, "DMLC_TASK_ID="+id,
		"MASTER_ADDR="+host, "MASTER_PORT="+port, "RANK="+id, "WORLD_SIZE="+strconv.Itoa(j.size),
		"TORCHELASTIC_USE_AGENT_STORE=True", "GLOO_SOCKET_IFNAME=lo", "PMI_PORT="+j.address, "PMI_ID="+id)
	return cmd
}

// run returns the output of each rank.
func (j *job) run(program string, args ...string) []string {
	outputs := make([]string, j.size)
	var workers sync.WaitGroup
	for rank := range j.size {
		workers.Go(func() {
			out, err := j.command(rank, program, args...).CombinedOutput()
			assert.NoError(j.t, err, "rank %d: %s", rank, out)
			outputs[rank] = string(out)
		})
	}
	workers.Wait()
	return outputs
}

func TestRealXGBoost(t *testing.T) {
	for _, c := range []struct {
		version, environment string
		protocol             tracker.Protocol
	}{
		{"1.4", "xgb14", tracker.Rabit},
		{"1.7", "xgb17", tracker.Rabit},
		{"2.0", "xgb20", tracker.Rabit},
		{"2.1", "xgb21", tracker.XGBoost},
		{"3", "ml", tracker.XGBoost},
	} {
		t.Run(c.version, func(t *testing.T) {
			j := serve(t, 3)
			j.run(need.Python(t, c.environment), "testdata/xgb_signals.py")
			j.await(tracker.Left, j.size)
			j.Close()
			for rank := range j.size {
				assert.Contains(t, j.events, tracker.Event{Kind: tracker.Joined, Protocol: c.protocol, Rank: rank})
				assert.Contains(t, j.events, tracker.Event{Kind: tracker.Left, Protocol: c.protocol, Rank: rank})
				assert.Contains(t, j.events, tracker.Event{
					Kind: tracker.Printed, Protocol: c.protocol, Rank: rank, Text: fmt.Sprintf("task %d has rank %d of 3, sum 3", rank, rank),
				})
			}
			if c.protocol == tracker.XGBoost {
				assert.Equal(t, []int{1}, ranksOf(j.seen(tracker.Failed)))
			}
			assert.Empty(t, j.strangers())
		})
	}
}

func TestRealTCPStoreAgreesWithPyTorchsServer(t *testing.T) {
	j := serve(t, 1)
	assert.Contains(t, j.run(need.Python(t, "ml"), "testdata/store_parity.py")[0], "2007 results agree")
	j.requireCalm()
}

func TestRealGlooGroupsRaiseNoAlarm(t *testing.T) {
	python := need.Python(t, "ml")
	j := serveOn(t, listen(t), 2, tracker.Config{Owner: func(_ net.Conn, hint tracker.Hint) int {
		environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", hint.PID))
		assert.NoError(t, err)
		if strings.Contains(string(environment), "\x00RANK=1\x00") {
			return 1
		}
		return 0
	}})
	for _, output := range j.run(python, "testdata/torch_groups.py") {
		assert.Contains(t, output, "sum 1")
	}
	assert.Equal(t, upTo(2), ranksOf(j.seen(tracker.Joined)))
	j.requireCalm()
}

func TestRealGlooWorkerWithAnotherRankIsRefused(t *testing.T) {
	python := need.Python(t, "ml")
	j := serveOn(t, listen(t), 3, tracker.Config{Owner: func(net.Conn, tracker.Hint) int { return 2 }})
	j.background(j.command(0, python, "testdata/torch_groups.py"))
	assert.Contains(t, j.await(tracker.Refused, 1)[0].Text, "rank 2 uses rank 0")
	j.awaitWaits(tracker.Wait{Rank: 2, What: rendezvous, Missing: []int{1, 2}})
}

func (j *job) background(cmd *exec.Cmd) {
	require.NoError(j.t, cmd.Start())
	j.t.Cleanup(func() { _ = cmd.Wait() }) // it has been killed
}

func compileMPI(t *testing.T, source string) string {
	program := filepath.Join(t.TempDir(), "worker")
	out, err := exec.Command(need.Program(t, "mpicc.mpich"), "-o", program, source, "-lm").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

func TestRealMPICH(t *testing.T) {
	program := compileMPI(t, need.Testdata("jobs", "real", "mpi_allreduce.c"))
	for name, addresses := range map[string][]string{
		"one host":    strings.Split("aaaaaaaaaaaa", ""),
		"three hosts": strings.Split("aabca", ""),
	} {
		t.Run(name, func(t *testing.T) {
			j := serveOn(t, listen(t), len(addresses), tracker.Config{Addresses: addresses})
			for rank, output := range j.run(program) {
				assert.Contains(t, output, fmt.Sprintf("rank %d of %d\n", rank, j.size))
			}
			assert.Equal(t, upTo(j.size), ranksOf(j.seen(tracker.Left)))
			j.requireCalm()
		})
	}
}

func TestRealMPIAbort(t *testing.T) {
	program := compileMPI(t, "testdata/mpi_abort.c")
	j := serve(t, 2)
	for rank := range j.size {
		j.background(j.command(rank, program))
	}
	assert.Equal(t, tracker.Event{
		Kind: tracker.Failed, Protocol: tracker.PMI, Rank: 1, Text: "aborted the MPI job with code 42", Code: 42,
	}, j.await(tracker.Failed, 1)[0])
}
