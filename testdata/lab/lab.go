// Package lab gives tests real SSH hosts, and a real Slurm cluster on them, in
// network namespaces that testdata/bin/testlab makes.
//
// Hosts have their own /tmp, /run and home. What they must share with the test,
// such as a worker's script, belongs in Lab.Shared.
package lab

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

// Lab is a head and the hosts that `ssh lab1` and so on reach from it.
type Lab struct {
	// Hosts are "lab1" to "labN".
	Hosts []string
	// Shared is an empty folder that the head and all hosts see.
	Shared string

	t   testing.TB
	dir string
}

// Up makes a lab of n hosts. The test's end removes it and kills all that runs in it.
func Up(t testing.TB, n int) *Lab {
	t.Helper()
	need.Root(t)
	for _, program := range []string{"ssh", "ip", "nft"} {
		need.Program(t, program)
	}
	root, err := os.MkdirTemp("/var/tmp", "ranktop-lab-")
	require.NoError(t, err)
	l := &Lab{t: t, dir: filepath.Join(root, "net"), Shared: filepath.Join(root, "shared")}
	t.Cleanup(func() {
		l.output(testlab("down", l.dir))
		require.NoError(t, os.RemoveAll(root))
	})
	require.NoError(t, os.Chmod(root, 0o755))
	require.NoError(t, os.Mkdir(l.Shared, 0o755))
	l.output(testlab("up", strconv.Itoa(n), l.dir))
	for i := range n {
		l.Hosts = append(l.Hosts, fmt.Sprintf("lab%d", i+1))
	}
	return l
}

func testlab(args ...string) *exec.Cmd {
	return exec.Command(need.Testdata("bin", "testlab"), args...)
}

// output runs a command that must succeed, and returns its trimmed standard output.
func (l *Lab) output(cmd *exec.Cmd) string {
	l.t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(l.t, err, "%s\n%s%s", cmd, out, &stderr)
	return strings.TrimSpace(string(out))
}

// Command prepares a command on the head. It keeps its pid, environment and
// working folder, so it can be treated like any other.
func (l *Lab) Command(name string, args ...string) *exec.Cmd {
	return testlab(append([]string{"run", l.dir, name}, args...)...)
}

// CommandOn prepares a command in a host's home. It needs no ssh, so it works on a cut host.
func (l *Lab) CommandOn(host, name string, args ...string) *exec.Cmd {
	return testlab(append([]string{"exec", l.dir, host, name}, args...)...)
}

// Exec runs a shell script that must succeed on a host, and returns its trimmed output.
func (l *Lab) Exec(host, script string) string {
	l.t.Helper()
	return l.output(l.CommandOn(host, "sh", "-ec", script))
}

// Cut silently drops a host's packets, both ways.
func (l *Lab) Cut(host string) {
	l.t.Helper()
	l.output(testlab("cut", l.dir, host))
}

// Crash cuts a host and kills everything on it.
func (l *Lab) Crash(host string) {
	l.t.Helper()
	l.output(testlab("crash", l.dir, host))
}

// Heal undoes a cut, and boots a crashed host.
func (l *Lab) Heal(host string) {
	l.t.Helper()
	l.output(testlab("heal", l.dir, host))
}

// Pids lists a host's processes, apart from its listening sshd.
func (l *Lab) Pids(host string) []int {
	l.t.Helper()
	var pids []int
	for word := range strings.FieldsSeq(l.output(testlab("pids", l.dir, host))) {
		pid, err := strconv.Atoi(word)
		require.NoError(l.t, err)
		pids = append(pids, pid)
	}
	return pids
}

// Address returns a host's IP address.
func (l *Lab) Address(host string) netip.Addr {
	return netip.MustParseAddr("10.77.0." + strings.TrimPrefix(host, "lab"))
}

// Path returns where the test sees a host's own folder: "home", "tmp", "shm" or "run".
func (l *Lab) Path(host, folder string, elem ...string) string {
	return filepath.Join(l.dir, "lab", host, folder, filepath.Join(elem...))
}

// Logins counts the logins that a host's sshd has accepted.
func (l *Lab) Logins(host string) int {
	l.t.Helper()
	log, err := os.ReadFile(l.Path(host, "run", "sshd.log"))
	require.NoError(l.t, err)
	return strings.Count(string(log), "Accepted ")
}

// ConfigureSSH puts lines at the top of the head's ssh config, where they win.
func (l *Lab) ConfigureSSH(lines ...string) {
	l.t.Helper()
	for _, path := range []string{filepath.Join(l.dir, "ssh_config"), filepath.Join(l.dir, "lab", "dot-ssh", "config")} {
		old, err := os.ReadFile(path)
		require.NoError(l.t, err)
		require.NoError(l.t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"+string(old)), 0o600))
	}
}
