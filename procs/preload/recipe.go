// Package preload forks Python workers from a server: an interpreter that has
// already imported the modules which take long to import.
package preload

import (
	"fmt"
	"slices"
	"strings"
)

// Recipe is what a server is started with. Workers with the same Key can share one.
type Recipe struct {
	Path string
	Command
	Modules []string
	// Env holds the variables that all its workers have in common, and Own
	// names those that each gets for itself, in every attempt.
	Env, Own []string
	Cores    []int
	Terminal bool
	Workdir  string
}

// Key holds all that an import may have depended on.
func (r Recipe) Key() string {
	// Libraries size their thread pools when they are loaded. OpenMP, if asked to bind, also notes the cores.
	cores := fmt.Sprint(len(r.Cores))
	if r.getenv("OMP_PROC_BIND")+r.getenv("OMP_PLACES")+r.getenv("GOMP_CPU_AFFINITY") != "" {
		cores = fmt.Sprint(r.Cores)
	}
	return string(encode(r.Head, r.Modules, r.Env, r.Own, []string{r.Path, r.Workdir, cores, fmt.Sprint(r.Terminal)}))
}

func (r Recipe) getenv(name string) string {
	for _, variable := range r.Env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// environment has the folder of sitecustomize.py first on Python's path.
func (r Recipe) environment(folder string) []string {
	if path := r.getenv("PYTHONPATH"); path != "" {
		folder += ":" + path
	}
	others := slices.DeleteFunc(slices.Clone(r.Env), func(variable string) bool { return strings.HasPrefix(variable, "PYTHONPATH=") })
	return append(others, "PYTHONPATH="+folder)
}

// extras are modules that the named ones import on first use. Each worker
// would spend longer on torch._dynamo, when it makes an optimiser, than on torch.
func (r Recipe) extras() []string {
	if slices.Contains(r.Modules, "torch") {
		return []string{"torch._dynamo", "torch.distributed.elastic.multiprocessing.errors"}
	}
	return nil
}
