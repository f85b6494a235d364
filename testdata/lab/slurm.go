package lab

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

// What each node of a lab's cluster claims to have. Slurm hands these out, but
// confines no job to them; the GPUs are stand-in device files.
const (
	NodeCPUs = 8
	NodeGPUs = 2
)

// Slurm is a cluster whose controller is on the head and whose nodes are the lab's hosts.
type Slurm struct {
	lab *Lab
	dir string
}

// StartSlurm starts a cluster, and returns when all nodes take jobs. Settings are added to slurm.conf.
func (l *Lab) StartSlurm(settings ...string) *Slurm {
	l.t.Helper()
	s := &Slurm{lab: l, dir: l.file("slurm")}
	s.configure(settings)
	in := func(name string) string { return filepath.Join(s.dir, name) }
	// Each daemon detaches itself, and ends with the lab.
	l.output(l.Command(need.Program(l.t, "munged"), "--force", "--key-file="+in("munge.key"), "--socket="+in("munge"),
		"--pid-file="+in("munge.pid"), "--log-file="+in("munge.log"), "--seed-file="+in("munge.seed")))
	l.output(s.Command(need.Program(l.t, "slurmctld")))
	s.await("the controller", func() bool { return strings.Contains(s.log("controller"), "Running as primary") })
	for _, host := range l.Hosts {
		l.output(s.withConfig(l.CommandOn(host, need.Program(l.t, "slurmd"))))
	}
	s.await("the nodes", func() bool {
		states, _ := s.Command("sinfo", "--noheader", "--Node", "--format=%T").Output()
		return string(states) == strings.Repeat("idle\n", len(l.Hosts))
	})
	return s
}

func (s *Slurm) configure(settings []string) {
	nodes := fmt.Sprintf("lab[1-%d]", len(s.lab.Hosts))
	s.lab.prepend(filepath.Join(s.dir, "slurm.conf"), append([]string{
		"ClusterName=lab", "SlurmctldHost=head", "SlurmUser=root",
		"AuthInfo=socket=" + s.dir + "/munge", "StateSaveLocation=" + s.dir + "/state",
		"SlurmctldPidFile=" + s.dir + "/controller.pid", "SlurmctldLogFile=" + s.dir + "/controller.log",
		"SlurmdPidFile=/run/slurmd.pid", "SlurmdSpoolDir=/run/slurmd", "SlurmdLogFile=" + s.dir + "/%n.log",
		"ProctrackType=proctrack/linuxproc", "TaskPlugin=task/none", "MpiDefault=none", "MailProg=/bin/true",
		"SelectType=select/cons_tres", "SelectTypeParameters=CR_CPU_Memory", "DefMemPerCPU=100", "GresTypes=gpu",
		"SlurmdParameters=config_overrides", "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0", "ReturnToService=2",
		fmt.Sprintf("NodeName=%s CPUs=%d RealMemory=1000 Gres=gpu:fake:%d", nodes, NodeCPUs, NodeGPUs),
		"PartitionName=all Default=YES Nodes=" + nodes,
	}, settings...)...)
	s.lab.prepend(filepath.Join(s.dir, "gres.conf"), "Name=gpu Type=fake File=/dev/full", "Name=gpu Type=fake File=/dev/zero")
	s.lab.prepend(filepath.Join(s.dir, "munge.key"), rand.Text()+rand.Text())
}

func (s *Slurm) log(daemon string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, daemon+".log")) // it may not have started
	return string(text)
}

func (s *Slurm) await(what string, ready func() bool) {
	s.lab.t.Helper()
	for deadline := time.Now().Add(need.Patience); !ready(); time.Sleep(50 * time.Millisecond) {
		require.True(s.lab.t, time.Now().Before(deadline), "gave up waiting for %s:\n%s\n%s", what, s.log("controller"), s.log("lab1"))
	}
}

func (s *Slurm) withConfig(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(os.Environ(), "SLURM_CONF="+filepath.Join(s.dir, "slurm.conf"))
	return cmd
}

// Command prepares a command on the head that can use the cluster, such as scancel.
// To give it more variables, append to its Env.
func (s *Slurm) Command(name string, args ...string) *exec.Cmd {
	return s.withConfig(s.lab.Command(name, args...))
}

// Salloc prepares a command that runs on the head inside a new allocation. The
// request is salloc's flags, such as "-N2 --ntasks-per-node=2".
func (s *Slurm) Salloc(request string, command ...string) *exec.Cmd {
	return s.Command("salloc", append(strings.Fields("--quiet "+request), command...)...)
}

// Allocate makes an allocation that lasts until it is cancelled or the lab ends,
// and returns the variables of a command inside it.
func (s *Slurm) Allocate(request string) map[string]string {
	s.lab.t.Helper()
	path := filepath.Join(s.dir, "environment-"+rand.Text())
	cmd := s.Salloc(request, "sh", "-c", `env >"$0.part" && mv "$0.part" "$0" && exec sleep 600`, path)
	require.NoError(s.lab.t, cmd.Start())
	s.lab.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	var text []byte
	s.await("the allocation", func() bool {
		text, _ = os.ReadFile(path)
		return text != nil
	})
	variables := map[string]string{}
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); strings.HasPrefix(name, "SLURM_") {
			variables[name] = value
		}
	}
	return variables
}

// Sbatch submits a shell script, which runs in Lab.Shared on the job's first
// node. It returns the job's id and the file that gets its output.
func (s *Slurm) Sbatch(request, script string) (job, output string) {
	s.lab.t.Helper()
	args := append(strings.Fields(request), "--parsable", "--chdir="+s.lab.Shared, "--wrap="+script)
	job = s.Do("sbatch", args...)
	return job, filepath.Join(s.lab.Shared, "slurm-"+job+".out")
}

// Do runs one of Slurm's commands, which must succeed.
func (s *Slurm) Do(name string, args ...string) string {
	s.lab.t.Helper()
	return s.lab.output(s.Command(name, args...))
}

// Cancel ends a job, and returns when its nodes are free.
func (s *Slurm) Cancel(job string) {
	s.lab.t.Helper()
	s.Do("scancel", job)
	s.Wait(job)
}

// Wait returns when a job has left the queue.
func (s *Slurm) Wait(job string) {
	s.lab.t.Helper()
	s.await("the end of job "+job, func() bool { return s.Do("squeue", "--noheader", "--jobs="+job) == "" })
}
