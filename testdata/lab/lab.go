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
	"regexp"
	"strconv"
	"strings"
	"syscall"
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

	t     testing.TB
	dir   string
	users int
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
	l := at(t, root, n)
	t.Cleanup(func() {
		l.output(testlab("down", l.dir))
		require.NoError(t, os.RemoveAll(root))
	})
	require.NoError(t, os.Chmod(root, 0o755))
	require.NoError(t, os.Mkdir(l.Shared, 0o755))
	l.output(testlab("up", strconv.Itoa(n), l.dir))
	return l
}

func at(t testing.TB, root string, n int) *Lab {
	l := &Lab{t: t, dir: filepath.Join(root, "net"), Shared: filepath.Join(root, "shared")}
	for i := range n {
		l.Hosts = append(l.Hosts, fmt.Sprintf("lab%d", i+1))
	}
	return l
}

// headVariable holds the lab's folder in a test that OnHead has started.
const headVariable = "RANKTOP_TEST_LAB"

// OnHead makes a lab of n hosts and runs body on its head, for tests that call
// ssh from their own process. It starts the test binary again for this one test,
// in parallel with others. So body may change the environment, and what precedes
// the call runs twice.
func OnHead(t *testing.T, n int, body func(l *Lab)) {
	t.Helper()
	if root := os.Getenv(headVariable); root != "" {
		body(at(t, root, n))
		return
	}
	t.Parallel()
	l := Up(t, n)
	self, err := os.Executable()
	require.NoError(t, err)
	names := strings.Split(t.Name(), "/")
	for i, name := range names {
		names[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	cmd := l.Command(self, "-test.v", "-test.timeout=2m", "-test.run="+strings.Join(names, "/"))
	cmd.Env = append(os.Environ(), headVariable+"="+filepath.Dir(l.dir), "GORACE=atexit_sleep_ms=0")
	out := l.output(cmd)
	if strings.Contains(out, "--- SKIP") {
		t.Skip(out)
	}
	require.Contains(t, out, "--- PASS: "+t.Name())
	t.Log(out)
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

// Reset ends a host's SSH connections as a firewall that forgets them would: both ends learn of it at once.
func (l *Lab) Reset(host string) {
	l.t.Helper()
	for _, pid := range l.Pids(host) {
		if strings.HasPrefix(name(pid), "sshd") {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended with its parent
		}
	}
}

// Head stands for the head in Firewall.
const Head = "head"

// Firewall replaces the nftables rules for what comes in to a host, such as "tcp dport 80 reject".
func (l *Lab) Firewall(host string, rules ...string) {
	l.t.Helper()
	script := "table inet wall\ndelete table inet wall\ntable inet wall { chain input { type filter hook input priority 0; iif lo accept\n" +
		strings.Join(rules, "\n") + "\n}\n}"
	cmd := l.CommandOn(host, need.Program(l.t, "nft"), "-f", "-")
	if host == Head {
		cmd = l.Command(need.Program(l.t, "nft"), "-f", "-")
	}
	cmd.Stdin = strings.NewReader(script)
	l.output(cmd)
}

// name is a process's short name, or "" if it has ended.
func name(pid int) string {
	comm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	return strings.TrimSpace(string(comm))
}

// Guests names the processes on a host that belong to neither sshd nor Slurm.
func (l *Lab) Guests(host string) []string {
	l.t.Helper()
	var guests []string
	for _, pid := range l.Pids(host) {
		if name := name(pid); name != "" && !strings.HasPrefix(name, "sshd") && !strings.HasPrefix(name, "slurm") {
			guests = append(guests, name)
		}
	}
	return guests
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
	return l.file(host, folder, filepath.Join(elem...))
}
