package ssh

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"ranktop/testdata/lab"
	"ranktop/testdata/need"
)

func TestOneLoginCarriesTheUploadAndTheStream(t *testing.T) {
	lab.OnHead(t, 1, func(l *lab.Lab) {
		d := newDialer(t, Options{})
		binary := d.echo(lab1)
		assert.Regexp(t, `^/root/\.cache/ranktop-bin/\w{16}/\w{16}/ranktop$`, binary)
		assert.Equal(t, 1, l.Logins("lab1"))

		again := newDialer(t, Options{})
		assert.Equal(t, binary, again.echo(lab1))
		assert.Equal(t, []int32{1, 0}, []int32{d.uploads.Load(), again.uploads.Load()})
		assert.Empty(t, again.binaries.read, "a launch without an upload hashes nothing")

		stream, state := d.start(lab1, "echo $(umask) $(pwd -P) $(env | grep -c -e rt_ -e LC_ALL=C$); cat")
		assert.Equal(t, "0022 /root 0", state, "the scripts leave no trace for the workers")
		session, err := unix.Getsid(stream.process.Pid)
		require.NoError(t, err)
		assert.Equal(t, stream.process.Pid, session)
	})
}

func TestTheTransportLastsAsLongAsACopyOfItsInput(t *testing.T) {
	lab.OnHead(t, 1, func(l *lab.Lab) {
		checkLastWords(t, l, newDialer(t, Options{}))
	})
}

// checkLastWords plays a watchdog that writes after the dialer's side has closed,
// while the far end still prints. The program must also outlive its input.
func checkLastWords(t *testing.T, l *lab.Lab, d *testDialer) {
	stream, _ := d.start(lab1, `echo; read -r go; (echo unheard; echo unheard >&2); words=$(cat); sleep 0.2; echo "$words" >/tmp/last`)
	watchdog, err := unix.Dup(int(stream.In.Fd()))
	require.NoError(t, err)
	stream.Close()
	d.Close()
	_, err = unix.Write(watchdog, []byte("\nfarewell"))
	require.NoError(t, err)
	require.NoError(t, unix.Close(watchdog))
	<-stream.reaped
	assert.Equal(t, "farewell", l.Exec("lab1", "cat /tmp/last"))
}

func TestChattyLoginShells(t *testing.T) {
	lab.OnHead(t, 1, func(l *lab.Lab) {
		d := newDialer(t, Options{})
		for shell, rc := range map[string]string{"bash": ".bashrc", "zsh": ".zshenv", "tcsh": ".tcshrc", "fish": ".config/fish/config.fish"} {
			home := l.AddUser(lab.User{Name: shell, Shell: shell})
			run(t, "install", "-d", "-m777", filepath.Join(home, ".config/fish"))
			write(t, filepath.Join(home, rc), `sh -c 'printf "welcome\n\033[31mno newline"; printf "warning\033[2J" >&2'`+"\n")
			user := Target{Name: "lab1", User: shell}
			assert.Contains(t, d.echo(user), home)
			stream, _ := d.start(user, "echo; cat")
			eventually(t, shell+" reads its rc file", func() bool { return strings.Contains(stream.Stderr(), "warning\ufffd[2J") })
		}
		assert.EqualValues(t, 4, d.uploads.Load())
	})
}

func TestAnAliasWorksWhateverItsConfigAdds(t *testing.T) {
	lab.OnHead(t, 2, func(l *lab.Lab) {
		l.AddUser(lab.User{Name: "ada"})
		l.ConfigureSSHD("Port 22", "Port 2222")
		included := filepath.Join(l.Shared, "included")
		write(t, included, strings.Join([]string{
			"Host box", "HostName 10.77.0.2", "HostKeyAlias lab2", "Port 2222", "User ada", "ProxyJump lab1",
			"RequestTTY force", "RemoteCommand=tmux attach", "SessionType none", "StdinNull yes", "ForkAfterAuthentication yes",
			"LocalForward 8888 localhost:8888", "ExitOnForwardFailure yes", "PermitLocalCommand yes", "LocalCommand echo local",
		}, "\n"))
		l.ConfigureSSH("Include " + included)
		d := newDialer(t, Options{})
		_, who := d.start(Target{Name: "box"}, "echo $USER $(hostname) ${SSH_CONNECTION##* }; cat")
		assert.Equal(t, "ada lab2 2222", who)
		d.echo(Target{Name: "box"})
		_, who = d.start(Target{Name: "box", User: "root", Port: 22}, "echo $USER ${SSH_CONNECTION##* }")
		assert.Equal(t, "root 22", who)
	})
}

func names(format string, n int) []string {
	var all []string
	for i := range n {
		all = append(all, fmt.Sprintf(format, i))
	}
	return all
}

func TestThirtyAliasesStayWithinAJumpHostsLimit(t *testing.T) {
	lab.OnHead(t, 2, func(l *lab.Lab) {
		l.ConfigureSSH("Host node*", "HostName lab2", "ProxyJump lab1", "Host direct*", "HostName lab2")
		d := newDialer(t, Options{})
		d.echoAll("", names("node%d", 30)...)
		assert.Equal(t, 30, l.Logins("lab1"))
		assert.LessOrEqual(t, d.uploads.Load(), int32(uploadsAtOnce), "hosts that share a home share uploads")
		d.echoAll("", names("direct%d", 20)...)
		assert.NotContains(t, l.SSHDLog("lab1")+l.SSHDLog("lab2"), "MaxStartups")
	})
}

func TestDroppedConnectionsAreMadeAgain(t *testing.T) {
	lab.OnHead(t, 1, func(l *lab.Lab) {
		l.ConfigureSSHD("MaxStartups 4")
		d := newDialer(t, Options{})
		d.echo(lab1)
		d.echoAll("", strings.Fields(strings.Repeat("lab1 ", 8))...)
		assert.Contains(t, l.SSHDLog("lab1"), "MaxStartups")
	})
}

func TestFailuresAreToldApart(t *testing.T) {
	lab.OnHead(t, 4, func(l *lab.Lab) {
		l.ConfigureSSH("Host behind", "ProxyJump lab3", "HostName lab4", "Port 9", "Host lab1 lab2", "LogLevel QUIET")
		run(t, "sed", "-i", "-e", "/^lab2,/d", "-e", "s/^lab1,[^ ]*/lab2/", l.KnownHosts())
		d := newDialer(t, Options{})
		assert.Contains(t, d.fails(lab1, UnknownKey, false), "Host key verification failed")
		assert.Contains(t, d.fails(lab2, ChangedKey, false), "Host key for lab2 has changed")
		assert.Contains(t, d.fails(Target{Name: "lab3", Port: 9}, ClosedPort, true), "Connection refused")
		assert.Contains(t, d.fails(Target{Name: "lab3", User: "stranger"}, LoginRefused, false), "`ssh -l stranger lab3 true`")
		d.fails(Target{Name: "lab9"}, UnknownName, false)
		d.fails(Target{Name: "10.78.0.1"}, Unreachable, true)
		d.fails(Target{Name: "behind"}, ClosedPort, true)
		d.fails(Target{Name: "-V"}, BadSetup, false)

		l.Cut("lab4")
		hasty := newDialer(t, Options{Timeout: 300 * time.Millisecond})
		assert.Contains(t, hasty.fails(Target{Name: "lab4"}, TimedOut, true), "no answer within 300ms")
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, err := d.Dial(ctx, Target{Name: "lab4"})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		time.AfterFunc(100*time.Millisecond, d.Close)
		_, err = d.Dial(t.Context(), Target{Name: "lab4"})
		assert.ErrorIs(t, err, context.Canceled)
	})
}

func TestAControlMasterIsUsedUnlessItHangs(t *testing.T) {
	lab.OnHead(t, 1, func(l *lab.Lab) {
		l.ConfigureSSH("ControlMaster auto", "ControlPersist yes", "ControlPath "+l.Shared+"/%h")
		d := newDialer(t, Options{})
		d.echo(lab1)
		d.echo(lab1)
		assert.Equal(t, 1, l.Logins("lab1"))

		// The master's connection goes silent, while new ones work.
		l.Exec("lab1", fmt.Sprint("kill -STOP ", strings.Trim(fmt.Sprint(l.Pids("lab1")), "[]"), " || true"))
		d.options.Timeout = 300 * time.Millisecond
		d.fails(lab1, TimedOut, true)
		d.options.Timeout = need.Patience
		d.echo(lab1)
		assert.Equal(t, 2, l.Logins("lab1"))
	})
}

func TestKillEndsTheProxyOfACutLink(t *testing.T) {
	lab.OnHead(t, 2, func(l *lab.Lab) {
		l.ConfigureSSH("Host lab2", "ProxyJump lab1")
		temporary := t.TempDir()
		t.Setenv("TMPDIR", temporary)
		d := newDialer(t, Options{})
		stream, _ := d.start(lab2, "echo; cat")
		l.Cut("lab1")
		stream.Kill()
		eventually(t, "the proxy ends", func() bool { return unix.Kill(-stream.process.Pid, 0) != nil })
		l.Heal("lab1")
		d.echo(lab2)
		left, err := os.ReadDir(temporary)
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}

func TestVia(t *testing.T) {
	lab.OnHead(t, 1, func(l *lab.Lab) {
		newDialer(t, Options{Via: "ssh -o 'ConnectTimeout 60' {user}@{host}"}).echo(Target{Name: "lab1", User: "root"})
		direct := newDialer(t, Options{Via: strings.Join(l.CommandOn("{host}", "env").Args, " ")})
		_, leaked := direct.start(lab1, "echo $(hostname) $RANKTOP_ASKPASS $SSH_ASKPASS")
		assert.Equal(t, "lab1", leaked)

		for via, want := range map[string]string{
			"ssh -tt {host}":     "leave -t out",
			"ssh lab1":           "lacks {host}",
			"ssh '{host}":        "inside a quote",
			"ssh {user}@{host}":  "only then",
			"no-such-way {host}": "cannot start no-such-way",
		} {
			assert.Contains(t, newDialer(t, Options{Via: via}).fails(lab1, BadSetup, false), want)
		}
		assert.Contains(t, newDialer(t, Options{Via: "sh -c 'echo no pod {host} >&2'"}).fails(lab1, Ended, false), `sh said "no pod lab1"`)
	})
}

func TestSplitWords(t *testing.T) {
	words, err := splitWords(` a  'b \c' "d \" e"f '' g\ h $HOME;`)
	require.NoError(t, err)
	require.Equal(t, []string{"a", `b \c`, `d " ef`, "", "g h", "$HOME;"}, words)
}

func FuzzSplitWords(f *testing.F) {
	f.Add(`a 'b c' "d\"" e\ f`)
	f.Fuzz(func(t *testing.T, line string) {
		words, err := splitWords(line)
		if err != nil {
			return
		}
		var quoted []string
		for _, word := range words {
			quoted = append(quoted, quote(word))
		}
		again, err := splitWords(strings.Join(quoted, " "))
		require.NoError(t, err)
		require.Equal(t, words, again)
	})
}
