package remote

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/lab"
	"ranktop/testdata/need"
	"ranktop/testdata/tmux"
)

// terminal is a shell on the head.
type terminal struct {
	*tmux.Terminal
	t *testing.T
}

func (s *site) terminal() terminal {
	need.Program(s.t, "tmux")
	opened, err := tmux.Start(160, 40, s.Environ()...)
	require.NoError(s.t, err)
	s.t.Cleanup(opened.Close)
	term := terminal{opened, s.t}
	term.enter("cd " + s.Dir + "; exec " + strings.Join(s.lab.Command("env", "PS1='head$ '", "sh", "-i").Args, " "))
	term.await("\nhead$")
	return term
}

func (term terminal) enter(line string) { require.NoError(term.t, term.Enter(line)) }

func (term terminal) await(text string) string {
	term.t.Helper()
	screen, err := term.Await(func(screen string) bool { return strings.Contains(screen, text) })
	require.NoError(term.t, err)
	return screen
}

const password = "correct horse"

func (s *site) withPasswords() *site {
	s.lab.AddUser(lab.User{Name: "ada", Password: password})
	s.lab.ConfigureSSHD("AuthenticationMethods password")
	s.Script("worker", "await end")
	return s
}

func TestAPasswordIsAskedOnce(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{"plain": "--plain", "table": "", "detached": "--detach"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 1).withPasswords()
			term := s.terminal()
			term.enter("ranktop run " + flag + " -H ada@lab1:4 ./worker; echo code $?")
			assert.NotContains(t, term.await("ada@lab1's password:"), "RANK")
			term.enter(password)
			s.awaitAttempt(1)
			s.OK("restart")
			s.awaitAttempt(2)
			assert.Equal(t, 1, s.lab.Logins("lab1"))

			s.lab.Reset("lab1")
			s.Touch("end")
			s.OK("wait")
			assert.Equal(t, 2, s.lab.Logins("lab1"), "the password was remembered")
			if name == "table" {
				term.await("succeeded")
				require.NoError(t, term.Press("q"))
			}
			assert.NotContains(t, term.await("code 0"), password)
			s.Launch(s.Program("grep", "-r", password, s.Home)).Wait().Exits(1)
		})
	}
}

func TestALaterQuestionWaitsForTheTable(t *testing.T) {
	s := newSite(t, 1)
	term := s.terminal()
	term.enter("ranktop run --detach -H lab1 " + s.Script("worker", "await end") + "; echo code $?")
	term.await("code 0")
	s.onHead("ssh-keygen -q -p -a1 -N 'open sesame' -f " + s.lab.Key())
	s.lab.Reset("lab1")
	s.Await("", func(run *snapshot.Run) bool { return run.Prompt != nil })

	term.enter("ranktop attach; echo attached $?")
	term.await("Enter passphrase")
	term.enter("open sesame")
	s.Touch("end")
	term.await("succeeded")
	require.NoError(t, term.Press("q"))
	term.await("attached 0")
}

func TestHostKeysAreAskedAboutOneAtATime(t *testing.T) {
	s := newSite(t, 2)
	s.lab.ConfigureSSH("StrictHostKeyChecking ask")
	require.NoError(t, os.WriteFile(s.lab.KnownHosts(), nil, 0o600))
	term := s.terminal()
	term.enter("ranktop run --plain -H lab1,lab2 true; echo code $?")
	for asked := 1; asked <= 2; asked++ {
		_, err := term.Await(func(screen string) bool { return strings.Count(screen, "(yes/no") == asked })
		require.NoError(t, err)
		term.enter("yes")
	}
	term.await("code 0")
}

func TestCtrlCAtAPasswordEndsTheCommand(t *testing.T) {
	s := newSite(t, 1).withPasswords()
	term := s.terminal()
	for _, command := range []string{"run", "doctor"} {
		term.enter("clear; ranktop " + command + " -H ada@lab1 ./worker; echo " + command + " $?")
		_, err := term.Await(func(screen string) bool { return strings.HasSuffix(strings.TrimSpace(screen), "password:") })
		require.NoError(t, err)
		require.NoError(t, term.Press("C-c"))
		term.await(command + " 130")
	}
	assert.NotContains(t, s.lab.SSHDLog("lab1"), "Failed password")
}

func TestWithoutATerminalAQuestionFailsAtOnce(t *testing.T) {
	s := newSite(t, 1).withPasswords()
	s.Run("run", "-H", "ada@lab1", "--connect-timeout", "1h", "true").Exits(125).Says("host lab1", "password")
}

func TestAnOpenControlMasterIsUsed(t *testing.T) {
	s := newSite(t, 1)
	s.lab.ConfigureSSH("ControlPath " + s.lab.Shared + "/%h")
	s.onHead("ssh -fNM lab1 >/dev/null 2>&1")
	s.OK("run", "-H", "lab1", "true")
	assert.Equal(t, 1, s.lab.Logins("lab1"))
	s.onHead("ssh -O exit lab1")
}

func TestAChattyForeignLoginShell(t *testing.T) {
	s := newSite(t, 1)
	home := s.lab.AddUser(lab.User{Name: "ada", Shell: "tcsh"})
	require.NoError(t, os.WriteFile(filepath.Join(home, ".tcshrc"), []byte(`sh -c 'printf welcome; printf warning >&2'`+"\n"), 0o644))
	assert.Equal(t, "[0] ada\n", s.OK("run", "-H", "ada@lab1", "id", "-un").Stdout)
}

func TestAliasesBehindAJumpHost(t *testing.T) {
	s := newSite(t, 2)
	s.Binary = harness.ReleaseBinary(t) // sixty processes with the race detector take gigabytes
	s.lab.AddUser(lab.User{Name: "ada"})
	s.lab.ConfigureSSHD("Port 22", "Port 2222")
	s.lab.ConfigureSSH("Host node*", "HostName 10.77.0.2", "HostKeyAlias lab2", "Port 2222", "User ada", "ProxyJump lab1")
	result := s.OK("run", "-H", "node[1-30]", "sh", "-c", "echo $USER $MASTER_ADDR {host}")
	assert.Equal(t, 30, strings.Count(result.Stdout, "] ada 10.77.0.2 10.77.0.2\n"), result)
	assert.NotContains(t, s.lab.SSHDLog("lab1"), "MaxStartups")
}

func TestManyRanksShareOneLoginAndOneUpload(t *testing.T) {
	s := newSite(t, 1)
	binaries := func() string { return s.lab.Exec("lab1", "ls -i .cache/ranktop-bin/*/*/ranktop") }
	s.OK("run", "-H", "lab1:32", "true")
	assert.Equal(t, 1, s.lab.Logins("lab1"))
	first := binaries()
	s.OK("run", "-H", "lab1", "true")
	assert.Equal(t, first, binaries())
}

func TestFailedLoginsAreToldApart(t *testing.T) {
	s := newSite(t, 3)
	s.onHead("sed -i -e /^lab2,/d -e 's/^lab1,[^ ]*/lab2/' " + s.lab.KnownHosts())
	s.Run("run", "-H", "lab1,lab2,lab3 port=9", "true").Exits(125).Says(
		"host lab1: its host key is not known", "Host key verification failed",
		"host lab2: its host key has changed", "host lab3: nothing listens", "Connection refused")
	assert.Zero(t, s.lab.Logins("lab1")+s.lab.Logins("lab2"))
}

func TestHostFilesAndFilters(t *testing.T) {
	s := newSite(t, 3)
	s.Run("run", "--hostfile", "hosts", "touch", "started").Exits(125).Says("hosts")
	assert.NoFileExists(t, s.Path("started"))

	s.Write("hosts", "\ufeff# lab\r\nlab3 slots=2\r\nlab2:22 slots=1\r\n\r\nlab1\r\n")
	result := s.OK("run", "--hostfile", "hosts", "--exclude", "lab2", "hostname")
	assert.Equal(t, []string{"[0] lab3", "[1] lab3", "[2] lab1"}, lines(result.Stdout))
	assert.Zero(t, s.lab.Logins("lab2"))
}

func TestViaMakesAnyCommandTheTransport(t *testing.T) {
	s := newSite(t, 3)
	// It has the shape of `kubectl exec -i POD -- COMMAND`, and needs no network.
	enter := s.lab.CommandOn("$host", `"$@"`).Args
	via := s.Script("enter", "host=$3; shift 4; exec "+strings.Join(enter, " ")) + " exec -i {host} --"
	modelOf(t, s.OK(quickDemo("-H", "lab[1-3]", "--via", via)...))
	s.Run("run", "-H", "lab9", "--via", via, "true").Exits(125).Says("host lab9", "no host lab9")
	for _, host := range s.lab.Hosts {
		assert.Zero(t, s.lab.Logins(host), host)
	}
	s.awaitClean()
}

func TestASecretInViaIsNeitherShownNorStored(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	const secret = "s3cr3tvalue"
	via := h.Script("refuse", `echo "refused $1" >&2; exit 1`) + " --token=" + secret + " {host}"
	for _, command := range []string{"run", "doctor"} {
		result := h.Run(command, "-H", "pod", "--via", via, "true")
		assert.Contains(t, result.Stdout+result.Stderr, "refused --token=")
		assert.NotContains(t, result.Stdout+result.Stderr, secret)
	}
	h.Launch(h.Program("grep", "-r", secret, h.Home)).Wait().Exits(1)
}
