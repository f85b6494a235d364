package pasted

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"ranktop/supervisor/job"
)

// Torchrun is the command line of PyTorch's torchrun.
type Torchrun struct {
	line
	nodes                                 job.Range
	standalone, module, noPython, runPath bool
	// first is the host of rank 0.
	first string
}

// Flags implements Line. A flag without a usage is left out of the help.
func (t *Torchrun) Flags(flags *pflag.FlagSet) {
	f := pflag.NewFlagSet("torchrun", pflag.ContinueOnError)
	f.Var(&t.nodes, "nnodes", "use `N` hosts, or MIN:MAX (default: all that are named, else 1)")
	f.String("nproc-per-node", "1", "workers on each host: `N`, gpu, cpu or auto")
	f.BoolVar(&t.standalone, "standalone", false, "run on one host")
	f.BoolVarP(&t.module, "module", "m", false, "run the script as python -m does")
	f.BoolVar(&t.noPython, "no-python", false, "run the script without Python")
	f.BoolVar(&t.runPath, "run-path", false, "")
	f.String("role", "default", "the `NAME` in the workers' ROLE_NAME")
	f.String("rdzv-id", "none", "the `ID` in the workers' TORCHELASTIC_RUN_ID")
	f.String("master-port", "", "the tracker's `PORT`")
	f.String("log-dir", "", "link the run's folder, with its logs, into this `FOLDER`")
	f.String("shutdown-timeout", "", "`SECONDS` from SIGTERM to SIGKILL")
	f.Int("node-rank", 0, "")
	f.String("master-addr", "127.0.0.1", "")
	f.String("rdzv-backend", "static", "")
	f.String("event-log-handler", "null", "")
	f.String("signals-to-handle", "SIGTERM,SIGINT,SIGHUP,SIGQUIT", "")
	f.StringP("redirects", "r", "0", "")
	f.StringP("tee", "t", "0", "")
	f.Bool("virtual-local-rank", false, "")
	for _, name := range []string{
		"rdzv-endpoint", "rdzv-conf", "local-addr", "monitor-interval", "start-method", "local-ranks-filter",
		"duplicate-stdout-filters", "duplicate-stderr-filters", "logs-specs", "numa-binding",
	} {
		f.String(name, "", "")
	}
	t.adopt(flags, f, "max-restarts")
}

// Translate implements Line.
func (t *Torchrun) Translate(spec *job.Spec, words []string) ([]string, error) {
	if err := t.readVariables(); err != nil {
		return nil, err
	}
	if t.nodes.Max > 1 || namesHosts(spec) { // a line for one node is a job of its own in each task
		if err := leadStep(spec); err != nil {
			return nil, err
		}
	}
	if err := t.command(spec, words); err != nil {
		return nil, err
	}
	for _, step := range []func(*job.Spec) error{t.place, t.rendezvous, t.output, t.supervision} {
		if err := step(spec); err != nil {
			return nil, err
		}
	}
	return t.notes, nil
}

// readVariables gives each flag that is not on the line the value of its PET_ variable.
func (t *Torchrun) readVariables() error {
	for _, name := range t.names {
		variable := "PET_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		value, isSet := os.LookupEnv(variable)
		if !isSet || t.given(name) || name == "logs-specs" || name == "numa-binding" { // torchrun has none for these two
			continue
		}
		flag := t.flags.Lookup(name)
		if n, err := strconv.Atoi(value); err == nil && flag.Value.Type() == "bool" {
			value = strconv.FormatBool(n != 0)
		}
		if err := flag.Value.Set(value); err != nil {
			return fmt.Errorf("%s=%q: %w", variable, value, job.Unwrapped(err))
		}
		flag.Changed = true
	}
	return nil
}

func (t *Torchrun) command(spec *job.Spec, words []string) error {
	switch {
	case len(words) == 0:
		return errors.New("there is no script to run; try `ranktop torchrun --nproc-per-node 4 train.py`")
	case t.runPath, !t.noPython && !t.module:
		if spec.Command = []string{job.Python}; job.IsScript(words) {
			spec.Command = nil // so the script is looked for on every host before any worker starts
		}
	case t.noPython && t.module:
		return errors.New("--module needs Python and --no-python has none; choose one")
	case t.module:
		spec.Command = []string{job.Python, "-m"}
	case job.IsScript(words):
		spec.Command = []string{"env"} // its own first line chooses the interpreter
	}
	for _, word := range words {
		spec.Command = append(spec.Command, strings.ReplaceAll(word, "${local_rank}", "{local_rank}"))
	}
	if t.differs("role") {
		setDefault(spec, "ROLE_NAME="+t.text("role"))
	}
	return nil
}

func (t *Torchrun) output(spec *job.Spec) error {
	const grep = "`ranktop logs | grep TEXT` filters the stored output"
	if err := t.refuse(
		refusal{"duplicate-stdout-filters", "leave it out; " + grep},
		refusal{"duplicate-stderr-filters", "leave it out; " + grep},
		refusal{"logs-specs", "leave it out; every worker's output is stored, and `ranktop logs` prints it"},
		refusal{"event-log-handler", "leave it out; read `ranktop events`, or give --on-verdict COMMAND"},
	); err != nil {
		return err
	}
	// All output is both shown and stored, which is what --tee asks for.
	t.unused("all output is both shown and stored; `ranktop logs --rank R` prints one rank's", "redirects", "local-ranks-filter")
	if t.differs("log-dir") {
		dir, err := filepath.Abs(t.text("log-dir"))
		if err != nil {
			return fmt.Errorf("--log-dir: %w", err)
		}
		link := fmt.Sprintf(`mkdir -p %s && ln -sfn "$RANKTOP_FOLDER" %[1]s/"$RANKTOP_RUN"`, job.Quote(dir))
		spec.Hooks.BeforeRun = append(spec.Hooks.BeforeRun, link)
	}
	return nil
}

func (t *Torchrun) supervision(spec *job.Spec) error {
	handled := []string{"", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"}
	for name := range strings.SplitSeq(t.text("signals-to-handle"), ",") {
		if name = strings.TrimSpace(name); !slices.Contains(handled, name) {
			return refusal{"signals-to-handle", fmt.Sprintf("leave %s out, and send it with `ranktop signal %[1]s`", name)}
		} else if strings.HasPrefix(name, "SIGUSR") {
			t.note("--signals-to-handle: %s is passed on to the workers, and does not end the run", name)
		}
	}
	timeout := t.text("shutdown-timeout")
	if timeout == "" {
		timeout = os.Getenv("TORCH_ELASTIC_SHUTDOWN_TIMEOUT")
	}
	if timeout != "" && !spec.Grace.Chosen {
		if err := spec.Grace.Set(timeout); err != nil {
			return fmt.Errorf("--shutdown-timeout %q: %w", timeout, err)
		}
	}
	t.unused("ranktop starts the workers itself, and sees their exits at once", "monitor-interval", "start-method")
	return t.refuse(
		refusal{"numa-binding", "give --cores N, which pins each worker to N cores of one NUMA node"},
		refusal{"virtual-local-rank", "give --no-python, and begin the command with `env LOCAL_RANK=0 CUDA_VISIBLE_DEVICES={local_rank} python`"},
	)
}
