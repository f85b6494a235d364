package job

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/runs"
	"ranktop/testdata/need"
)

func read(file string, args ...string) (Spec, error) {
	var spec Spec
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	spec.Flags(flags)
	if err := flags.Parse(args); err != nil {
		return spec, err
	}
	spec.Command = flags.Args()
	err := spec.readText("job.toml", []byte(file), flags)
	return spec, err
}

func plan(t *testing.T, file string, args ...string) *Plan {
	spec, err := read(file, args...)
	require.NoError(t, err)
	p, err := Resolve(spec, "/data")
	require.NoError(t, err)
	return p
}

const sample = `# a job
n = 4
command = ["python", "train.py", "--lr", 0.1]
max_restarts = 2
grace = "1m"
hosts = ["a:2", "b:2"]
memory = "2G"
before_run = ["one", "two"]

[env]
A = 1
B = "x y"

[[role]]
name = "server"
n = 2
command = "serve --port {port}"
`

func TestAFileSaysWhatFlagsSay(t *testing.T) {
	fromFile, err := read(sample)
	require.NoError(t, err)
	fromFlags, err := read("", "-n", "4", "--max-restarts", "2", "--grace", "60", "-H", "a:2,b:2", "--memory", "2048MiB",
		"--before-run", "one", "--before-run", "two", "--env", "A=1", "--env", "B=x y", "--", "python", "train.py", "--lr", "0.1")
	require.NoError(t, err)
	fromFlags.Roles = []RoleSpec{{Name: "server", Count: Range{2, 2}, Command: []string{"serve", "--port", "{port}"}}}
	require.Equal(t, fromFlags, fromFile)
}

func TestFlagsWinOverTheFile(t *testing.T) {
	p := plan(t, sample, "-n", "3", "--env", "A=2", "other")
	require.Equal(t, 3, p.Cast[0].Count)
	require.Equal(t, []string{"other"}, p.Cast[0].Command)
	require.Equal(t, []string{"A=1", "B=x y", "A=2"}, p.Environment.Chosen)
}

func TestAFileReadsAsPeopleSaveIt(t *testing.T) {
	want, err := read(sample)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "BOM": "\uFEFF" + sample, "tabs": strings.ReplaceAll(sample, " = ", "\t=\t"),
		"case and dashes": strings.NewReplacer("max_restarts", "Max-Restarts", "[[role]]", "[[Role]]", "2G", "2gb").Replace(sample),
	} {
		got, err := read(text)
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestBadInputNamesTheWayOut(t *testing.T) {
	for file, want := range map[string]string{
		"\nmax_restart = 2":                      "job.toml:2: max_restart: unknown key; did you mean max_restarts?",
		"grace = 30s":                            "job.toml:1:",
		`grace = "soon"`:                         `job.toml:1: grace: "soon": write a time such as 90s`,
		"\nn\u00a0= 2":                           "no-break space",
		"grace = “30s”":                          "curly quotes",
		"n = 0":                                  "write a number from 1",
		"n = 2\nworkers = 3":                     "job.toml:2: workers: n says the same",
		`framework = "torhc"`:                    "did you mean torch?",
		"memory = 8":                             "with its unit",
		`cores = "many"`:                         "write a number",
		"n\x00=\x002":                            "save it as UTF-8",
		"[role]\nname = 'a'":                     "[[role]]",
		"[[role]]\nn = 1\n[[role]]\nn = 'x'":     "job.toml:4: n:",
		"command = 'x'\n[[role]]\nname = '../a'": "lower-case letters",
		"command = 'x'\n[[role]]\nname = 'master'\nn = 2":          "only one",
		"command = 'x'\nenv = ['NOT_SET_ANYWHERE']":                "it is not set here",
		"command = 'x'\nname = '../up'":                            "cannot name a run",
		"command = 'x'\nn = 5\nhosts = 'a:2,b:2'":                  "4 slots",
		"command = 'x'\nready = 'joined'\nframework='none'":        "no tracker to join",
		"[env]\nA = 1\nmax_restarts = 2":                           "max_restarts stands within this table",
		"memory = '1,5G'":                                          "without a comma",
		"command = 'x'\n[[role]]\nname = 'Größe'":                  `role "Größe": give it a name`,
		"command = 'x'\n[[role]]\nname = 'worker'\nservice = true": "needs a role to wait for",
		"command = 'x'\n[[role]]\nname = 'server'\njoins = true":   "leave joins out",
		strings.Repeat("[[role]]\n", maxRoles+1):                   "more than the limit of 256",
		"n = 2":                                                    "there is no command",
	} {
		spec, err := read(file)
		if err == nil {
			_, err = Resolve(spec, "/data")
		}
		require.ErrorContains(t, err, want, file)
	}
}

func TestTheFaultsOfAFileAreCutShort(t *testing.T) {
	var file strings.Builder
	for i := range 500 {
		fmt.Fprintf(&file, "key%d = 1\n", i)
	}
	_, err := read(file.String())
	require.Equal(t, maxFaults, strings.Count(fmt.Sprint(err), "unknown key"))
}

func TestACommandLineMayBeAListOfWords(t *testing.T) {
	spec, err := read("master = ['fit', 'a b']\nvia = ['kubectl', 'exec', '{host}']\nstop_command = ['quit', '{port}', '{a,b}']")
	require.NoError(t, err)
	require.Equal(t, []string{"fit 'a b'", "kubectl exec {host}", "quit {port} '{a,b}'"}, []string{spec.Master, spec.Via, spec.StopCommand})
}

func TestQuotedTextStaysOneWordInBash(t *testing.T) {
	words := []string{"{a,b}", "x{1..3}", "{rank}", "a,b", "", "it's", "$HOME", "*", "~"}
	out, err := exec.Command(need.Program(t, "bash"), "-c", `printf '%s\n' `+QuoteAll(words)).Output()
	require.NoError(t, err)
	require.Equal(t, strings.Join(words, "\n")+"\n", string(out))
}

func TestAVariableThatNamesAPythonFileIsNoScript(t *testing.T) {
	require.False(t, IsScript(ShellCommand("CONFIG=base.py ./train.sh")))
	require.True(t, IsScript(ShellCommand("train.py --lr=1 >out")))
}

func TestDefaults(t *testing.T) {
	require.Equal(t, 36*time.Hour, plan(t, "", "--host-timeout", "1.5d", "x").HostTimeout.Duration)
	require.Equal(t, 12*time.Hour, plan(t, "", "x").HostTimeout.Duration)
	require.Equal(t, time.Minute, plan(t, "", "--max-restarts", "1", "x").HostTimeout.Duration)
	require.Equal(t, 40*time.Second, plan(t, "", "--framework", "catboost", "x").Linger.Duration)
	require.Equal(t, 5, plan(t, "", "-H", "a:2,b:3", "x").Cast[0].Count)
	require.Equal(t, 5, plan(t, "", "-H", "a:2,b:3", "-n", "2:99", "x").Cast[0].Count)
}

func seating(t *testing.T, p *Plan, usable []int, before []Seat) ([]Seat, string) {
	seats, err := p.Place(usable, before)
	require.NoError(t, err)
	var words []string
	for _, seat := range seats {
		words = append(words, fmt.Sprintf("%s@%s.%d", p.Roster().Tag(seat.ID), p.Machines[seat.Machine].Name, seat.LocalRank))
	}
	return seats, strings.Join(words, ", ")
}

func TestPlacement(t *testing.T) {
	p := plan(t, "", "-H", "a:2,b:1,c:2", "-n", "3", "--servers", "2", "x")
	seats, text := seating(t, p, p.AllMachines(), nil)
	require.Equal(t, "0@a.0, 1@a.1, 2@b.0, server 0@a.0, server 1@b.0, scheduler@a.0", text)
	_, text = seating(t, p, []int{1, 2}, seats)
	require.Equal(t, "0@c.0, 1@c.1, 2@b.0, server 0@c.0, server 1@b.0, scheduler@c.0", text)
	_, err := p.Place([]int{2}, seats)
	require.ErrorContains(t, err, "have 2 slots, and 3 are needed")
}

func TestAHostWithoutACountHasOneSlotBesideHostsWithOne(t *testing.T) {
	p := plan(t, "", "-H", "a:2,b,c:2", "-n", "3", "x")
	seats, _ := seating(t, p, p.AllMachines(), nil)
	_, text := seating(t, p, []int{1, 2}, seats)
	require.Equal(t, "0@c.0, 1@c.1, 2@b.0", text)

	p = plan(t, "", "-H", "a:2,b,c:2", "-n", "2:5", "x")
	_, text = seating(t, p, []int{0, 1}, nil)
	require.Equal(t, "0@a.0, 1@a.1, 2@b.0", text)
}

func TestAStoredJobHasNoSecretAndRunsAgain(t *testing.T) {
	folder := runs.Folder(t.TempDir())
	p := plan(t, "", "-n", "2", "--env", "STEPS=200", "--env", "INNOCENT=s3cr3t-value", "--env", "PIN_PASSWORD=1234", "x")
	require.NoError(t, p.Store(folder))
	text, err := os.ReadFile(filepath.Join(string(folder), runs.JobFile))
	require.NoError(t, err)
	require.NotContains(t, string(text), "s3cr3t")
	require.NotContains(t, string(text), "=1234")

	stored, err := Load(folder)
	require.NoError(t, err)
	_, err = stored.Again()
	require.ErrorContains(t, err, "INNOCENT was not stored")
	t.Setenv("INNOCENT", "something else")
	_, err = stored.Again()
	require.ErrorContains(t, err, "INNOCENT has another value")
	t.Setenv("INNOCENT", "s3cr3t-value")
	t.Setenv("PIN_PASSWORD", "1234")
	again, err := stored.Again()
	require.NoError(t, err)
	require.Equal(t, p.Environment, again.Environment)
	require.Equal(t, p.Cast, again.Cast)

	require.NoError(t, plan(t, "", "--", "x", "--token", "s3cr3t").Store(folder))
	stored, err = Load(folder)
	require.NoError(t, err)
	_, err = stored.Again()
	require.ErrorContains(t, err, "holds a secret")
}

func TestARunStartsAgainOnItsOwnGPUs(t *testing.T) {
	folder := runs.Folder(t.TempDir())
	t.Setenv(visibleGPUs, "2,3")
	t.Setenv("LEARNING_RATE", "0.1")
	require.NoError(t, plan(t, "", "x").Store(folder))
	require.NoError(t, errors.Join(os.Unsetenv(visibleGPUs), os.Unsetenv("LEARNING_RATE")))
	stored, err := Load(folder)
	require.NoError(t, err)
	again, err := stored.Again()
	require.NoError(t, err)
	require.Equal(t, []string{visibleGPUs + "=2,3"}, again.Environment.Chosen)
	require.Equal(t, []string{"the last attempt had variables that this shell lacks: LEARNING_RATE"}, again.Notes)
}

func FuzzFile(f *testing.F) {
	f.Add(sample)
	f.Add("command = 'x'\nhosts = 'a:2,b'\n[[role]]\nname = 'worker'\nservice = false\n[[role]]\nname = 'master'\njoins = true")
	f.Add("chaos = {kill = 0.1, seed = 2}\nstraggler = '1sx2'\ntracker_port = '1-2'\nmaster = ['a b', 'c']")
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := read(text)
		if err != nil {
			require.Contains(t, err.Error(), "job.toml")
			return
		}
		spec.Hostfile, spec.Files = "", nil // which could be any file
		if p, err := Resolve(spec, "/data"); err == nil {
			_, err = p.Place(p.AllMachines(), nil)
			require.NoError(t, err)
		}
	})
}
