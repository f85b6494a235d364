package hostlist

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func inFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// describe writes each host as its name, its slots if counted, and its other fields.
func describe(hosts []Host) string {
	var all []string
	for _, h := range hosts {
		text := h.Name
		if h.Counted || h.Slots != 1 {
			text += fmt.Sprintf("*%d", h.Slots)
		}
		for _, field := range [][2]any{
			{"max", h.MaxSlots}, {"user", h.User}, {"port", h.Port}, {"gpus", h.GPUs}, {"not", h.ExcludedGPUs},
			{"address", h.Address}, {"python", h.Python}, {"workdir", h.Workdir},
		} {
			if value := fmt.Sprint(field[1]); value != "" && value != "0" && value != "[]" {
				text += fmt.Sprintf(" %s=%s", field[0], value)
			}
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}

var readings = map[string]string{
	"a":                               "a",
	"a slots=4":                       "a*4",
	"a\tslots=4":                      "a*4",
	"a slots = 4":                     "a*4",
	"a cpu=4":                         "a*4",
	"a count=4":                       "a*4",
	"a\u00a0SLOTS=4":                  "a*4",
	"a slots=2 max_slots=4":           "a*2 max=4",
	"a slots=2 max-slots=4":           "a*2 max=4",
	"a max_slots=4":                   "a*4 max=4",
	"a slots=0\nb":                    "b",
	"a:4":                             "a*4",
	"a:128":                           "a*128",
	"a:1024":                          "a port=1024",
	"a:2222 slots=4":                  "a*4 port=2222",
	"a:4 slots=2":                     "a*2 port=4",
	"a port=2222 slots=4":             "a*4 port=2222",
	"a:4 port=2222":                   "a*4 port=2222",
	"a\na\nb\nA":                      "a*3, b",
	"a:2,b,a:2":                       "a*4, b",
	"a port=2201\na port=2202":        "a port=2201, a port=2202",
	"u@a":                             "a user=u",
	"a:2 user=u":                      "a*2 user=u",
	"u@a username=u":                  "a user=u",
	"u@lab.example@a":                 "a user=u@lab.example",
	"::1":                             "::1",
	"2001:db8::4":                     "2001:db8::4",
	"fe80::1%eth0":                    "fe80::1%eth0",
	"[::1]:4":                         "::1*4",
	"[::1]:2222":                      "::1 port=2222",
	"u@[::1] slots=2":                 "::1*2 user=u",
	"a:4,b:2":                         "a*4, b*2",
	"a:4, 10.0.0.2:2,":                "a*4, 10.0.0.2*2",
	"a slots=2, b slots=3":            "a*2, b*3",
	"node[01-04,07]":                  "node01, node02, node03, node04, node07",
	"n[8-10]":                         "n8, n9, n10",
	"n[08-10]":                        "n08, n09, n10",
	"n[01-3]":                         "n01, n02, n03",
	"n[3, 1]:2":                       "n3*2, n1*2",
	"r[1-2]n[1-2].lab slots=8":        "r1n1.lab*8, r1n2.lab*8, r2n1.lab*8, r2n2.lab*8",
	"# x\n// y\n\na slots=2 # z\nb#c": "a*2, b",
	"#included below\na":              "a",
	"\ufeff a:2 \r\nb\rc":             "a*2, b, c",
	"ssh:2":                           "ssh*2",

	"a address=10.0.0.1 python=/opt//py workdir=~/w": "a address=10.0.0.1 python=/opt//py workdir=~/w",
}

func TestReadings(t *testing.T) {
	for text, want := range readings {
		for _, source := range []Source{{List: text}, {File: inFile(t, text)}} {
			list, err := Read(source)
			if assert.NoError(t, err, text) {
				assert.Equal(t, want, describe(list.Hosts), text)
			}
		}
	}
}

var faults = map[string]string{
	"a slots=4 max_slots=2":    "slots (4) exceeds max_slots (2)",
	"a max_slots=1\na":         "slots (2) exceeds max_slots (1)",
	"a slots=-1":               "not a count",
	"a slots=x":                "not a count",
	"a slots=":                 "not a count",
	"a slots=1 cpu=2":          "both 1 and 2",
	"a slot=4":                 `did you mean "slots"`,
	"a lots=8":                 `did you mean "slots"`,
	"a prot=8":                 `did you mean "port"`,
	"a colour=red":             "the keys are slots",
	"a:22":                     "slots=22 or port=22",
	"a:129":                    "slots=129 or port=129",
	"a:1023":                   "slots=1023 or port=1023",
	"a:0":                      "neither a count nor a port",
	"a:70000":                  "neither a count nor a port",
	"a:":                       "neither a count nor a port",
	"a:2222 port=2200":         "port is both 2200 and 2222",
	"a port=0":                 "not a port",
	"a:0,2":                    "GPU indices; give them to --include",
	"a:1,2":                    "GPU indices",
	"a 12400":                  "LightGBM",
	"a 4":                      "slots=4",
	"a b":                      "comma or a new line",
	"a slots=2\n\na slots=2":   `hosts:3: "a slots=2": the slots of a are already set on line 1`,
	"u@a user=v":               "user is both u and v",
	"a user=-oX":               "not a user name",
	"u@-oX":                    "not a host name",
	"n[4-1]":                   `bad range "[4-1]"`,
	"n[1-":                     `bad range "[1-"`,
	"n[]":                      `bad range "[]"`,
	"n1]":                      "bad range",
	"n[1-7/2]":                 "steps are not supported",
	"[::g]":                    "not an IPv6 address",
	"n[1-999999999]":           "too many hosts",
	"n[1-9999]x[1-9999]":       "too many hosts",
	"#include more":            "#include is not supported",
	"^a":                       "Open MPI",
	"-a":                       "pdsh",
	"+n0":                      "Open MPI",
	"@group":                   "ClusterShell",
	"ssh:a":                    "pdsh",
	"/* text */":               "Open MPI",
	"a;b":                      "not a host name",
	"$(a)":                     "not a host name",
	"fe80::1%$(a)":             "neither a count nor a port",
	"4":                        "not a host name",
	"a workdir=\"/my folder\"": "no spaces, commas or quotes",
	"a python=x\na python=y":   "python is both x and y",
	"\xff\xfea\x00":            "save it as UTF-8",
	"":                         "names no host",
	"# only this\n":            "names no host",
	"a slots=0":                "names no host",
}

func TestFaults(t *testing.T) {
	for text, want := range faults {
		_, err := Read(Source{File: inFile(t, text)})
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAllFaultsComeInOnePass(t *testing.T) {
	path := inFile(t, "a:22\nb\nc slot=1\n")
	_, err := Read(Source{File: path})
	require.ErrorContains(t, err, path+`:1: "a:22"`)
	require.ErrorContains(t, err, path+`:3: "c slot=1"`)

	_, err = Read(Source{List: strings.Repeat("a;\n", 1000)})
	require.Len(t, strings.Split(err.Error(), "\n"), maxFaults+1)
}

func TestBadSources(t *testing.T) {
	for want, source := range map[string]Source{
		"no such file":         {File: filepath.Join(t.TempDir(), "missing")},
		"larger than 16 MiB":   {File: "/dev/zero"},
		"choose one of auto":   {List: "a", Format: "yaml"},
		"both a host list":     {List: "a", File: "b"},
		"used together":        {List: "a", Include: "a", Exclude: "a"},
		`"c" is not in`:        {List: "a,b", Exclude: "c"},
		`"x" is not a GPU`:     {List: "a,b", Include: "a:x"},
		"leaves no host":       {List: "a:1,b", Exclude: "a:0@b"},
		"needs hosts":          {Include: "a", Getenv: environment("")},
		"3 counts for 4 nodes": {Getenv: environment("JOB_NODELIST=n[1-4] TASKS_PER_NODE=2(x3)")},
		"more counts":          {Getenv: environment("JOB_NODELIST=n1 TASKS_PER_NODE=2(x999999999)")},
		"not a host name":      {Getenv: environment("JOB_NODELIST=-x")},
	} {
		_, err := Read(source)
		assert.ErrorContains(t, err, want)
	}
}

// environment makes a Getenv of "NAME=value ...", with names that lack their "SLURM_".
func environment(text string) func(string) string {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		values["SLURM_"+name] = value
	}
	return func(name string) string { return values[name] }
}

func TestSources(t *testing.T) {
	const twoNodes = "JOB_NODELIST=n[1-2] JOB_CPUS_PER_NODE=64(x2) "
	for _, c := range []struct {
		source Source
		want   string
	}{
		{Source{List: "a:22,b:2222", Format: "mpich"}, "a*22, b*2222"},
		{Source{List: "a:22,b:4", Format: "DMLC"}, "a port=22, b port=4"},
		{Source{List: "a 12400\na 12401\nb:12400", Format: "lightgbm"}, "a*2, b"},
		{Source{List: "a:4,b:4,c:4", Include: "b:2,0@a"}, "a*4, b*2 gpus=[0 2]"},
		{Source{List: "n[1-3]", Include: "n[2-3]:0,1"}, "n2*2 gpus=[0 1], n3*2 gpus=[0 1]"},
		{Source{List: "a:4,b:4", Exclude: "b:1"}, "a*4, b*3 not=[1]"},
		{Source{List: "a,b", Exclude: "b:0"}, "a, b not=[0]"},
		{Source{List: "a,b,c,::1", Exclude: "a,C@::1"}, "b"},
		{Source{Getenv: environment("")}, ""},
		{Source{Getenv: environment("JOB_NODELIST=n[1-4] TASKS_PER_NODE=2(x3),1")}, "n1*2, n2*2, n3*2, n4*1"},
		{Source{Getenv: environment(twoNodes + "TASKS_PER_NODE=64(x2)")}, "n1, n2"},
		{Source{Getenv: environment(twoNodes + "TASKS_PER_NODE=64(x2) GPUS_PER_NODE=a100:4")}, "n1*4, n2*4"},
		{Source{Getenv: environment(twoNodes + "TASKS_PER_NODE=64(x2) GPUS=5 GPUS_ON_NODE=4")}, "n1, n2"},
		{Source{Getenv: environment(twoNodes + "NTASKS=1 TASKS_PER_NODE=1 STEP_NODELIST=n1")}, "n1, n2"},
		{Source{Getenv: environment(twoNodes + "NTASKS=4 TASKS_PER_NODE=2(x2)"), Exclude: "n1"}, "n2*2"},
	} {
		list, err := Read(c.source)
		if assert.NoError(t, err, c.want) {
			assert.Equal(t, c.want, describe(list.Hosts))
			assert.Equal(t, c.source.List == "" && c.want != "", list.Slurm)
		}
	}
}

func TestNotes(t *testing.T) {
	list, err := Read(Source{List: "a:2222\nb:2222\nc slots=0\nd,e slots=2"})
	require.NoError(t, err)
	require.Equal(t, []string{
		"host list: 2222 is read as the SSH port of a; write slots=2222 if it is a count",
		"host list: the count applies to e alone, not to d",
		"c is skipped: it has slots=0",
	}, list.Notes)
}

func labels(hosts []Host) []string {
	var all []string
	for _, h := range hosts {
		all = append(all, h.Label())
	}
	return all
}

func TestLabelsAreAsShortAsTheListAllows(t *testing.T) {
	list, err := Read(Source{List: "u@a:2222,b,b:2201,u@b,::1,[::1]:2222"})
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b", "b:2201", "u@b", "::1", "[::1]:2222"}, labels(list.Hosts))
}

func FuzzRead(f *testing.F) {
	for _, table := range []map[string]string{readings, faults} {
		for text := range table {
			f.Add(text, "", "")
		}
	}
	f.Add("a:4,b:4", "a@b:0,2", "")
	f.Add("", "", "JOB_NODELIST=n[1-4] TASKS_PER_NODE=2(x3),1")
	f.Fuzz(func(t *testing.T, text, include, slurm string) {
		list, err := Read(Source{List: text, Include: include, Getenv: environment(slurm)})
		if err != nil {
			require.NotContains(t, err.Error(), "\x1b")
			return
		}
		seen := map[string]bool{}
		for _, h := range list.Hosts {
			if h.Slots < 1 || h.Name[0] == '-' || strings.ContainsAny(h.Name+h.User, " \n;$`'\"") || seen[h.Label()] && !list.Slurm {
				t.Fatalf("bad host %+v", h)
			}
			seen[h.Label()] = true
		}
	})
}
