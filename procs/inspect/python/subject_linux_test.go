package python

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

// environments maps each tested environment to its version.
var environments = map[string]string{
	"py39": "3.9", "py310": "3.10", "py311": "3.11", "py312": "3.12",
	"py313": "3.13", "py314": "3.14", "py313t": "3.13t", "py314t": "3.14t",
}

const patience = need.Patience

// debian is not position-independent, and is stripped.
const debian = "/usr/bin/python3"

func forEachPython(t *testing.T, test func(t *testing.T, python string)) {
	for name := range environments {
		t.Run(name, func(t *testing.T) { test(t, need.Python(t, name)) })
	}
	t.Run("debian", func(t *testing.T) { test(t, need.Program(t, debian)) })
}

// subject is a running testdata/python/subject.py, with its own account of its threads.
type subject struct {
	PID     int
	Threads []Thread
	command *exec.Cmd
	stdin   io.WriteCloser
}

func scene(python string, arguments ...string) *exec.Cmd {
	return exec.Command(python, append([]string{need.Testdata("python", "subject.py")}, arguments...)...)
}

func start(t testing.TB, command *exec.Cmd) subject {
	t.Helper()
	s := subject{command: command}
	command.Stderr = os.Stderr
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	s.stdin, err = command.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(s.end)
	line, err := bufio.NewReader(stdout).ReadBytes('\n')
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(line, &s))
	return s
}

func (s subject) end() {
	s.stdin.Close()
	_ = s.command.Wait()
}

func (s subject) open(t testing.TB) *Interpreter {
	t.Helper()
	in, err := Open(s.PID)
	require.NoError(t, err)
	return in
}

// requireAgreement compares the stacks read from outside with the subject's own.
func (s subject) requireAgreement(t *testing.T, in *Interpreter) {
	t.Helper()
	for range 2 { // the second call fetches ahead
		threads, err := in.Threads()
		require.NoError(t, err)
		require.Len(t, threads, len(s.Threads)+1, "the parked threads and the one that reports")
		require.True(t, threads[0].Main)
		byID := map[int]Thread{}
		for _, thread := range threads {
			for i := range thread.Frames {
				thread.Frames[i] = thread.Frames[i].place()
			}
			byID[thread.ID] = thread
		}
		for _, want := range s.Threads {
			require.Equal(t, want, byID[want.ID])
		}
	}
}

// place is what a traceback says of a frame.
func (f Frame) place() Frame { return Frame{Function: f.Function, File: f.File, Line: f.Line} }

func startShell(t testing.TB) subject {
	return start(t, exec.Command("sh", "-c", `echo "{\"pid\": $$}"; read line`))
}

// advance lets a scene that waits for input go on.
func (s subject) advance(t *testing.T) {
	_, err := io.WriteString(s.stdin, "\n")
	require.NoError(t, err)
}

func awaitTop(t *testing.T, in *Interpreter, want Frame) {
	t.Helper()
	require.Eventually(t, func() bool {
		threads, _ := in.Threads()
		return len(threads) > 0 && len(threads[0].Frames) > 0 && threads[0].Frames[0].place() == want
	}, patience, time.Millisecond, "the main thread never reaches %v", want)
}

// compile builds a C file of testdata/python.
func compile(t *testing.T, source string, flags ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "program")
	arguments := append([]string{need.Testdata("python", source), "-o", program}, flags...)
	output, err := exec.Command(need.Program(t, "gcc"), arguments...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}
