package job

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"ranktop/supervisor/secrets"
)

// Environment is what carries over from the user's shell.
type Environment struct {
	// Forwarded goes to every host of a run with remote hosts. A run on this
	// machine alone inherits everything instead.
	Forwarded []string
	// PathPrefix goes before each host's own PATH.
	PathPrefix []string
	// Chosen is --env, with values.
	Chosen []string
	// Active is the folder of the conda or virtual environment, if any.
	Active string
	// Python runs commands whose first word ends in .py.
	Python string
}

// Names lists the variables that travel.
func (e Environment) Names() []string {
	var names []string
	for _, variable := range slices.Concat(e.Forwarded, e.Chosen) {
		names = append(names, nameOf(variable))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ForHost is what an agent sets for itself, so that it finds programs and GPUs as the workers will.
func (e Environment) ForHost() []string {
	own := slices.DeleteFunc(slices.Clone(e.Chosen), func(variable string) bool {
		return !strings.HasPrefix(variable, "PATH=") && !strings.HasPrefix(variable, "CUDA_")
	})
	return slices.Concat(e.Forwarded, own)
}

const visibleGPUs = "CUDA_VISIBLE_DEVICES"

// travels reports whether a variable belongs to the Python environment or tunes a framework.
func travels(name string) bool {
	switch name {
	case "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "LD_LIBRARY_PATH", "CUDA_HOME":
		return true
	case visibleGPUs, "PYTHONSTARTUP": // each host has its own
		return false
	}
	return slices.ContainsFunc([]string{
		"PYTHON", "NCCL_", "GLOO_", "TORCH_", "PYTORCH_", "TORCHINDUCTOR_", "TORCHDYNAMO_", "CUDA_", "CUBLAS_", "CUDNN_",
		"OMP_", "MKL_", "OPENBLAS_", "KMP_", "UCX_", "FI_", "MPICH_", "MPIR_CVAR_", "XGBOOST_", "DMLC_", "PS_",
		"JAX_", "XLA_", "TF_CPP_", "TF_ENABLE_", "TF_FORCE_", "TF_GPU_", "TF_XLA_", "TF_NUM_", "TF_USE_", "TF_CUDNN_", "TF_DETERMINISTIC_",
		"RCCL_", "HSA_",
	}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// tuning returns the variables of this shell that travel.
func tuning() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !travels(nameOf(variable)) || secrets.Named(nameOf(variable))
	})
}

func nameOf(variable string) string {
	name, _, _ := strings.Cut(variable, "=")
	return name
}

func withValues(variables []string) ([]string, error) {
	var complete []string
	for _, variable := range variables {
		name, _, hasValue := strings.Cut(variable, "=")
		if name == "" || strings.ContainsAny(name, " \t\n") || strings.Contains(variable, "\x00") {
			return nil, fmt.Errorf("--env %q: write NAME=value, or NAME to forward it", name)
		}
		if !hasValue {
			value, isSet := os.LookupEnv(name)
			if !isSet {
				return nil, fmt.Errorf("--env %s: it is not set here; export it, or write %[1]s=value", name)
			}
			variable += "=" + value
		}
		complete = append(complete, variable)
	}
	return complete, nil
}

func (p *Plan) readEnvironment() (err error) {
	e := &p.Environment
	if e.Chosen, err = withValues(p.Env); err != nil {
		return err
	}
	variables, commands := slices.Concat(os.Environ(), e.Chosen), [][]string{}
	for i := range p.Cast {
		role := &p.Cast[i]
		if role.Env, err = withValues(role.Env); err != nil {
			return err
		}
		variables, commands = append(variables, role.Env...), append(commands, role.Command)
	}
	commands = append(commands, []string{p.StopCommand, p.Via})
	for _, hook := range p.Hooks.table() {
		commands = append(commands, *hook.commands)
	}
	p.Secrets = secrets.Find(variables, commands...)
	e.Active = activeEnvironment()
	if slices.ContainsFunc(p.Cast, func(r Role) bool { return IsScript(r.Command) }) {
		e.Python = activePython(e.Active)
	}
	if !p.Remote() {
		return nil
	}
	e.Forwarded = tuning()
	if _, isSet := os.LookupEnv(visibleGPUs); isSet && !p.Slurm && !slices.Contains(e.Names(), visibleGPUs) {
		p.Notes = append(p.Notes, visibleGPUs+" is not sent to other hosts; to choose their GPUs, give --gpus or --env "+visibleGPUs)
	}
	if e.Active != "" {
		e.PathPrefix = append(e.PathPrefix, filepath.Join(e.Active, "bin"))
	}
	// A program from a folder that only this shell's PATH has must be the same one there.
	for _, role := range p.Cast {
		program := role.Command[0]
		if IsScript(role.Command) {
			program = e.Python
		}
		if path, err := exec.LookPath(program); err == nil && filepath.IsAbs(path) && path != role.Command[0] {
			if dir := filepath.Dir(path); !isSystemFolder(dir) && !slices.Contains(e.PathPrefix, dir) {
				e.PathPrefix = append(e.PathPrefix, dir)
			}
		}
	}
	return nil
}

func activeEnvironment() string { return cmp.Or(os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")) }

func isSystemFolder(dir string) bool {
	return slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin"}, dir)
}

// IsScript reports whether a command starts with a Python file, or with Python itself.
func IsScript(command []string) bool {
	first := command[0]
	if IsShell(command) {
		if first, _, _ = strings.Cut(command[2], " "); strings.Contains(first, "=") {
			return false // as in CONFIG=base.py ./train.sh
		}
	}
	return strings.HasSuffix(first, ".py") || first == Python
}

// activePython is what `python` means in the user's shell. Within an
// environment it is a full path, so that a host which lacks the environment is
// named rather than running another Python.
func activePython(environment string) string {
	if chosen := os.Getenv("PYTHON_EXEC"); chosen != "" {
		return chosen
	}
	if path := filepath.Join(environment, "bin", "python"); environment != "" {
		if _, err := exec.LookPath(path); err == nil {
			return path
		}
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		for _, name := range []string{"python", "python3"} {
			if _, err := exec.LookPath(dir + "/" + name); err == nil && (name == "python3" || !isSystemFolder(dir)) {
				return name
			}
		}
	}
	return "python3"
}
