package job

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"ranktop/supervisor/runs"
	"ranktop/supervisor/secrets"
)

// Stored is a job as its run folder keeps it: enough to clean up after it and
// to run it again, and no secret.
type Stored struct {
	ID        string `json:"id"`
	FirstName string `json:"first_name"`
	Dir       string `json:"dir"`
	Spec      Spec   `json:"job"`
	// Targets are the machines, in order. Those without a login have no name.
	Targets []Target `json:"targets"`
	Slurm   bool     `json:"slurm,omitempty"`
	// Active names the Python environment that was active.
	Active string `json:"active,omitempty"`
	// Tuning holds the shell's choice of GPUs and framework settings, and Names the names of its other variables.
	Tuning []string `json:"tuning,omitempty"`
	Names  []string `json:"names,omitempty"`
	// Withheld recognises the values of --env that Spec has lost.
	Withheld secrets.Fingerprints `json:"withheld"`
	// Python is the interpreter on this machine, if the job has one.
	Python  string               `json:"python,omitempty"`
	Secrets secrets.Fingerprints `json:"secrets"`
}

// Target is where to log in.
type Target struct {
	Name string `json:"name,omitempty"`
	User string `json:"user,omitempty"`
	Port int    `json:"port,omitempty"`
}

// Store writes the job into its run's folder.
func (p *Plan) Store(folder runs.Folder) error {
	stored := Stored{ID: p.ID, FirstName: p.FirstName, Dir: p.Dir, Spec: p.Given.withoutSecrets(), Slurm: p.Slurm, Active: p.Environment.Active}
	stored.Secrets, stored.Withheld = p.Secrets.Fingerprints(), secrets.Values(p.Given.variables()).Fingerprints()
	for _, variable := range os.Environ() {
		name := nameOf(variable)
		if (travels(name) || name == visibleGPUs && !p.Remote()) && secrets.Variable(variable) == variable {
			stored.Tuning = append(stored.Tuning, variable)
		} else if !p.Remote() && !belongsToLogin(name) {
			stored.Names = append(stored.Names, name)
		}
	}
	if program := cmp.Or(p.Environment.Python, p.Cast[0].Command[0]); strings.HasPrefix(filepath.Base(program), "python") {
		stored.Python, _ = exec.LookPath(program) // only the hosts may have it
	}
	for _, m := range p.Machines {
		target := Target{m.Name, m.User, m.Port}
		if m.Local {
			target = Target{}
		}
		stored.Targets = append(stored.Targets, target)
	}
	text, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return os.WriteFile(folder.Path(runs.JobFile), text, 0o600)
}

// Load reads a run's job.
func Load(folder runs.Folder) (Stored, error) {
	var stored Stored
	text, err := os.ReadFile(folder.Path(runs.JobFile))
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err != nil {
		return stored, fmt.Errorf("the job of run %s was not stored: %w", folder.Name(), err)
	}
	return stored, nil
}

// Again plans the job anew, with the variables of this shell.
func (s Stored) Again() (*Plan, error) {
	mask, _ := json.Marshal(secrets.Mask)
	if text, _ := json.Marshal(s.Spec); strings.Contains(string(text), strings.Trim(string(mask), `"`)) {
		return nil, errors.New("its command holds a secret, which was not stored; give `ranktop run` the command again")
	}
	if active := activeEnvironment(); active != s.Active {
		return nil, fmt.Errorf("it ran in the Python environment %q, and this shell has %q; activate that one first", s.Active, active)
	}
	var notes []string
	for _, name := range s.Spec.variables() {
		switch value, isSet := os.LookupEnv(name); {
		case strings.Contains(name, "="):
		case !isSet:
			return nil, fmt.Errorf("the value of %s was not stored, since it might be a secret; put %[1]s=… before this command, or export it", name)
		case s.Withheld.Has(name) || s.Withheld.Has(name+"="+value):
		case secrets.Named(name):
			notes = append(notes, name+" has a new value, from this shell")
		default:
			return nil, fmt.Errorf("%s has another value in this shell than the run was given; put the same %[1]s=… before this command, or start a new run", name)
		}
	}
	isSet := func(variable string) bool {
		_, set := os.LookupEnv(nameOf(variable))
		return set
	}
	// They may have stood before the command, as CUDA_VISIBLE_DEVICES usually does.
	s.Spec.Env = append(slices.DeleteFunc(slices.Clone(s.Tuning), isSet), s.Spec.Env...)
	plan, err := Resolve(s.Spec, s.Dir)
	if err != nil {
		return nil, err
	}
	if missing := slices.DeleteFunc(slices.Clone(s.Names), isSet); len(missing) > 0 {
		plan.Notes = append(plan.Notes, "the last attempt had variables that this shell lacks: "+strings.Join(missing, ", "))
	}
	if plan.Slurm != s.Slurm {
		return nil, errors.New("it must start where it did before: within a Slurm allocation, or outside one")
	}
	plan.ID, plan.FirstName, plan.Notes = s.ID, s.FirstName, append(plan.Notes, notes...)
	return plan, nil
}

// variables lists the --env of the job and of its roles.
func (s Spec) variables() []string {
	variables := slices.Clone(s.Env)
	for _, role := range s.Roles {
		variables = append(variables, role.Env...)
	}
	return variables
}

// belongsToLogin reports whether a variable differs from terminal to terminal in any case.
func belongsToLogin(name string) bool {
	return slices.ContainsFunc([]string{"SSH_", "TMUX", "TERM", "XDG_", "DBUS_", "LC_", "VSCODE_", "OLDPWD", "STY", "WINDOW", "DISPLAY", "COLOR", "MOTD", "_"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func (s Spec) withoutSecrets() Spec {
	s.Command, s.Env = secrets.Command(s.Command), withoutValues(s.Env)
	s.Master, s.StopCommand, s.Via = secrets.Text(s.Master), secrets.Text(s.StopCommand), secrets.Text(s.Via)
	s.Roles = slices.Clone(s.Roles)
	for i, role := range s.Roles {
		s.Roles[i].Command, s.Roles[i].Env = secrets.Command(role.Command), withoutValues(role.Env)
	}
	for _, hook := range s.Hooks.table() {
		*hook.commands = secrets.Command(*hook.commands)
	}
	return s
}

// withoutValues keeps only values that are plainly settings. Nothing tells a
// secret under an innocent name from any other text.
func withoutValues(variables []string) []string {
	var kept []string
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		short := len(value) <= 5 || len(value) <= 8 && strings.Trim(value, "0123456789.e-") == ""
		plain := short || strings.HasPrefix(value, "/") || strings.HasPrefix(value, "./")
		if secrets.Variable(variable) != variable || !plain && !travels(name) && !slices.Contains([]string{visibleGPUs, "TORCHELASTIC_RUN_ID", "ROLE_NAME"}, name) {
			variable = name
		}
		kept = append(kept, variable)
	}
	return kept
}
