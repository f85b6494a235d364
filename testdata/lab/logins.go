package lab

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

// file returns the path of one of the lab's own files.
func (l *Lab) file(elem ...string) string {
	return filepath.Join(l.dir, "lab", filepath.Join(elem...))
}

// prepend puts lines at the top of a file, making it if need be.
func (l *Lab) prepend(path string, lines ...string) {
	l.t.Helper()
	old, err := os.ReadFile(path)
	if os.IsNotExist(err) {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	require.NoError(l.t, err)
	require.NoError(l.t, os.WriteFile(path, append([]byte(strings.Join(lines, "\n")+"\n"), old...), 0o600))
}

// SSHDLog returns what a host's sshd has logged.
func (l *Lab) SSHDLog(host string) string {
	l.t.Helper()
	log, err := os.ReadFile(l.Path(host, "run", "sshd.log"))
	require.NoError(l.t, err)
	return string(log)
}

// Logins counts the logins that a host's sshd has accepted.
func (l *Lab) Logins(host string) int {
	l.t.Helper()
	return strings.Count(l.SSHDLog(host), "Accepted ")
}

// KnownHosts is the path of the head's known_hosts, which has a line for each host.
func (l *Lab) KnownHosts() string { return filepath.Join(l.dir, "known_hosts") }

// Key is the path of the head's private key, which all hosts accept for all users.
func (l *Lab) Key() string { return l.file("keys", "client") }

// ConfigureSSH puts lines at the top of the head's ssh config, where they win.
func (l *Lab) ConfigureSSH(lines ...string) {
	l.t.Helper()
	l.prepend(filepath.Join(l.dir, "ssh_config"), lines...)
	l.prepend(l.file("dot-ssh", "config"), lines...)
}

// ConfigureSSHD puts lines at the top of the hosts' sshd config, and reboots them.
func (l *Lab) ConfigureSSHD(lines ...string) {
	l.t.Helper()
	l.prepend(l.file("keys", "sshd_config"), lines...)
	for _, host := range l.Hosts {
		l.Crash(host)
		l.Heal(host)
	}
}

// ConfigurePAM gives the hosts' sshd these PAM rules from its next boot on.
func (l *Lab) ConfigurePAM(rules ...string) {
	l.t.Helper()
	l.prepend(l.file("etc", "pam.d", "sshd"), rules...)
}

// User is an account on all hosts.
type User struct {
	Name string
	// Shell is a program on PATH, "sh" if empty.
	Shell string
	// Password works once ConfigureSSHD allows it.
	Password string
}

// AddUser makes an account and returns its home, which all hosts share.
func (l *Lab) AddUser(user User) (home string) {
	l.t.Helper()
	hash := "*"
	if user.Password != "" {
		openssl := exec.Command(need.Program(l.t, "openssl"), "passwd", "-6", "-stdin")
		openssl.Stdin = strings.NewReader(user.Password)
		hash = l.output(openssl)
	}
	l.users++
	id := 40000 + l.users
	home = filepath.Join(l.Shared, "home", user.Name)
	require.NoError(l.t, os.MkdirAll(home, 0o755))
	require.NoError(l.t, os.Chown(home, id, id))
	shell := need.Program(l.t, cmp.Or(user.Shell, "sh"))
	l.prepend(l.file("etc", "passwd"), fmt.Sprintf("%s:x:%d:%[2]d::%s:%s", user.Name, id, home, shell))
	l.prepend(l.file("etc", "shadow"), user.Name+":"+hash+":::::::")
	return home
}

// NameLoopback makes each host's own name resolve to 127.0.1.1 there, as Debian's installer does. It reboots them.
func (l *Lab) NameLoopback() {
	l.t.Helper()
	for _, host := range l.Hosts {
		shared, err := os.ReadFile(l.file("etc", "hosts"))
		require.NoError(l.t, err)
		own := strings.Replace(string(shared), l.Address(host).String()+" ", "127.0.1.1 ", 1)
		require.NoError(l.t, os.WriteFile(l.file(host, "hosts"), []byte(own), 0o644))
		l.Crash(host)
		l.Heal(host)
	}
}
