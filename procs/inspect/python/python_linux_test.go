package python

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

func TestStacksAgreeWithTheInterpreter(t *testing.T) {
	forEachPython(t, func(t *testing.T, python string) {
		s := start(t, scene(python, "variety"))
		s.requireAgreement(t, s.open(t))
	})
}

func TestTheForkingThreadIsTheChildsMain(t *testing.T) {
	forEachPython(t, func(t *testing.T, python string) {
		s := start(t, scene(python, "forked"))
		s.requireAgreement(t, s.open(t))
	})
}

func TestVersion(t *testing.T) {
	for name, version := range environments {
		require.Equal(t, version, start(t, scene(need.Python(t, name), "recompiled")).open(t).version())
	}
}

func TestADeepStackKeepsBothEnds(t *testing.T) {
	forEachPython(t, func(t *testing.T, python string) {
		s := start(t, scene(python, "deep", "2000"))
		all := s.Threads[0].Frames
		marker := Frame{Function: fmt.Sprintf("(%d frames omitted)", len(all)-256)}
		s.Threads[0].Frames = slices.Concat(all[:128], []Frame{marker}, all[len(all)-128:])
		s.requireAgreement(t, s.open(t))
	})
}

func TestABottomlessStackKeepsItsTop(t *testing.T) {
	s := start(t, scene(need.Python(t, "py312"), "deep", strconv.Itoa(maxDepth)))
	s.Threads[0].Frames = append(s.Threads[0].Frames[:128], Frame{Function: "(49872 or more frames omitted)"})
	s.requireAgreement(t, s.open(t))
}

func TestCodeAtAReusedAddressIsReadAnew(t *testing.T) {
	forEachPython(t, func(t *testing.T, python string) {
		s := start(t, scene(python, "recompiled"))
		in := s.open(t)
		for i := 10; i < 20; i++ {
			awaitTop(t, in, Frame{Function: fmt.Sprint("step", i), File: fmt.Sprintf("file%d.py", i), Line: i + 1})
			s.advance(t)
		}
	})
}

func TestARunningInterpreterGivesWholeStacks(t *testing.T) {
	forEachPython(t, func(t *testing.T, python string) {
		in := start(t, scene(python, "busy")).open(t)
		spinning := func(frames []Frame) bool {
			return len(frames) >= 3 && frames[len(frames)-3].Function == "spin" && frames[len(frames)-1].Function == "<module>"
		}
		require.Eventually(t, func() bool {
			threads, err := in.Threads()
			return err == nil && spinning(threads[0].Frames)
		}, patience, time.Millisecond)
		const calls = 500
		whole := 0
		for range calls {
			if threads, err := in.Threads(); err == nil && spinning(threads[0].Frames) {
				whole++
			}
		}
		t.Logf("%d of %d stacks were whole", whole, calls)
		require.Greater(t, whole, calls*97/100)
	})
}

func TestASubinterpreterContinuesItsThreadsStack(t *testing.T) {
	in := start(t, scene(need.Python(t, "py314"), "subinterpreter")).open(t)
	awaitTop(t, in, Frame{Function: "wait", File: "inner.py", Line: 2})
	threads, err := in.Threads()
	require.NoError(t, err)
	require.Len(t, threads, 1)
	require.Equal(t, "subinterpreter", threads[0].Frames[len(threads[0].Frames)-2].Function)
}

func TestEmbeddedBuilds(t *testing.T) {
	config := func(flag string) []string {
		output, err := exec.Command(need.Program(t, debian+"-config"), flag, "--embed").Output()
		require.NoError(t, err)
		return strings.Fields(string(output))
	}
	conda := filepath.Join(filepath.Dir(need.Python(t, "py39")), "..")
	for name, flags := range map[string][]string{
		"shared":       slices.Concat(config("--includes"), config("--ldflags")),
		"old hash":     slices.Concat(config("--includes"), config("--ldflags"), []string{"-no-pie", "-Wl,--hash-style=sysv"}),
		"conda shared": {"-I" + conda + "/include/python3.9", "-L" + conda + "/lib", "-Wl,-rpath," + conda + "/lib", "-lpython3.9"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, scene(compile(t, "embed.c", flags...), "variety"))
			s.requireAgreement(t, s.open(t))
		})
	}
}

func TestAReplacedExecutable(t *testing.T) {
	python := filepath.Join(t.TempDir(), "my trainer")
	require.NoError(t, exec.Command("cp", need.Program(t, debian), python).Run())
	s := start(t, scene(python, "variety"))
	require.NoError(t, os.Remove(python))
	require.NoError(t, os.WriteFile(python, []byte("an upgrade"), 0o600))
	s.requireAgreement(t, s.open(t))
}

func TestThreadIDsAreThoseOfTheReadersNamespace(t *testing.T) {
	need.Root(t)
	for _, name := range []string{"py39", "py312"} {
		command := scene(need.Python(t, name), "variety")
		command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
		s := start(t, command)
		require.Equal(t, 1, s.PID)
		s.PID = command.Process.Pid
		threads, err := s.open(t).Threads()
		require.NoError(t, err)
		require.True(t, threads[0].Main)
		for _, thread := range threads {
			require.DirExists(t, fmt.Sprintf("/proc/%d/task/%d", s.PID, thread.ID))
		}
	}
}

func TestAnExecIsFollowed(t *testing.T) {
	next := scene(need.Python(t, "py313"), "recompiled").Args
	s := start(t, scene(need.Python(t, "py310"), append([]string{"replaced"}, next...)...))
	in := s.open(t)
	s.advance(t)
	awaitTop(t, in, Frame{Function: "step10", File: "file10.py", Line: 11})
	require.Equal(t, "3.13", in.version())

	s = start(t, scene(need.Python(t, "py310"), "replaced", need.Program(t, "cat")))
	in = s.open(t)
	s.advance(t)
	require.Eventually(t, func() bool {
		_, err := in.Threads()
		return errors.Is(err, ErrNotPython)
	}, patience, time.Millisecond)
}

func TestAnEndedProcess(t *testing.T) {
	s := start(t, scene(need.Python(t, "py312"), "recompiled"))
	in := s.open(t)
	s.end()
	_, err := in.Threads()
	require.ErrorIs(t, err, os.ErrProcessDone)
	_, err = Open(s.PID)
	require.ErrorIs(t, err, os.ErrProcessDone)
}

func TestOtherProgramsAreNotPython(t *testing.T) {
	for _, pid := range []int{os.Getpid(), startShell(t).PID} {
		_, err := Open(pid)
		require.ErrorIs(t, err, ErrNotPython)
	}
}

func TestAnOldVersionSaysSo(t *testing.T) {
	script := `import os; print('{"pid": %d}' % os.getpid(), flush=True); os.read(0, 1)`
	_, err := Open(start(t, exec.Command(need.Python(t, "xgb14"), "-c", script)).PID)
	require.ErrorIs(t, err, errors.ErrUnsupported)
	require.ErrorContains(t, err, "3.8 or older")
}

func TestTorch(t *testing.T) {
	s := start(t, scene(need.Python(t, "ml"), "training"))
	s.requireAgreement(t, s.open(t))
}

func BenchmarkTorch(b *testing.B) {
	s := start(b, scene(need.Python(b, "ml"), "training"))
	in := s.open(b)
	b.Run("Open", func(b *testing.B) {
		for b.Loop() {
			s.open(b)
		}
	})
	b.Run("Threads", func(b *testing.B) {
		for b.Loop() {
			_, err := in.Threads()
			require.NoError(b, err)
		}
	})
}

func BenchmarkNotPython(b *testing.B) {
	pid := startShell(b).PID
	for b.Loop() {
		_, err := Open(pid)
		require.ErrorIs(b, err, ErrNotPython)
	}
}

// version returns the minor version, such as "3.12", or "3.14t" for a free-threaded build.
func (in *Interpreter) version() string {
	if in.state.freeThreaded {
		return fmt.Sprintf("3.%dt", in.state.minor)
	}
	return fmt.Sprintf("3.%d", in.state.minor)
}
