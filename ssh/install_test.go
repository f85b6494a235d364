package ssh

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/lab"
	"ranktop/testdata/need"
)

// after returns a dialer whose hosts first run a script, in a mount namespace that ends with the login.
func after(t *testing.T, l *lab.Lab, script string) *testDialer {
	var via []string
	for _, word := range l.CommandOn("{host}", "env", "-i", "HOME=/root", "USER=root", "PATH=/usr/bin:/bin", "sh", "-ec", script+`; exec "$0"`).Args {
		via = append(via, quote(word))
	}
	return newDialer(t, Options{Via: strings.Join(via, " ")})
}

func TestAnUnfitFolderIsPassedOver(t *testing.T) {
	lab.OnHead(t, 1, func(l *lab.Lab) {
		const tmpfs = "mount -t tmpfs -o mode=700"
		for _, home := range []string{
			tmpfs + ",size=1m none /root",
			tmpfs + ",ro none /root",
			tmpfs + ",noexec none /root",
			tmpfs + " none /root; chmod 777 /root",
			tmpfs + " none /root; mkdir -m 775 /root/.cache",
			tmpfs + " none /root; install -d -o 4321 /root/.cache",
			tmpfs + " none /root; install -d -m 700 -o 4321 /root/.cache/ranktop-bin",
			tmpfs + " none /root; mkdir -m 700 /root/.cache /root/x; ln -s /root/x /root/.cache/ranktop-bin",
			"HOME=/proc/none",
		} {
			assert.Regexp(t, "^/tmp/ranktop-bin-root/", after(t, l, home).echo(lab1), home)
		}

		nowhere := tmpfs + ",size=1m none /root; " + tmpfs + ",noexec none /tmp; " + tmpfs + ",ro none /var/tmp; mkdir -m 777 /dev/shm/ranktop-bin-root"
		text := after(t, l, nowhere).fails(lab1, NoPlace, false)
		for _, reason := range []string{
			"/root/.cache/ranktop-bin: No space left", "/tmp/ranktop-bin-root: programs cannot run",
			"/dev/shm/ranktop-bin-root: another user can write", "/var/tmp/ranktop-bin-root: Read-only",
		} {
			assert.Contains(t, text, reason)
		}
	})
}

func TestAKnownBinaryIsCheckedBeforeItRuns(t *testing.T) {
	lab.OnHead(t, 1, func(l *lab.Lab) {
		d := after(t, l, "export XDG_CACHE_HOME='/root/my  *cache'")
		binary := d.echo(lab1)
		require.Contains(t, binary, "/root/my  *cache/")
		l.Exec("lab1", "truncate -s 4096 "+quote(binary))
		assert.Equal(t, binary, d.echo(lab1))
		assert.EqualValues(t, 2, d.uploads.Load())

		l.Exec("lab1", "chmod -R 777 /root/my*/ranktop-bin")
		assert.Regexp(t, "^/tmp/", d.echo(lab1))
	})
}

func TestHostsThatShareAHomeKeepOneCopy(t *testing.T) {
	lab.OnHead(t, 6, func(l *lab.Lab) {
		home := l.AddUser(lab.User{Name: "ada"})
		newDialer(t, Options{}).echoAll("ada", l.Hosts...)
		files := l.Exec("lab1", "find "+home+" -type f -printf '%f\n' | sort | xargs")
		assert.Equal(t, "on-lab1 on-lab2 on-lab3 on-lab4 on-lab5 on-lab6 ranktop used", files)
	})
}

func TestOldVersionsArePruned(t *testing.T) {
	lab.OnHead(t, 1, func(l *lab.Lab) {
		l.Exec("lab1", `umask 077; mkdir -p .cache/ranktop-bin; cd .cache/ranktop-bin
			for age in 1 2 3 4 5 20 30; do mkdir days$age; touch -d "$age days ago" days$age/used; done
			touch -d '2 days ago' days1/part.old; touch days1/part.new`)
		newDialer(t, Options{}).echo(lab1)
		assert.Equal(t, "days1 days1/part.new days2 days3 days4 days5", l.Exec("lab1", "cd .cache/ranktop-bin; echo $(ls -d days* */part.*)"))
	})
}

func TestEveryShInstalls(t *testing.T) {
	lab.OnHead(t, 3, func(l *lab.Lab) {
		for host, setup := range map[string]string{
			"lab1": "ln -sf " + need.Program(t, "bash") + " /run/bin/sh; PATH=/run/bin:$PATH",
			"lab2": "ln -sf " + need.Program(t, "zsh") + " /run/bin/sh; PATH=/run/bin:$PATH",
			"lab3": need.Program(t, "busybox") + " --install -s /run/bin; PATH=/run/bin",
		} {
			d := after(t, l, "mkdir -p /run/bin; "+setup)
			assert.Regexp(t, "^/root/", d.echo(Target{Name: host}), setup)
			again := after(t, l, "mkdir -p /run/bin; "+setup)
			again.echo(Target{Name: host})
			assert.Empty(t, again.binaries.read, setup)
		}
	})
}

func TestAHostThatCannotRunThisBinaryGetsARelease(t *testing.T) {
	lab.OnHead(t, 2, func(l *lab.Lab) {
		self, err := os.Executable()
		require.NoError(t, err)
		t.Setenv("RANKTOP_BINARIES", l.Shared)

		write(t, filepath.Join(l.Shared, "uname"), "#!/bin/sh\necho Darwin arm64\n")
		foreign := after(t, l, "PATH="+l.Shared+":$PATH")
		assert.Contains(t, foreign.fails(lab1, NoBinary, false), "`CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -o ranktop-darwin-arm64 .`")
		require.NoError(t, os.Symlink(self, filepath.Join(l.Shared, "ranktop-darwin-arm64")))
		foreign.echo(lab1)

		// The script fails as a cgo build does on a host with an older libc.
		dynamic := newDialer(t, Options{})
		needy := filepath.Join(l.Shared, "needy")
		write(t, needy, "#!/bin/sh\necho \"$0: version GLIBC_9.9 not found\" >&2\nexit 1\n")
		dynamic.binaries = newBinaries(needy)
		assert.Contains(t, dynamic.fails(lab2, NoBinary, false), `this one failed with "ranktop: version GLIBC_9.9 not found"`)
		require.NoError(t, os.Symlink(self, filepath.Join(l.Shared, platform{runtime.GOOS, runtime.GOARCH}.releaseName())))
		dynamic.echo(lab2)
		uploads := dynamic.uploads.Load()
		dynamic.echo(lab2)
		assert.Equal(t, uploads, dynamic.uploads.Load(), "the host remembers which binary runs")
	})
}

func TestPlatformOf(t *testing.T) {
	for uname, want := range map[string]platform{
		"Linux x86_64": {"linux", "amd64"}, "Linux aarch64": {"linux", "arm64"}, "Linux ppc64le": {"linux", "ppc64le"},
		"../x $(y)": {"unknown", "unknown"}, "": {"unknown", "unknown"},
	} {
		assert.Equal(t, want, platformOf(uname))
	}
}
