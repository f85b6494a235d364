// Package job turns flags and a job file into a checked plan.
package job

import (
	"slices"
	"time"

	"github.com/spf13/pflag"

	"ranktop/supervisor/framework"
)

// Spec is a job as the user wrote it.
type Spec struct {
	Command []string `json:"command,omitempty"`
	Name    string   `json:"-"`
	Workers Range    `json:"n,omitzero"`

	Hosts         string `json:"hosts,omitempty"`
	Hostfile      string `json:"hostfile,omitempty"`
	HostFormat    string `json:"host_format,omitempty"`
	Include       string `json:"include,omitempty"`
	Exclude       string `json:"exclude,omitempty"`
	Slots         int    `json:"slots,omitempty"`
	Oversubscribe bool   `json:"oversubscribe,omitempty"`
	Via           string `json:"via,omitempty"`
	TrackerPorts  Range  `json:"tracker_port,omitzero"`

	Framework string   `json:"framework"`
	Env       []string `json:"env,omitempty"`
	Files     []string `json:"file,omitempty"`
	Workdir   string   `json:"workdir,omitempty"`
	Preload   []string `json:"preload,omitempty"`
	Resources

	Servers     int        `json:"servers,omitempty"`
	Master      string     `json:"master,omitempty"`
	StopCommand string     `json:"stop_command,omitempty"`
	Ready       string     `json:"ready,omitempty"`
	Roles       []RoleSpec `json:"role,omitempty"`
	Hooks       Hooks      `json:"hooks,omitzero"`

	MaxRestarts   Count     `json:"max_restarts,omitzero"`
	Restart       string    `json:"restart"`
	OnStepTimeout string    `json:"on_step_timeout"`
	OnHang        string    `json:"on_hang"`
	Straggler     Straggler `json:"straggler,omitzero"`
	Chaos         Chaos     `json:"chaos,omitzero"`

	ConnectTimeout Timeout `json:"connect_timeout"`
	StartTimeout   Timeout `json:"start_timeout"`
	HostTimeout    Timeout `json:"host_timeout"`
	Linger         Timeout `json:"linger"`
	Grace          Timeout `json:"grace"`
	KillTimeout    Timeout `json:"kill_timeout"`
	StepTimeout    Timeout `json:"step_timeout"`
	HangTimeout    Timeout `json:"hang_timeout"`

	read *hostReading
}

// Resources are what each worker of a role may use. Zero is no limit.
type Resources struct {
	Cores  int    `json:"cores,omitempty"`
	Memory Size   `json:"memory,omitempty"`
	GPUs   string `json:"gpus,omitempty"`
}

// RoleSpec is a [[role]] table.
type RoleSpec struct {
	Name    string   `json:"name"`
	Command []string `json:"command,omitempty"`
	Count   Range    `json:"count,omitzero"`
	Env     []string `json:"env,omitempty"`
	Ready   string   `json:"ready,omitempty"`
	// Service roles are stopped once the others have finished.
	Service bool `json:"service,omitempty"`
	// Joins makes a master start with the workers, and join the tracker as its last rank.
	Joins bool `json:"joins,omitempty"`
	Resources
}

// Hooks are shell commands.
type Hooks struct {
	BeforeRun     []string `json:"before_run,omitempty"`
	AfterRun      []string `json:"after_run,omitempty"`
	BeforeAttempt []string `json:"before_attempt,omitempty"`
	AfterAttempt  []string `json:"after_attempt,omitempty"`
	BeforeWorker  []string `json:"before_worker,omitempty"`
	AfterWorker   []string `json:"after_worker,omitempty"`
	OnVerdict     []string `json:"on_verdict,omitempty"`
}

// HookPoint is a moment at which hooks run, by the name of its flag.
type HookPoint string

// The points at which hooks run. Those about a worker run on its host.
const (
	BeforeRun     HookPoint = "before-run"
	AfterRun      HookPoint = "after-run"
	BeforeAttempt HookPoint = "before-attempt"
	AfterAttempt  HookPoint = "after-attempt"
	BeforeWorker  HookPoint = "before-worker"
	AfterWorker   HookPoint = "after-worker"
	OnVerdict     HookPoint = "on-verdict"
	StopWorker    HookPoint = "stop-command"
)

// Guards reports whether a failing hook at this point keeps the later ones from running.
func (p HookPoint) Guards() bool { return p == BeforeRun || p == BeforeAttempt || p == BeforeWorker }

// The choices of --restart, --on-step-timeout and --on-hang.
const (
	Gang      = "gang"
	OneWorker = "worker"
	Warn      = "warn"
	Kill      = "kill"
	Report    = "report"
	Stop      = "stop"
	Restart   = "restart"
)

// Flags declares every setting, once: a job file's keys are these names too.
func (s *Spec) Flags(f *pflag.FlagSet) {
	choice := func(value *string, name, usage string, choices ...string) {
		*value = choices[0]
		f.Var(&Choice{value, choices}, name, usage)
	}
	timeout := func(value *Timeout, name string, standard time.Duration, usage string) {
		value.Duration = standard
		f.Var(value, name, usage)
	}
	f.VarP(&s.Workers, "workers", "n", "workers in all: `N` or MIN:MAX (default: the hosts' slots, else 1)")
	f.StringVar(&s.Name, "name", "", "the run's `NAME` (default: made up)")
	choice(&s.Framework, "framework", "the `FRAMEWORK`: auto serves PyTorch and XGBoost; also torch, xgboost, mpi, lightgbm, catboost, jax, tensorflow, ps, none", framework.Names()...)
	f.StringArrayVar(&s.Env, "env", nil, "set `K=V` for the workers, or forward K; repeatable")
	f.StringVar(&s.Workdir, "workdir", "", "the workers' working `FOLDER` (default: the current one)")
	f.StringSliceVar(&s.Preload, "preload", nil, "fork Python workers from one interpreter per host that has imported these `MODULES`")

	f.StringVarP(&s.Hosts, "hosts", "H", "", "a host `LIST`, such as lab1:4,lab[2-3]:2")
	f.StringVar(&s.Hostfile, "hostfile", "", "read the hosts from a `FILE`")
	f.StringVar(&s.HostFormat, "host-format", "", "the host list's `DIALECT`, where host:N is ambiguous")
	f.StringVar(&s.Include, "include", "", "use only these `HOSTS` and GPUs, such as lab1@lab2:0,2")
	f.StringVar(&s.Exclude, "exclude", "", "leave these `HOSTS` and GPUs out")
	f.IntVar(&s.Slots, "slots", 0, "give every host `N` slots, whatever the list or the allocation says")
	f.BoolVar(&s.Oversubscribe, "oversubscribe", false, "allow more workers than slots")
	f.StringVar(&s.Via, "via", "", "the `COMMAND` that reaches {host} (default: ssh, or srun in an allocation)")
	f.StringArrayVar(&s.Files, "file", nil, "ship `PATH[#NAME]` to a working folder on every host; repeatable")
	f.Var((*Ports)(&s.TrackerPorts), "tracker-port", "the tracker's `PORT`, or a range P-Q (default: any free)")

	s.resourceFlags(f)
	f.IntVar(&s.Servers, "servers", 0, "add `N` parameter servers")
	f.StringVar(&s.Master, "master", "", "a `COMMAND` that starts when the workers are ready, and whose end ends the run")
	f.Var(readyChoice(&s.Ready), "ready", "`WHEN` a worker is ready: started, listening or joined (default: the framework's)")
	timeout(&s.Linger, "linger", 0, "`TIME` for workers to leave after the master ends (default: the framework's)")
	f.StringVar(&s.StopCommand, string(StopWorker), "", "a shell `COMMAND` that asks a worker to leave after the linger")

	f.Var(&s.MaxRestarts, "max-restarts", "restart up to `N` times after a failure")
	choice(&s.Restart, "restart", "`WHAT` a failure restarts: gang or worker", Gang, OneWorker)
	choice(&s.OnHang, "on-hang", "the `ACTION` on a hang: report, stop or restart", Report, Stop, Restart)
	timeout(&s.HangTimeout, "hang-timeout", 5*time.Minute, "`TIME` that a hang stands before --on-hang acts")
	timeout(&s.StepTimeout, "step-timeout", 0, "the `TIME` limit of one step")
	choice(&s.OnStepTimeout, "on-step-timeout", "the `ACTION` on a step timeout: warn or kill", Warn, Kill)
	f.Var(&s.Straggler, "straggler", "fail a worker after N steps (default 3) that each take longer than D: `D[xN]`")
	f.Var(&s.Chaos, "chaos", "seeded faults; the `SPEC` kill=0.05,stop=0.01,seed=7 gives chances per worker and second")

	timeout(&s.ConnectTimeout, "connect-timeout", time.Minute, "`TIME` to reach a host")
	timeout(&s.StartTimeout, "start-timeout", 10*time.Minute, "`TIME` until all have joined or are ready; 0 is no limit")
	timeout(&s.HostTimeout, "host-timeout", 0, "`TIME` of silence after which a host is given up (default: 1m when restarts are allowed, else 12h)")
	timeout(&s.Grace, "grace", 30*time.Second, "`TIME` from SIGTERM to SIGKILL; the default stretches to 5m while a worker writes files")
	timeout(&s.KillTimeout, "kill-timeout", 5*time.Minute, "`TIME` after SIGKILL until a process is reported as unkillable")

	for _, hook := range s.Hooks.table() {
		f.StringArrayVar(hook.commands, string(hook.point), nil, "a shell `COMMAND` to run "+hook.when+"; repeatable")
	}
}

func (r *Resources) resourceFlags(f *pflag.FlagSet) {
	f.IntVar(&r.Cores, "cores", 0, "pin each worker to `N` cores of its own")
	f.Var(&r.Memory, "memory", "end the run when a worker uses more than `SIZE`, such as 8G")
	f.StringVar(&r.GPUs, "gpus", "", "a count of GPUs per worker, or a `LIST` of devices such as 4,6")
}

func (r *RoleSpec) flags(f *pflag.FlagSet) {
	f.StringVar(&r.Name, "name", "", "")
	f.VarP(&r.Count, "count", "n", "")
	f.StringArrayVar(&r.Env, "env", nil, "")
	f.Var(readyChoice(&r.Ready), "ready", "")
	f.BoolVar(&r.Service, "service", false, "")
	f.BoolVar(&r.Joins, "joins", false, "")
	r.resourceFlags(f)
}

func readyChoice(value *string) *Choice {
	return &Choice{value, []string{string(framework.Started), string(framework.Listening), string(framework.Joined)}}
}

type hookList struct {
	point    HookPoint
	commands *[]string
	when     string
}

func (h *Hooks) table() []hookList {
	return []hookList{
		{BeforeRun, &h.BeforeRun, "before the run"},
		{AfterRun, &h.AfterRun, "after the run"},
		{BeforeAttempt, &h.BeforeAttempt, "before each attempt"},
		{AfterAttempt, &h.AfterAttempt, "after each attempt"},
		{BeforeWorker, &h.BeforeWorker, "before each worker, on its host"},
		{AfterWorker, &h.AfterWorker, "after each worker, on its host"},
		{OnVerdict, &h.OnVerdict, "on each verdict"},
	}
}

// HooksAt returns the commands of a point in the order in which they run: after-hooks in reverse.
func (s *Spec) HooksAt(point HookPoint) []string {
	if point == StopWorker && s.StopCommand != "" {
		return []string{s.StopCommand}
	}
	for _, hook := range s.Hooks.table() {
		if hook.point == point {
			commands := slices.Clone(*hook.commands)
			if !point.Guards() && point != OnVerdict {
				slices.Reverse(commands)
			}
			return commands
		}
	}
	return nil
}
