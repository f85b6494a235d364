package launch

import (
	"slices"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"ranktop/procs/inspect/gpu"
	"ranktop/procs/wire"
	"ranktop/supervisor/job"
)

// layOut seats a job on one host.
func layOut(t *testing.T, spec func(*job.Spec), site Site) *Layout {
	t.Setenv("PYTHON_EXEC", "/my env/python")
	t.Setenv("SLURM_JOB_NODELIST", "")
	var s job.Spec
	s.Flags(pflag.NewFlagSet("run", pflag.ContinueOnError))
	spec(&s)
	plan, err := job.Resolve(s, "/")
	require.NoError(t, err)
	seats, err := plan.Place(plan.AllMachines(), nil)
	require.NoError(t, err)
	l := &Layout{Plan: plan, Sites: map[int]*Site{0: &site}}
	for _, seat := range seats {
		l.Posts = append(l.Posts, Post{Seat: seat, Port: 7000 + seat.ID})
	}
	return l
}

func TestPlaceholdersAndInterpreters(t *testing.T) {
	for _, c := range []struct{ given, want []string }{
		{[]string{"t", "{rank}/{world_size}", "{host}:{port}", "{peers}", "{attempt}"}, []string{"t", "1/2", "::1:7001", "[::1]:7000,[::1]:7001", "3"}},
		{[]string{"t", `{"a": {rank}}`, "${rank}", "{other}", "{python}", "{rank"}, []string{"t", `{"a": 1}`, "${rank}", "{other}", "{python}", "{rank"}},
		{[]string{"t.py"}, []string{"/my env/python", "t.py"}},
		{[]string{job.Python, "-m", "t"}, []string{"/my env/python", "-m", "t"}},
		{job.ShellCommand("t.py <{hosts_file}"), []string{"/bin/sh", "-c", "'/my env/python' t.py <'/a b/hosts.txt'"}},
		{job.ShellCommand("{python} -m t >out"), []string{"/bin/sh", "-c", "'/my env/python'  -m t >out"}},
	} {
		l := layOut(t, func(s *job.Spec) { s.Command, s.Workers = c.given, job.Range{Min: 2, Max: 2} },
			Site{Address: "::1", Welcome: wire.Welcome{Scratch: "/a b"}})
		start := l.Count(func(int) bool { return false }).Start(0, []wire.Ref{{ID: 1, Attempt: 3}})
		assert.EqualValues(t, c.want, start.Workers[0].Args)
	}
}

func FuzzFill(f *testing.F) {
	f.Add(`{"a": {rank}} ${rank} {{port}} {host`)
	f.Fuzz(func(t *testing.T, word string) {
		c := &Census{Layout: &Layout{Sites: map[int]*Site{0: {}}}}
		filled := false
		got := c.fill(word, &Post{}, wire.Ref{}, func(value string) string {
			filled = true
			return value
		})
		require.True(t, filled || got == word, "a word without a placeholder stays as typed")
	})
}

func TestACountOfGPUsKeepsOffAnotherRolesList(t *testing.T) {
	l := layOut(t, func(s *job.Spec) {
		s.Command, s.GPUs = []string{"t"}, "1"
		s.Roles = []job.RoleSpec{{Name: "server", Resources: job.Resources{GPUs: "0,"}}}
	}, Site{Welcome: wire.Welcome{GPUs: []gpu.Device{{Index: 0}, {Index: 1}}}})
	_, err := l.Allot(0, []*Post{&l.Posts[0], &l.Posts[1]})
	require.NoError(t, err)
	assert.Equal(t, [][]int{{1}, {0}}, [][]int{l.Posts[0].GPUs, l.Posts[1].GPUs})
}

// allot returns the cores of workers that each want so many.
func allot(nodes [][]int, wanted ...int) (cores [][]int, notes []string) {
	l := &Layout{Plan: &job.Plan{}}
	var posts []*Post
	for role, n := range wanted {
		l.Plan.Cast = append(l.Plan.Cast, job.Role{Resources: job.Resources{Cores: n}})
		posts = append(posts, &Post{Seat: job.Seat{Role: role}})
	}
	notes = l.allotCores(nodes, posts)
	for _, post := range posts {
		cores = append(cores, post.Cores)
	}
	return cores, notes
}

func TestCoresKeepToOneNUMANodeWhereTheyFit(t *testing.T) {
	nodes := [][]int{{0, 1, 2, 3}, {4, 5, 6, 7}}
	cores, notes := allot(nodes, 3, 3, 0, 2)
	assert.Equal(t, [][]int{{0, 1, 2}, {4, 5, 6}, nil, {3, 7}}, cores)
	assert.Empty(t, notes)

	cores, notes = allot(nodes, 9, 1, 9)
	assert.Equal(t, [][]int{{0, 1, 2}, {3}, {4, 5, 6}}, cores)
	assert.Equal(t, []string{"9 cores a worker are clamped to 3, since the host has 8 for 3 workers"}, notes)
}

func TestCoresAreDisjointWhileThereAreEnough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var nodes [][]int
		have := 0
		for _, size := range rapid.SliceOfN(rapid.IntRange(1, 8), 1, 4).Draw(t, "nodes") {
			nodes = append(nodes, nil)
			for range size {
				nodes[len(nodes)-1], have = append(nodes[len(nodes)-1], have), have+1
			}
		}
		wanted := rapid.SliceOfN(rapid.IntRange(1, 12), 1, 12).Draw(t, "wanted")
		cores, notes := allot(nodes, wanted...)
		for i, own := range cores {
			require.NotEmpty(t, own)
			require.True(t, len(own) == wanted[i] || len(own) < wanted[i] && len(notes) > 0, "a smaller share is noted")
		}
		all := slices.Sorted(slices.Values(slices.Concat(cores...)))
		require.Len(t, slices.Compact(slices.Clone(all)), min(len(all), have))
		require.True(t, len(all) <= have || len(wanted) > have)
	})
}
