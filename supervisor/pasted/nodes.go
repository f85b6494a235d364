package pasted

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"ranktop/procs/inspect/gpu"
	"ranktop/ssh/hostlist"
	"ranktop/supervisor/job"
)

// ErrOtherTask says that srun has started the line on several nodes, and that the first does the work.
var ErrOtherTask = errors.New("srun's task 0 starts the workers of all nodes, so this task ends; " +
	"if srun has --wait, or Slurm a WaitTime, that would end the run: leave srun out")

// leadStep lets one of the tasks of `srun ranktop torchrun` start the workers on all of the step's nodes.
func leadStep(spec *job.Spec) error {
	nodes := os.Getenv("SLURM_STEP_NODELIST")
	if tasks, _ := strconv.Atoi(os.Getenv("SLURM_STEP_NUM_TASKS")); tasks < 2 || nodes == "" {
		return nil
	}
	if os.Getenv("SLURM_PROCID") != "0" {
		return ErrOtherTask
	}
	if namesHosts(spec) {
		return nil
	}
	step, err := hostlist.Read(hostlist.Source{List: nodes})
	keepTo(spec, step.Hosts)
	return err
}

// place turns nodes and workers per node into hosts and workers in all.
func (t *Torchrun) place(spec *job.Spec) error {
	if spec.Workers.Max > 0 {
		return errors.New("-n belongs to `ranktop run`; give --nproc-per-node here")
	}
	list, err := spec.ReadHosts(".")
	if err != nil {
		return err
	}
	counted := t.given("nnodes") || t.given("nproc-per-node")
	if all := len(list.Hosts); t.nodes.Max == 0 && namesHosts(spec) {
		t.nodes = job.Range{Min: all, Max: all}
	} else if t.nodes.Max == 0 {
		t.nodes = job.Range{Min: 1, Max: 1}
	}
	nodes := t.nodes
	if err := t.checkNodes(nodes, list); err != nil {
		return err
	}
	if t.first = "this machine"; len(list.Hosts) > 0 {
		t.first = list.Hosts[0].Name
	}
	if namesHosts(spec) && !counted {
		return nil // the hosts' slots stand
	}
	// As torchrun does, one node means this one, unless this is where an allocation was only asked for.
	here := len(list.Hosts) == 0 || list.Slurm && nodes.Max == 1 && os.Getenv("SLURMD_NODENAME") != ""
	each, err := t.perNode(list, here)
	if err != nil {
		return err
	}
	most := min(nodes.Max, max(1, len(list.Hosts)))
	if most < nodes.Max {
		t.note("--nnodes %s: the run uses the %d at hand, and no other node can join it; name them all with -H", &nodes, most)
	}
	spec.Workers = job.Range{Min: nodes.Min * each, Max: most * each}
	if here {
		stayHere(spec, each)
		return nil
	}
	for _, host := range list.Hosts {
		if !list.Slurm && host.Counted && host.Slots < each && !spec.Oversubscribe {
			return fmt.Errorf("--nproc-per-node asks for %d workers on %s, whose slots are %d; change one, or give --oversubscribe", each, host.Label(), host.Slots)
		}
	}
	spec.Slots = each
	return nil
}

func (t *Torchrun) checkNodes(nodes job.Range, list hostlist.List) error {
	first := "HOST1"
	if address, _ := t.endpoint(); !isLoopback(address) {
		first = address
	}
	example := "-H " + first + ",HOST2"
	if nodes.Min > 2 {
		example += fmt.Sprintf(",…,HOST%d", nodes.Min)
	}
	switch have := len(list.Hosts); {
	case t.standalone && nodes.Min > 1:
		return errors.New("--standalone means one node; leave it out")
	case t.differs("node-rank") && (t.static() || have == 0) && !t.standalone:
		return refusal{"node-rank", "ranktop starts all nodes from one place: run the line once, without it, and with " + example + " before the script"}
	case have == 0 && nodes.Min > 1:
		return fmt.Errorf("--nnodes %s: ranktop starts all nodes from one place: run the line once, with %s before the script, or inside a Slurm allocation", &nodes, example)
	case list.Slurm && have < nodes.Min:
		return fmt.Errorf("--nnodes %s: Slurm has given %d; ask it for -N%d", &nodes, have, nodes.Min)
	case have > 0 && have < nodes.Min:
		return fmt.Errorf("--nnodes %s: the host list has %d; name more, or leave --nnodes out", &nodes, have)
	}
	// The node of rank 0 is where a job keeps its checkpoints.
	if at := slices.IndexFunc(list.Hosts, func(h hostlist.Host) bool { return strings.EqualFold(h.Name, first) }); at > 0 && t.static() && nodes.Max > 1 {
		return fmt.Errorf("the line makes %s the master, but rank 0 runs on the first host, %s; put %[1]s first, or name %[2]s as the master", first, list.Hosts[0].Name)
	}
	return nil
}

// perNode reads --nproc-per-node. Devices are counted before any host is
// contacted, so only this machine and Slurm can tell.
func (t *Torchrun) perNode(list hostlist.List, here bool) (int, error) {
	text := t.text("nproc-per-node")
	if n, err := strconv.Atoi(text); err == nil && n >= 1 && n <= job.MaxWorkers {
		return n, nil
	}
	if !slices.Contains([]string{"gpu", "cpu", "auto"}, text) {
		return 0, fmt.Errorf("--nproc-per-node %q: write a number from 1 to %d, gpu, cpu or auto", text, job.MaxWorkers)
	}
	self, _ := os.Hostname()
	among := slices.ContainsFunc(list.Hosts, func(h hostlist.Host) bool {
		return isLoopback(h.Name) || strings.EqualFold(h.Name, self) || h.Name == os.Getenv("SLURMD_NODENAME")
	})
	if !here && !among {
		return 0, fmt.Errorf("--nproc-per-node %s counts the devices of this machine, which is not among the hosts; write the number", text)
	}
	n, devices := runtime.NumCPU(), "CPUs"
	if text != "cpu" {
		gpus, err := visibleGPUs()
		switch {
		case err != nil:
			return 0, fmt.Errorf("--nproc-per-node %s: %w; write the number", text, err)
		case gpus > 0:
			n, devices = gpus, "GPUs"
		case text == "gpu":
			return 0, errors.New("--nproc-per-node gpu: nvidia-smi and CUDA_VISIBLE_DEVICES show no GPU; write the number")
		}
	}
	t.note("--nproc-per-node %s is %d, the number of %s here", text, n, devices)
	return n, nil
}

func visibleGPUs() (int, error) {
	devices, err := gpu.Query(context.Background())
	if err != nil || len(devices) == 0 {
		return 0, err
	}
	visible, isSet := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	if strings.Contains(visible, "MIG-") {
		return 1, nil // CUDA shows a process one instance
	}
	alone, err := gpu.Assign(gpu.Spec{}, devices, visible, isSet, nil, nil, 1) // a lone worker has them all
	if err != nil {
		return 0, err
	}
	return len(alone[0].Devices), nil
}

func (t *Torchrun) static() bool { return t.text("rdzv-backend") == "static" }

// endpoint is where torchrun's nodes would meet. The port is empty if none is written.
func (t *Torchrun) endpoint() (host, port string) {
	written := t.text("rdzv-endpoint")
	if written == "" && t.static() {
		return t.text("master-addr"), t.text("master-port")
	}
	host, port, err := net.SplitHostPort(written)
	if err != nil {
		return written, ""
	}
	return host, port
}

func isLoopback(host string) bool {
	return host == "" || strings.EqualFold(host, "localhost") || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}

func (t *Torchrun) rendezvous(spec *job.Spec) error {
	if t.standalone {
		return nil // torchrun, too, then reads none of these
	}
	if backend := t.text("rdzv-backend"); backend != "static" && backend != "c10d" {
		return refusal{"rdzv-backend", "ranktop is the rendezvous, and uses no " + backend + " server: leave it and --rdzv-endpoint out"}
	}
	if t.differs("rdzv-id") {
		setDefault(spec, "TORCHELASTIC_RUN_ID="+t.text("rdzv-id"))
	}
	// A static port is the workers' MASTER_PORT. Any other matters only to a firewall between nodes.
	host, port := t.endpoint()
	several := t.nodes.Max > 1
	if port != "" && port != "0" && spec.TrackerPorts.Max == 0 && (t.static() || several) {
		if err := (*job.Ports)(&spec.TrackerPorts).Set(port); err != nil {
			return fmt.Errorf("the master's port %q: %w", port, err)
		}
	}
	if several && !isLoopback(host) && !strings.EqualFold(host, t.first) {
		t.note("the nodes meet at an address of %s that all can reach, which need not be %s; `address=` in a host file sets it", t.first, host)
	}
	t.unused("ranktop chooses each host's address; `address=` in a host file sets it", "local-addr")
	t.unused("ranktop is the rendezvous; see --connect-timeout and --start-timeout", "rdzv-conf")
	return nil
}
