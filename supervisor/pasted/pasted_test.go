package pasted

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/job"
	"ranktop/testdata/need"
)

const (
	allocation = "SLURM_JOB_NODELIST=n[1-3] "
	batch      = allocation + "SLURMD_NODENAME=n1 "
	step       = allocation + "SLURM_STEP_NODELIST=n[2-3] SLURM_STEP_NUM_TASKS=2 "
)

// plan translates a line such as "PET_NNODES=2 torchrun train.py", with none of the shell's own variables.
func plan(t *testing.T, text string) (*job.Plan, string, error) {
	for _, variable := range os.Environ() {
		for _, prefix := range []string{"PET_", "SLURM", "CUDA_", "DMLC_", "AWS_", "TORCH_"} {
			if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, prefix) {
				t.Setenv(name, "")
				require.NoError(t, os.Unsetenv(name))
			}
		}
	}
	t.Setenv("PATH", need.Testdata("bin")+":/usr/bin:/bin")
	words := strings.Fields(text)
	for ; strings.Contains(words[0], "="); words = words[1:] {
		name, value, _ := strings.Cut(words[0], "=")
		t.Setenv(name, value)
	}
	return translate(words[0], words[1:])
}

func translate(launcher string, args []string) (*job.Plan, string, error) {
	var spec job.Spec
	flags := pflag.NewFlagSet(launcher, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	spec.Flags(flags)
	line := map[string]Line{"torchrun": &Torchrun{}, "dmlc-submit": &DMLC{}}[launcher]
	line.Flags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, "", err
	}
	notes, err := line.Translate(&spec, flags.Args())
	if err != nil {
		return nil, "", err
	}
	p, err := job.Resolve(spec, "/")
	return p, strings.Join(notes, "\n"), err
}

// cases runs check on the plan of each line.
func cases[T any](t *testing.T, wanted map[string]T, check func(t *testing.T, p *job.Plan, notes string, want T)) {
	for line, want := range wanted {
		t.Run(line, func(t *testing.T) {
			p, notes, err := plan(t, line)
			require.NoError(t, err)
			check(t, p, notes, want)
		})
	}
}

func TestPlacement(t *testing.T) {
	here := func(workers int) string { return strings.TrimSpace(strings.Repeat("here ", workers)) }
	cpus := here(runtime.NumCPU())
	cases(t, map[string]string{
		"torchrun t.py": "here",
		"torchrun --standalone --nnode 1 --nproc 2 t.py":                      "here here",
		"torchrun --nnodes 1:4 --nproc_per_node=2 t.py":                       "here here",
		"PET_NPROC_PER_NODE=3 torchrun t.py":                                  "here here here",
		"PET_NPROC_PER_NODE=3 torchrun --nproc-per-node 1 t.py":               "here",
		"STUB_GPUS=3 torchrun --nproc-per-node gpu t.py":                      "here here here",
		"CUDA_VISIBLE_DEVICES=4,6 torchrun --nproc-per-node auto t.py":        "here here",
		"CUDA_VISIBLE_DEVICES= torchrun --nproc-per-node auto t.py":           cpus,
		"torchrun --nproc-per-node cpu t.py":                                  cpus,
		"torchrun -H a,b --nproc-per-node 2 t.py":                             "a a b b",
		"torchrun -H a:2,b:1 t.py":                                            "a a b",
		"torchrun -H a:4,b:4,c:4 --nnodes 2 --nproc-per-node 2 t.py":          "a a b b",
		"torchrun -H a,b,c --nnodes 2:8 t.py":                                 "a b c",
		"STUB_GPUS=2 torchrun -H localhost,b --nproc-per-node gpu t.py":       "here here b b",
		allocation + "torchrun --nproc-per-node 2 t.py":                       "n1 n1",
		batch + "torchrun --standalone --nproc-per-node 2 t.py":               "here here",
		batch + "STUB_GPUS=2 torchrun --nnodes 2 --nproc-per-node gpu t.py":   "n1 n1 n2 n2",
		step + "SLURM_PROCID=0 torchrun --nnodes 2 t.py":                      "n2 n3",
		allocation + "dmlc-submit --cluster local --num-workers 2 t":          "here here",
		allocation + "dmlc-submit --cluster slurm --num-workers 4 t":          "n1 n1 n2 n3",
		allocation + "dmlc-submit --cluster slurm -n 4 --slurm-worker-n 2 t":  "n1 n1 n2 n2",
		allocation + "dmlc-submit --cluster slurm -n 2 --exclude n1 t":        "n2 n3",
		batch + "torchrun --nproc-per-node 22 t.py":                           here(22),
		batch + "torchrun --nproc-per-node 192 t.py":                          here(192),
		"dmlc-submit --cluster ssh -H a,b --num-workers 2 --num-servers 2 t":  "a b a b a",
		"DMLC_SUBMIT_CLUSTER=local dmlc-submit --num_workers=1 --queue=big t": "here",
	}, func(t *testing.T, p *job.Plan, _, want string) {
		seats, err := p.Place(p.AllMachines(), nil)
		require.NoError(t, err)
		var hosts []string
		for _, seat := range seats {
			machine := p.Machines[seat.Machine]
			hosts = append(hosts, map[bool]string{true: "here", false: machine.Name}[machine.Local])
		}
		assert.Equal(t, want, strings.Join(hosts, " "))
	})
}

func TestAHostFileMayBeAPipe(t *testing.T) {
	hosts, writer, err := os.Pipe()
	require.NoError(t, err)
	defer hosts.Close()
	_, err = writer.WriteString("a\nb\n")
	require.NoError(t, errors.Join(err, writer.Close()))
	p, _, err := plan(t, fmt.Sprintf("torchrun --hostfile /dev/fd/%d t.py", hosts.Fd()))
	require.NoError(t, err)
	assert.Len(t, p.Machines, 2)
}

func TestCommands(t *testing.T) {
	const local = "dmlc-submit --cluster local --num-workers 1 "
	cases(t, map[string][]string{
		"torchrun t.py --nnodes 3 -m":            {"t.py", "--nnodes", "3", "-m"},
		"torchrun bin/train --gpu=${local_rank}": {job.Python, "bin/train", "--gpu={local_rank}"},
		"torchrun -m pkg.train":                  {job.Python, "-m", "pkg.train"},
		"PET_MODULE=2 torchrun pkg.train":        {job.Python, "-m", "pkg.train"},
		"PET_MODULE=0 torchrun t.py":             {"t.py"},
		"torchrun --no_python ./t":               {"./t"},
		"torchrun --no-python ./t.py":            {"env", "./t.py"},
		"torchrun --run-path --no-python /t.py":  {"/t.py"},
		local + "xgboost a.conf nthread=2":       {"xgboost", "a.conf", "nthread=2"},
		local + "t $DMLC_TASK_ID > out":          {"bash", "-c", "t $DMLC_TASK_ID > out"},
		local + "-- t --num-workers 8":           {"t", "--num-workers", "8"},
	}, func(t *testing.T, p *job.Plan, _ string, want []string) { assert.Equal(t, want, p.Cast[0].Command) })
}

func TestTheTrackersPort(t *testing.T) {
	cases(t, map[string]int{
		"torchrun t.py":                                                            0,
		"torchrun --master_port 1234 t.py":                                         1234,
		"torchrun --master_port 1234 --tracker-port 99 t.py":                       99,
		"torchrun --standalone --master_port 1234 t.py":                            0,
		"torchrun --rdzv-endpoint [::1]:77 --master_port 1234 t.py":                77,
		"torchrun --rdzv-backend c10d --rdzv-endpoint localhost:77 t.py":           0,
		"torchrun -H a,b --rdzv-backend c10d --rdzv-endpoint b:77 t.py":            77,
		"torchrun -H a,b --rdzv-backend c10d --rdzv-endpoint b --node-rank 1 t.py": 0,
	}, func(t *testing.T, p *job.Plan, _ string, want int) { assert.Equal(t, want, p.TrackerPorts.Max) })
}

func TestSettings(t *testing.T) {
	p, notes, err := plan(t, "TORCH_ELASTIC_SHUTDOWN_TIMEOUT=7 torchrun -H a,b --nnodes 1:2 --nproc-per-node 4 --max_restarts 2 --tee 3 --role r --env ROLE_NAME=mine t.py")
	require.NoError(t, err)
	assert.Empty(t, notes)
	assert.Equal(t, []any{4, 8, 2, 7 * time.Second}, []any{p.Cast[0].Min, p.Cast[0].Count, p.MaxRestarts.N, p.Grace.Duration})
	assert.Equal(t, []string{"ROLE_NAME=r", "ROLE_NAME=mine"}, p.Environment.Chosen, "the last wins")

	p, _, err = plan(t, "dmlc-submit --cluster local --num-workers 2 --num-servers 1 --worker-cores 2 --worker-memory 1.5g --server-memory 512m --jobname j t")
	require.NoError(t, err)
	assert.Equal(t, job.Resources{Cores: 2, Memory: 1536 << 20}, p.Cast[0].Resources)
	assert.Equal(t, job.Resources{Memory: 512 << 20}, p.Cast[1].Resources)
	assert.Equal(t, []string{"j", "ps", "scheduler"}, []string{p.Name, p.Framework, p.Cast[2].Name})

	hosts := filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(hosts, []byte("a:2\r\n"), 0o600))
	p, _, err = plan(t, "dmlc-submit --cluster ssh --num-workers 5 --sync-dst-dir None --host-file "+hosts+" t")
	require.NoError(t, err)
	assert.Equal(t, 2, p.Machines[0].Port)
}

func TestWhatHasNoEffectIsNoted(t *testing.T) {
	const local = "dmlc-submit --cluster local --num-workers 1 "
	cases(t, map[string]string{
		"torchrun -r 3 --local-ranks-filter 0 t.py":   "--redirects, --local-ranks-filter: no effect",
		"PET_RDZV_CONF=timeout=9 torchrun t.py":       "--rdzv-conf: no effect",
		"torchrun --signals-to-handle SIGUSR1 t.py":   "SIGUSR1 is passed on",
		"torchrun --nnodes 1:4 t.py":                  "no other node can join",
		"torchrun -H a,b --master-addr 10.0.0.9 t.py": "an address of a that all can reach, which need not be 10.0.0.9",
		local + "--files a --files b t":               "--files: no effect",
		local + "--host-file h t":                     "--host-file: no effect",
		local + "--kube-namespace n t":                "--kube-namespace: no effect",
	}, func(t *testing.T, _ *job.Plan, notes, want string) { assert.Contains(t, notes, want) })
}

func TestRefusalsNameTheFlagAndTheWayOut(t *testing.T) {
	const slurm = "dmlc-submit --cluster slurm --num-workers 4 "
	for line, want := range map[string]string{
		"torchrun --standalone":                                         "no script",
		"torchrun --nnodes 3 --master_addr gpu1 t.py":                   "--nnodes 3: .* once, with -H gpu1,HOST2,…,HOST3 before",
		"torchrun --nnodes 2 --node_rank 1 t.py":                        "--node-rank cannot .* once, without it, and with -H HOST1,HOST2",
		"PET_NODE_RANK=1 torchrun -H a,b t.py":                          "--node-rank cannot",
		"PET_NNODES=many torchrun t.py":                                 `PET_NNODES="many": write a number`,
		"torchrun -H a,b --nnodes 3 t.py":                               "--nnodes 3: the host list has 2",
		"torchrun -H a,b --master-addr b t.py":                          "put b first",
		"torchrun -H a,b --standalone t.py":                             "--standalone means one node",
		"torchrun -H a:2 --nproc-per-node 4 t.py":                       "--nproc-per-node .* --oversubscribe",
		"torchrun -H a,b --nproc-per-node gpu t.py":                     "--nproc-per-node gpu .* write the number",
		"STUB_GPUS=0 torchrun --nproc-per-node gpu t.py":                "no GPU",
		"torchrun --nproc-per-node xpu t.py":                            `--nproc-per-node "xpu"`,
		"torchrun --nproc-per-node 0 t.py":                              `--nproc-per-node "0"`,
		"torchrun -n 4 t.py":                                            "give --nproc-per-node",
		"torchrun --rdzv t.py":                                          "unknown flag",
		"torchrun -m --no-python t":                                     "choose one",
		"torchrun --master-port http t.py":                              `port "http"`,
		"torchrun --rdzv-backend etcd t.py":                             "--rdzv-backend cannot .* leave it",
		"torchrun --numa-binding node t.py":                             "--numa-binding cannot .* --cores",
		"PET_VIRTUAL_LOCAL_RANK=1 torchrun t.py":                        "--virtual-local-rank cannot .* CUDA_VISIBLE_DEVICES",
		"torchrun --logs-specs mine t.py":                               "--logs-specs cannot",
		"torchrun --event-log-handler console t.py":                     "--event-log-handler cannot",
		"torchrun --duplicate-stderr-filters nan t.py":                  "--duplicate-stderr-filters cannot",
		"torchrun --signals-to-handle SIGTERM,SIGALRM t.py":             "ranktop signal SIGALRM",
		allocation + "torchrun --nnodes 4 t.py":                         "Slurm has given 3; ask it for -N4",
		step + "SLURM_PROCID=1 torchrun --nnodes 2 t.py":                "task 0 starts the workers",
		"dmlc-submit --num-workers 2 t":                                 "give --cluster",
		"dmlc-submit --cluster local t":                                 "give --num-workers",
		"dmlc-submit --cluster local -n 2":                              "no command",
		"dmlc-submit --cluster local t --num-workers=2":                 "--num-workers follows the command",
		"dmlc-submit --cluster yarn -n 2 t":                             "--cluster yarn cannot .* local, ssh or slurm",
		"dmlc-submit --cluster mpi -n 2 t":                              "--cluster mpi cannot .* --cluster ssh",
		"dmlc-submit --cluster ssh -n 2 t":                              "needs --host-file",
		"dmlc-submit --cluster local -H a -n 2 t":                       "give --cluster ssh",
		"dmlc-submit --cluster local -n 2 --log-file x t":               "--log-file cannot .*ranktop events > x",
		"dmlc-submit --cluster ssh -H a -n 2 --sync-dst-dir /d t":       "--sync-dst-dir cannot .* --workdir /d",
		slurm + "--slurm-worker-nodes 2 t":                              "salloc -N2 -n4",
		allocation + slurm + "--slurm-worker-nodes 4 t":                 "Slurm has given 3",
		allocation + slurm + "--num-servers 2 --slurm-server-nodes 1 t": "--slurm-server-nodes cannot",
	} {
		t.Run(line, func(t *testing.T) {
			_, _, err := plan(t, line)
			assert.Regexp(t, want, fmt.Sprint(err))
		})
	}
}

func FuzzLines(f *testing.F) {
	f.Setenv("SLURM_JOB_NODELIST", "n[1-3]")
	f.Add(true, "-H a,b --nnodes 1:2 --nproc 2 --rdzv_endpoint [::1]:9 -m t")
	f.Add(false, "--cluster slurm --num-workers 4 --num-servers 1 --slurm-worker-nodes 2 -- t $A")
	f.Fuzz(func(t *testing.T, torch bool, line string) {
		if strings.Contains(line, "/") {
			t.Skip("a host file could be any file")
		}
		p, _, err := translate(map[bool]string{true: "torchrun", false: "dmlc-submit"}[torch], strings.Split(line, " "))
		if err == nil {
			_, err = p.Place(p.AllMachines(), nil)
			require.NoError(t, err)
		}
	})
}
