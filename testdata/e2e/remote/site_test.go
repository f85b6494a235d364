// Package remote tests the real binary across the hosts of a lab.
package remote

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/lab"
)

func TestMain(m *testing.M) {
	// Most of these tests wait for timeouts, not for a core. A -parallel flag still wins.
	_ = flag.Set("test.parallel", "6")
	os.Exit(m.Run())
}

// site is ranktop on the head of a lab.
type site struct {
	*harness.Harness
	lab *lab.Lab
	t   *testing.T
}

func newSite(t *testing.T, hosts int) *site {
	t.Helper()
	t.Parallel()
	s := &site{lab: lab.Up(t, hosts), t: t}
	s.Harness = harness.New(t)
	s.Wrap = s.lab.Command
	s.Env = []string{"VIRTUAL_ENV=", "CONDA_PREFIX=", "SSH_ASKPASS="}
	for _, host := range s.lab.Hosts {
		s.atLogin(host, fmt.Sprintf("export GORACE='%s'", s.variable("GORACE")))
	}
	return s
}

func (s *site) variable(name string) string {
	environ := s.Environ()
	return strings.TrimPrefix(environ[slices.IndexFunc(environ, func(v string) bool { return strings.HasPrefix(v, name+"=") })], name+"=")
}

// atLogin adds a line to what root's shell runs at each login to a host.
func (s *site) atLogin(host, line string) {
	rc := s.lab.Path(host, "home", ".bashrc")
	text, _ := os.ReadFile(rc)
	require.NoError(s.t, os.WriteFile(rc, fmt.Appendf(text, "%s\n", line), 0o644))
}

// install puts a script on a host's PATH.
func (s *site) install(host, name, body string) {
	s.atLogin(host, "PATH="+filepath.Dir(s.Script(filepath.Join("bin-"+host, name), body))+":$PATH")
}

// onHead runs a shell script that must succeed.
func (s *site) onHead(script string) string {
	s.t.Helper()
	return s.Launch(s.Program("sh", "-ec", script)).Wait().Exits(0).Stdout
}

// awaitClean waits until nothing runs on any host.
func (s *site) awaitClean() {
	s.t.Helper()
	for _, host := range s.lab.Hosts {
		s.Eventually(func() error {
			guests := s.lab.Guests(host)
			return errorUnless(len(guests) == 0, fmt.Sprintf("on %s survive: %v", host, guests))
		})
	}
}

func errorUnless(holds bool, text string) error {
	if holds {
		return nil
	}
	return errors.New(text)
}

// requireNoWorkers allows for ranktop's own processes, which are on their way out when it returns.
func (s *site) requireNoWorkers(hosts ...string) {
	s.t.Helper()
	for _, host := range hosts {
		require.Empty(s.t, slices.DeleteFunc(s.lab.Guests(host), func(name string) bool { return name == "ranktop" }), host)
	}
}

func (s *site) awaitHost(name string, state snapshot.HostState) *snapshot.Run {
	s.t.Helper()
	return s.Await("", func(run *snapshot.Run) bool { return hostOf(run, name).State == state })
}

func (s *site) awaitAttempt(attempt int) *snapshot.Run {
	s.t.Helper()
	return s.Await("", func(run *snapshot.Run) bool { return run.Attempt == attempt && harness.AllRunning(run) })
}

func hostOf(run *snapshot.Run, name string) snapshot.Host {
	return run.Hosts[slices.IndexFunc(run.Hosts, func(h snapshot.Host) bool { return h.Name == name })]
}

func placement(run *snapshot.Run) (hosts []string) {
	for _, w := range run.Workers {
		hosts = append(hosts, w.Host)
	}
	return hosts
}

// lines sorts the output of workers by rank.
func lines(text string) []string {
	return slices.Sorted(slices.Values(strings.Split(strings.TrimSpace(text), "\n")))
}

// modelOf returns the hash that all of three ranks have printed.
func modelOf(t *testing.T, result harness.Result) string {
	t.Helper()
	var hashes []string
	for _, match := range regexp.MustCompile(`model (\w+) rank \d of 3`).FindAllStringSubmatch(result.Stdout, -1) {
		hashes = append(hashes, match[1])
	}
	require.Len(t, hashes, 3, result)
	require.Len(t, slices.Compact(hashes), 1, result)
	return hashes[0]
}

// quickDemo trains through the tracker and between the workers, which must all reach each other.
func quickDemo(flags ...string) []string {
	return append([]string{"demo", "--iterations", "5", "--pace", "0", "--model", "model"}, flags...)
}
