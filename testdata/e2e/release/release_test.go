// Package release tests ranktop as it is after each way of installing it.
package release

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/harness"
	"ranktop/testdata/lab"
	"ranktop/testdata/need"
	"ranktop/tui/cli"
)

var checkout = filepath.Dir(need.Testdata())

// run runs a command that must succeed in a folder, and returns all that it prints.
func run(t *testing.T, folder string, words ...string) string {
	t.Helper()
	cmd := exec.Command(need.Program(t, words[0]), words[1:]...)
	cmd.Dir = folder
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", cmd, out)
	return string(out)
}

func needRepository(t *testing.T) {
	t.Helper()
	if exec.Command(need.Program(t, "git"), "-C", checkout, "rev-parse", "HEAD").Run() != nil {
		need.Missing(t, "%s is not a git repository", checkout)
	}
}

func TestFromAnArchive(t *testing.T) {
	t.Parallel()
	needRepository(t)
	dist, prefix, platform := t.TempDir(), t.TempDir(), runtime.GOOS+"-"+runtime.GOARCH
	run(t, checkout, "go", "run", "./testdata/dist", "-out", dist, "-version", "v9.8.7", "-platforms", runtime.GOOS+"/"+runtime.GOARCH)
	archive, bare := "ranktop-v9.8.7-"+platform+".tar.gz", "ranktop-"+platform
	require.Equal(t, archive+": OK\n"+bare+": OK\n", run(t, dist, "sha256sum", "-c", "SHA256SUMS"))
	run(t, dist, "tar", "-xzf", archive, "-C", prefix, "--strip-components=1")
	binary := filepath.Join(prefix, "bin", "ranktop")
	run(t, dist, "cmp", bare, binary)
	require.Contains(t, run(t, prefix, binary, "--version"), "v9.8.7")
	runsTheDemo(t, binary)

	t.Run("man page", func(t *testing.T) {
		const page = "share/man/man1/ranktop.1"
		require.Empty(t, run(t, prefix, "groff", "-man", "-Tascii", "-ww", "-z", page))
		text := run(t, prefix, "groff", "-man", "-Tascii", "-P-cbou", page)
		for _, command := range cli.Root().Commands() {
			require.Equal(t, command.IsAvailableCommand(), strings.Contains(text, "   ranktop "+command.Name()), command.Name())
		}
		require.Regexp(t, `--grace TIME\s+TIME\s+from\s+SIGTERM[^(]*\(default:\s+30s\)`, text)
	})
	t.Run("completions", func(t *testing.T) {
		require.Contains(t, run(t, prefix, "bash", "-c", ". share/bash-completion/completions/ranktop && complete -p ranktop"), "ranktop")
		require.FileExists(t, filepath.Join(prefix, "share/zsh/site-functions/_ranktop"))
		require.FileExists(t, filepath.Join(prefix, "share/fish/vendor_completions.d/ranktop.fish"))
		require.Contains(t, run(t, prefix, binary, "__complete", "run", "--max-r"), "--max-restarts")
	})
}

func TestFromAFreshClone(t *testing.T) {
	t.Parallel()
	needRepository(t)
	clone, prefix := filepath.Join(t.TempDir(), "ranktop"), t.TempDir()
	run(t, checkout, "git", "clone", "--quiet", "--depth=1", "file://"+checkout, clone)
	run(t, clone, "make", "install", "PREFIX="+prefix)
	run(t, prefix, "rm", "-rf", clone)
	runsTheDemo(t, filepath.Join(prefix, "bin", "ranktop"))
}

func runsTheDemo(t *testing.T, binary string) {
	demo := func(t *testing.T, h *harness.Harness, flags ...string) {
		h.Binary, h.Env = binary, []string{"TMPDIR=" + h.Dir} // where it saves its model
		result := h.OK(append([]string{"demo", "--iterations", "3"}, flags...)...)
		require.Regexp(t, `\[1\] model \w+ rank 1 of 2`, result.Stdout)
	}
	t.Run("here", func(t *testing.T) {
		demo(t, harness.New(t), "-n", "2")
		file, err := elf.Open(binary)
		require.NoError(t, err)
		defer file.Close()
		require.Nil(t, file.Section(".interp"), "it is static")
	})
	t.Run("over SSH", func(t *testing.T) {
		hosts := lab.Up(t, 2)
		h := harness.New(t)
		h.Wrap = hosts.Command
		demo(t, h, "-H", "lab1,lab2")
	})
}
