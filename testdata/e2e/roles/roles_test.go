// Package roles tests masters, roles, steps, hooks, chaos, frameworks and pasted command lines with real processes.
package roles

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/lab"
	"ranktop/testdata/need"
)

// site is a harness, and the hosts on which its runs have their workers.
type site struct {
	*harness.Harness
	t   *testing.T
	lab *lab.Lab // nil on this machine
}

func local(t *testing.T) *site {
	t.Parallel()
	s := &site{Harness: harness.New(t), t: t}
	s.searchFirst()
	return s
}

// remote makes a site of the hosts lab1 and lab2.
func remote(t *testing.T) *site {
	t.Parallel()
	s := &site{lab: lab.Up(t, 2), t: t}
	s.Harness = harness.New(t)
	s.Wrap = s.lab.Command
	s.searchFirst()
	return s
}

func everywhere(t *testing.T, test func(t *testing.T, s *site)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(t, local(t)) })
	t.Run("ssh", func(t *testing.T) { test(t, remote(t)) })
}

// searchFirst sets a PATH that the lab's hosts can follow too.
func (s *site) searchFirst(dirs ...string) {
	path := slices.Concat(dirs, []string{filepath.Dir(s.Binary), s.Dir, "/usr/sbin", "/usr/bin", "/sbin", "/bin"})
	s.Env = append(s.Env, "PATH="+strings.Join(path, ":"), "VIRTUAL_ENV=", "CONDA_PREFIX=")
}

// activate does what `conda activate` does.
func (s *site) activate(environment string) {
	bin := filepath.Dir(need.Python(s.t, environment))
	s.searchFirst(bin)
	s.Env = append(s.Env, "CONDA_PREFIX="+filepath.Dir(bin))
}

// copyIn copies a file of testdata/jobs into the working folder.
func (s *site) copyIn(name, job string) {
	text, err := os.ReadFile(need.Testdata("jobs", job))
	require.NoError(s.t, err)
	s.Write(name, string(text))
}

// start starts a run on the site's hosts.
func (s *site) start(args ...string) *harness.Process {
	if s.lab != nil {
		args = append([]string{"-H", "lab1,lab2"}, args...)
	}
	return s.Start(append([]string{"run"}, args...)...)
}

func (s *site) run(args ...string) harness.Result { return s.start(args...).Wait() }

func (s *site) runFile(job string) harness.Result { return s.run("-f", s.Write("job.toml", job)) }

func (s *site) shell(script string) harness.Result {
	return s.Launch(s.Program("sh", "-ec", script)).Wait()
}

// address is where peers reach a worker of the last run.
func (s *site) address(w snapshot.Worker) string {
	if s.lab == nil {
		return "127.0.0.1"
	}
	return s.lab.Address(w.Host).String()
}

func lines(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }

func sorted(text string) []string { return slices.Sorted(slices.Values(lines(text))) }

func each[T any](run *snapshot.Run, field func(snapshot.Worker) T) []T {
	var all []T
	for _, w := range run.Workers {
		all = append(all, field(w))
	}
	return all
}

func attempts(run *snapshot.Run) []int {
	return each(run, func(w snapshot.Worker) int { return w.Attempt })
}

func states(run *snapshot.Run) string {
	return strings.Join(each(run, func(w snapshot.Worker) string { return string(w.State) }), " ")
}

// variablesIn reads the output of env.
func variablesIn(text string) map[string]string {
	variables := map[string]string{}
	for _, line := range lines(text) {
		name, value, _ := strings.Cut(line, "=")
		variables[name] = value
	}
	return variables
}

// page returns a page of the manual.
func page(t *testing.T, name string) string {
	text, err := os.ReadFile(need.Testdata("..", "docs", name))
	require.NoError(t, err)
	return string(text)
}

// section returns the text under a heading.
func section(t *testing.T, name, heading string) string {
	_, after, found := strings.Cut(page(t, name), "# "+heading+"\n")
	require.True(t, found, "%s has no heading %q", name, heading)
	body, _, _ := strings.Cut(after, "\n#")
	return body
}

// example returns the first code block of a language under a heading.
func example(t *testing.T, name, heading, language string) string {
	_, after, found := strings.Cut(section(t, name, heading), "```"+language+"\n")
	require.True(t, found, "%q has no %s example", heading, language)
	code, _, _ := strings.Cut(after, "```")
	return code
}

func (s *site) awaitStates(want string) {
	s.Await("", func(run *snapshot.Run) bool { return states(run) == want })
}

func hosts(run *snapshot.Run) []string {
	return each(run, func(w snapshot.Worker) string { return w.Host })
}
