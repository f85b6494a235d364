package golang

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

// buildAsAUser builds a program in a module of its own, as docs/go-workers.md says to.
func buildAsAUser(t *testing.T, source []byte, flags ...string) string {
	checkout, dir := filepath.Dir(need.Testdata()), t.TempDir()
	sums, err := os.ReadFile(filepath.Join(checkout, "go.sum"))
	require.NoError(t, err)
	module := fmt.Sprintf("module lab.example/fit\ngo 1.26.0\nrequire ranktop v0.0.0\nreplace ranktop => %q\n", checkout)
	for name, text := range map[string][]byte{"main.go": source, "go.mod": []byte(module), "go.sum": sums} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	build := exec.Command("go", slices.Concat([]string{"build", "-mod=mod", "-buildvcs=false"}, flags)...)
	build.Dir, build.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return filepath.Join(dir, "fit")
}

func start(t *testing.T, program string, args ...string) (pid int) {
	cmd := exec.Command(program, args...)
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd.Process.Pid
}

func open(t testing.TB, pid int) *Program {
	mem, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	require.NoError(t, err)
	t.Cleanup(func() { _ = mem.Close() })
	return Open(pid, mem)
}

// awaitTrainer opens anew each time, since a position-independent program is unreadable until it is loaded.
func awaitTrainer(t *testing.T, pid int, check func(*assert.CollectT, Goroutine)) {
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		p := open(t, pid)
		require.NotNil(c, p)
		g, ok := p.Trainer()
		require.True(c, ok)
		check(c, g)
	}, need.Patience, 5*time.Millisecond)
}

func TestEachWaitIsFoundAtItsLine(t *testing.T) {
	source, err := os.ReadFile(need.Testdata("golang", "subject.go"))
	require.NoError(t, err)
	lines := strings.Split(string(source), "\n")
	for name, flags := range map[string][]string{
		"plain":    nil,
		"stripped": {"-trimpath", "-buildmode=pie", "-ldflags=-s -w"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			subject := buildAsAUser(t, source, flags...)
			for wait, want := range map[string]struct {
				doing     Activity
				functions []string
			}{
				"sleep":      {Sleeping, []string{"nap", "main"}},
				"channel":    {Parked, []string{"box.take", "main"}},
				"mutex":      {Parked, []string{"main"}},
				"input":      {Calling, []string{"main"}},
				"pipe":       {Piping, []string{"main"}},
				"network":    {Networking, []string{"main"}},
				"collective": {Collective, []string{"alone"}},
				"compute":    {Parked, []string{"limited.func1"}},
			} {
				pid := start(t, subject, wait)
				awaitTrainer(t, pid, func(c *assert.CollectT, g Goroutine) {
					require.Equal(c, want.doing, g.Doing, wait)
					var functions []string
					for _, f := range g.Frames {
						if f.User {
							require.Equal(c, "main.go", filepath.Base(f.File), wait)
							require.Contains(c, lines[f.Line-1], "// "+wait)
							functions = append(functions, f.Function)
						}
					}
					require.Equal(c, want.functions, functions, wait)
					if g.Doing == Calling {
						require.DirExists(c, fmt.Sprintf("/proc/%d/task/%d", pid, g.Thread))
					}
				})
			}
			awaitTrainer(t, start(t, subject, "deep"), func(c *assert.CollectT, g Goroutine) {
				require.InDelta(c, mostFrames, len(g.Frames), 3)
				require.Equal(c, "nap", g.Frames[0].Function)
			})
		})
	}
}

func TestOtherProgramsAreLeftAlone(t *testing.T) {
	helper := buildAsAUser(t, []byte("package main\nimport \"os\"\nfunc main() { os.Stdin.Read(make([]byte, 1)) }"))
	assert.Nil(t, open(t, start(t, helper)))
	assert.Nil(t, open(t, start(t, "cat")))
}

// damaged is memory of which one read in so many has other bytes.
type damaged struct {
	io.ReaderAt
	reads, every int
	bytes        []byte
}

func (d *damaged) ReadAt(data []byte, address int64) (int, error) {
	size, err := d.ReaderAt.ReadAt(data, address)
	if d.reads++; d.reads%d.every == 0 {
		for i, b := range d.bytes[:min(len(d.bytes), size)] {
			data[i] ^= b
		}
	}
	return size, err
}

func FuzzTrainer(f *testing.F) {
	self := open(f, os.Getpid())
	require.NotNil(f, self)
	f.Add(uint16(1000), []byte{})
	f.Add(uint16(6), []byte{0xff, 0xff, 0xff, 0xff, 1})
	f.Fuzz(func(t *testing.T, every uint16, bytes []byte) {
		p := Program{tables: self.tables, quantum: self.quantum, calls: map[uint64][]Frame{}}
		p.memory = memory{&damaged{ReaderAt: self.memory, every: 1 + int(every), bytes: bytes}}
		g, _ := p.Trainer()
		require.Less(t, len(g.Frames), 2*mostFrames)
	})
}
