package hangs

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/harness"
)

func TestAReportHasTheFailureAndNoSecret(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	script := h.Script("train", `echo "logging in with $WANDB_API_KEY and $2" >&2; [ "$RANK" = 0 ] || exit 7; sleep 600`)
	h.Run("run", "--name", "bad", "-n", "2", "--env", "WANDB_API_KEY=swordfish-one", script, "--password", "swordfish-two").Exits(7)
	require.Equal(t, "ranktop-report-bad.tar.gz\n", h.OK("report").Stdout)
	require.Equal(t, "ranktop-report-bad-2.tar.gz\n", h.OK("report").Stdout, "a report overwrites nothing")

	names := h.Launch(h.Program("tar", "-tzf", "ranktop-report-bad.tar.gz")).Wait().Exits(0).Stdout
	for _, name := range []string{"verdict-and-stacks.txt", "events.txt", "versions.txt", "status.json", "job.json", "logs/attempt-1/worker-1.stderr"} {
		require.Contains(t, names, "ranktop-report-bad/"+name)
	}
	all := h.Launch(h.Program("tar", "-xzOf", "ranktop-report-bad.tar.gz")).Wait().Exits(0).Stdout
	require.Contains(t, all, "exited with code 7")
	require.Contains(t, all, "logging in with <hidden> and <hidden>")
	require.NotContains(t, all, "swordfish")

	require.Regexp(t, `^20\d\d-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} logging in`, h.OK("logs", "--rank", "1", "-t").Stderr)
	holders := h.Launch(h.Program("grep", "-rl", "swordfish", h.Home)).Wait().Stdout
	for file := range strings.Lines(holders) {
		require.Contains(t, file, "/logs/", "only a worker's own bytes may hold its secrets")
	}
}

func TestCompletionAndSuggestions(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.OK("run", "--name", "resnet", "true")
	require.Contains(t, h.OK("__complete", "attach", "re").Stdout, "resnet\n")
	require.Contains(t, h.OK("__complete", "run", "--framework", "").Stdout, "lightgbm\n")
	h.Env = append(h.Env, "HOME="+h.Dir)
	h.Launch(h.Program("sh", "-c", `mkdir .ssh && printf 'Host lab1 lab2\nHost *\n' >.ssh/config`)).Wait().Exits(0)
	require.Contains(t, h.OK("__complete", "run", "-H", "lab1,l").Stdout, "lab1,lab2\n")

	h.Run("status", "resent").Exits(125).Says("did you mean resnet?")
	h.Run("run", "--max_restart", "2", "true").Exits(125).Says("did you mean --max-restarts?")
	h.Run("stauts").Exits(125).Says("status")
}
