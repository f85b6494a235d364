package remote

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

func TestTheActiveEnvironmentCarriesOver(t *testing.T) {
	s := newSite(t, 2)
	s.onHead(need.Python(t, "xgb17") + " -m venv --without-pip venv")
	s.Script("venv/bin/ninja", "")
	s.Write("where.py", "import os, shutil, sys\nprint(sys.executable, shutil.which('ninja'), os.getcwd())\n")
	activated := func(hosts string) string { return ". venv/bin/activate; exec ranktop run -H '" + hosts + "' where.py" }
	want := fmt.Sprintf("%s %s %s", s.Path("venv/bin/python"), s.Path("venv/bin/ninja"), s.Dir)
	assert.Equal(t, []string{"[0] " + want, "[1] " + want}, lines(s.onHead(activated("lab1,lab2"))))

	// Only lab1 has an environment in its own /tmp.
	s.lab.Exec("lab1", need.Python(t, "xgb17")+" -m venv --without-pip /tmp/own")
	assert.Contains(t, s.onHead(activated("lab1 python=/tmp/own/bin/python,lab2")), "[0] /tmp/own/bin/python ")
	s.Env = append(s.Env, "VIRTUAL_ENV=/tmp/own", "PYTHON_EXEC=/tmp/own/bin/python")
	assert.Empty(t, s.Run("run", "-H", "lab1,lab2", "where.py").Exits(127).Says("host lab2: /tmp/own/bin/python: no such file").Stdout)
}

func TestAHostThatLacksTheFolderIsNamedBeforeAnyRankStarts(t *testing.T) {
	s := newSite(t, 2)
	s.lab.Exec("lab1", "mkdir /tmp/job")
	result := s.Run("run", "-H", "lab1,lab2", "--workdir", "/tmp/job", "pwd").Exits(125).Says("host lab2: cannot enter the working folder /tmp/job")
	assert.Empty(t, result.Stdout)
	assert.Equal(t, []string{"[0] /tmp/job", "[1] /tmp"}, lines(s.OK("run", "-H", "lab1,lab2 workdir=/tmp", "--workdir", "/tmp/job", "pwd").Stdout))
}

func TestWordsArriveByteForByte(t *testing.T) {
	s := newSite(t, 1)
	s.Script("record", `printf '%s\0' "$@" "$V0" "$V1" "$V2" "$V3" "$V4" "$V5" "$V6" >got$RANK`)
	words := []string{"a b", `{"k": "v"}`, "64(x2)", "it's", "", "two\nlines", "$HOME `id` \xff"}
	command := []string{"run", "-H", "localhost,lab1"}
	for i, word := range words {
		command = append(command, fmt.Sprintf("--env=V%d=%s", i, word))
	}
	s.OK(append(append(command, "./record"), words...)...)
	want := strings.Repeat(strings.Join(words, "\x00")+"\x00", 2)
	assert.Equal(t, []string{want, want}, []string{s.Read("got0"), s.Read("got1")})
}

func TestTuningVariablesTravelAndSecretsStayHidden(t *testing.T) {
	s := newSite(t, 1)
	token := fmt.Sprintf("dummy-%d-token", os.Getpid())
	s.Env = append(s.Env, "NCCL_DEBUG=INFO", "DISPLAY=:7", "SSH_AUTH_SOCK="+s.Path("agent"), "PRIVATE=1", "HF_TOKEN="+token)
	flags := []string{"run", "-H", "localhost,lab1", "--env", "HF_TOKEN"}
	assert.Regexp(t, `forwarded: .*HF_TOKEN .*NCCL_DEBUG`, s.OK(append(flags, "--dry-run", "true")...).Stdout)
	assert.Zero(t, s.lab.Logins("lab1"))

	run := s.Start(append(flags, s.Script("worker", `echo $NCCL_DEBUG,$DISPLAY,$SSH_AUTH_SOCK,$PRIVATE,${#HF_TOKEN}; await end`))...)
	s.AwaitRunning("")
	all, err := procfs.AllProcs()
	require.NoError(t, err)
	for _, process := range all {
		args, _ := process.CmdLine()
		assert.NotContains(t, strings.Join(args, " "), token)
	}
	s.Touch("end")
	want := fmt.Sprintf("INFO,,,,%d", len(token))
	assert.Equal(t, []string{"[0] " + want, "[1] " + want}, lines(run.Wait().Exits(0).Stdout))
	s.Launch(s.Program("grep", "-r", token, s.Home)).Wait().Exits(1)
}

func TestALogoutHazardIsNamed(t *testing.T) {
	s := newSite(t, 2)
	s.install("lab1", "loginctl", "echo Linger=yes; echo RemoveIPC=yes")
	s.install("lab2", "loginctl", "echo Linger=no; echo RemoveIPC=yes")
	result := s.OK("run", "-H", "lab1,lab2", "true").Says("host lab2: systemd will delete", "loginctl enable-linger")
	assert.NotContains(t, result.Stderr, "host lab1:")
}
