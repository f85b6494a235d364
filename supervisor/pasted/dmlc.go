package pasted

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
)

// DMLC is the command line of dmlc-core's dmlc-submit.
type DMLC struct {
	line
	workers                  job.Range
	servers                  int
	worker, server           job.Resources
	workerNodes, serverNodes int
	retries                  job.Count
}

// forOtherClusters lists the flags that dmlc-submit reads on none of local, ssh and slurm.
func forOtherClusters() []string {
	return []string{
		"queue", "hdfs-tempdir", "sge-log-dir", "auto-file-cache", "ship-libcxx", "yarn-app-classpath", "yarn-app-dir", "mesos-master",
		"kube-namespace", "kube-worker-image", "kube-server-image", "kube-worker-template", "kube-server-template",
	}
}

// Flags implements Line. A flag without a usage is left out of the help.
func (d *DMLC) Flags(flags *pflag.FlagSet) {
	f := pflag.NewFlagSet("dmlc-submit", pflag.ContinueOnError)
	f.String("cluster", "", "`WHERE` to run: local, ssh or slurm (default: $DMLC_SUBMIT_CLUSTER)")
	f.Var(&d.workers, "num-workers", "start `N` workers")
	f.IntVar(&d.servers, "num-servers", 0, "start `N` parameter servers, and a scheduler")
	f.String("host-file", "", "the `FILE` of hosts for ssh")
	f.IntVar(&d.worker.Cores, "worker-cores", 0, "pin each worker to `N` cores")
	f.Var(&d.worker.Memory, "worker-memory", "end the run when a worker uses more than `SIZE`")
	f.IntVar(&d.server.Cores, "server-cores", 0, "pin each server to `N` cores")
	f.Var(&d.server.Memory, "server-memory", "end the run when a server uses more than `SIZE`")
	f.Var(&d.retries, "local-num-attempt", "restart a failed worker up to `N` times")
	f.IntVar(&d.workerNodes, "slurm-worker-nodes", 0, "spread the workers over `N` nodes of the allocation")
	f.IntVar(&d.serverNodes, "slurm-server-nodes", 0, "")
	f.String("jobname", "", "the run's `NAME`")
	f.String("log-level", "INFO", "")
	for _, name := range append(forOtherClusters(), "files", "archives", "host-ip", "log-file", "sync-dst-dir") {
		f.String(name, "", "")
	}
	d.adopt(flags, f, "env")
}

// Translate implements Line.
func (d *DMLC) Translate(spec *job.Spec, words []string) ([]string, error) {
	if err := d.command(spec, words); err != nil {
		return nil, err
	}
	for _, step := range []func(*job.Spec) error{d.roles, d.cluster, d.rest} {
		if err := step(spec); err != nil {
			return nil, err
		}
	}
	return d.notes, nil
}

// command joins the words for bash to read, as dmlc-submit does.
func (d *DMLC) command(spec *job.Spec, words []string) error {
	if spec.Command = job.ShellCommand(strings.Join(words, " ")); len(spec.Command) == 0 {
		return errors.New("there is no command to run; try `ranktop dmlc-submit --cluster local --num-workers 4 python train.py`")
	}
	for _, word := range words {
		name, _, _ := strings.Cut(word, "=")
		if name, isFlag := strings.CutPrefix(name, "--"); isFlag && slices.Contains(d.names, name) && d.flags.ArgsLenAtDash() != 0 {
			return fmt.Errorf("--%s follows the command, where dmlc-submit would take it for itself; put it before the command, or put -- there if it is the program's", name)
		}
	}
	if job.IsShell(spec.Command) && !job.IsScript(spec.Command) {
		spec.Command[0] = "bash"
	} else if info, err := os.Stat(spec.Command[0]); err == nil && !info.IsDir() && !strings.Contains(spec.Command[0], "/") {
		spec.Command[0] = "./" + spec.Command[0]
	}
	return nil
}

func (d *DMLC) roles(spec *job.Spec) error {
	if spec.Workers = cmp.Or(d.workers, spec.Workers); spec.Workers.Max == 0 {
		return errors.New("give --num-workers N")
	}
	spec.Servers = cmp.Or(d.servers, spec.Servers)
	spec.Cores, spec.Memory = cmp.Or(d.worker.Cores, spec.Cores), cmp.Or(d.worker.Memory, spec.Memory)
	if spec.Servers > 0 {
		spec.Roles = append(spec.Roles, job.RoleSpec{Name: snapshot.ServerRole, Resources: d.server})
	}
	if d.worker.Memory > 0 || d.server.Memory > 0 {
		d.note("a process that passes --worker-memory or --server-memory ends the run, as on YARN")
	}
	if d.retries.N > 0 && !spec.MaxRestarts.Chosen {
		if spec.MaxRestarts = d.retries; !d.given("restart") {
			spec.Restart = job.OneWorker
		}
	}
	return nil
}

func (d *DMLC) cluster(spec *job.Spec) error {
	cluster := cmp.Or(d.text("cluster"), os.Getenv("DMLC_SUBMIT_CLUSTER"))
	setDefault(spec, "DMLC_JOB_CLUSTER="+cluster)
	if cluster != "ssh" && namesHosts(spec) {
		return errors.New("hosts are named, so give --cluster ssh")
	}
	if cluster != "ssh" {
		d.unused("it is for --cluster ssh", "host-file")
	}
	if cluster != "slurm" {
		d.unused("it is for --cluster slurm", "slurm-worker-nodes", "slurm-server-nodes")
	}
	switch cluster {
	case "local":
		stayHere(spec, spec.Workers.Max)
		return nil
	case "ssh":
		return d.ssh(spec)
	case "slurm":
		return d.slurm(spec)
	case "":
		return errors.New("give --cluster local, ssh or slurm, or set DMLC_SUBMIT_CLUSTER")
	case "mpi", "sge":
		return refusal{"cluster " + cluster, "give --cluster ssh --host-file FILE"}
	case "kubernetes":
		return refusal{"cluster " + cluster, "start the pods, then give --cluster ssh -H POD1,POD2 --via 'kubectl exec -i {host} --'"}
	}
	return refusal{"cluster " + cluster, "give --cluster local, ssh or slurm"}
}

func (d *DMLC) ssh(spec *job.Spec) error {
	if d.differs("host-file") {
		spec.Hostfile, spec.HostFormat = d.text("host-file"), cmp.Or(spec.HostFormat, "dmlc")
		spec.Oversubscribe = true // dmlc-submit knows no slots
	}
	if !namesHosts(spec) {
		return errors.New("--cluster ssh needs --host-file FILE, or -H HOST1,HOST2")
	}
	// dmlc-submit forwards these for data on S3. Its other variables travel in every run.
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
		if _, isSet := os.LookupEnv(name); isSet {
			setDefault(spec, name)
		}
	}
	if d.text("sync-dst-dir") == "None" {
		return nil
	}
	return d.refuse(refusal{"sync-dst-dir", "give `--file .` to ship this folder for the run, or copy it to the hosts and give --workdir " + job.Quote(d.text("sync-dst-dir"))})
}

func (d *DMLC) slurm(spec *job.Spec) error {
	list, err := spec.ReadHosts(".")
	if err != nil {
		return err
	}
	workers := spec.Workers.Max
	if d.workerNodes < 0 || d.workerNodes > workers {
		return fmt.Errorf("--slurm-worker-nodes takes a number from 1 to the %d workers", workers)
	}
	if !list.Slurm {
		return fmt.Errorf("--cluster slurm runs inside an allocation; put `salloc -N%d -n%d` before the line, or put the line in an sbatch script",
			cmp.Or(d.workerNodes, workers), workers+spec.Servers)
	}
	nodes := cmp.Or(d.workerNodes, min(workers, len(list.Hosts)))
	if nodes > len(list.Hosts) {
		return fmt.Errorf("--slurm-worker-nodes %d: Slurm has given %d; ask it for -N%[1]d", nodes, len(list.Hosts))
	}
	if spread := min(spec.Servers, nodes); d.serverNodes != 0 && spec.Servers > 0 && d.serverNodes != spread {
		return refusal{"slurm-server-nodes", fmt.Sprintf("leave it out: the servers are spread over %d of the workers' nodes", spread)}
	}
	keepTo(spec, list.Hosts[:nodes])
	spec.Slots, spec.Oversubscribe = workers/nodes, true // which deals the rest out evenly
	return nil
}

func (d *DMLC) rest(spec *job.Spec) error {
	spec.Name = cmp.Or(spec.Name, strings.Join(strings.Fields(d.text("jobname")), "-"))
	d.unused("dmlc-submit reads such flags only on other clusters", forOtherClusters()...)
	d.unused("dmlc-submit ships files only on other clusters; --file PATH does here", "files", "archives")
	d.unused("the tracker runs on the first host, whose address the others find; `address=` in a host file sets it", "host-ip")
	d.unused("all events are stored; `ranktop events` prints them", "log-level")
	return d.refuse(refusal{"log-file", "leave it out, and save the run's events with `ranktop events > " + job.Quote(d.text("log-file")) + "`"})
}
