// Package harness runs the real ranktop binary for end-to-end tests.
//
//	h := harness.New(t)
//	run := h.Start("run", "-n", "2", "sleep", "600")
//	h.AwaitRunning("")
//	h.OK("stop")
//	run.Wait().Exits(130)
//
// A test ends its own runs: a process that is left at its end fails it.
package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/need"
)

// Harness is one test's ranktop. Its fields may be changed between commands.
type Harness struct {
	// Binary is what commands run.
	Binary string
	// Dir is the working folder of commands. The lab's hosts and other users can read it.
	Dir string
	// Home is RANKTOP_HOME.
	Home string
	// Env is added to the test's own environment.
	Env []string
	// Wrap makes each command, as exec.Command and lab.Lab.Command do.
	Wrap func(name string, args ...string) *exec.Cmd
	// Patience bounds every wait.
	Patience time.Duration

	t    testing.TB
	root string
}

// New makes a harness with empty folders. With a lab, call it after lab.Up, so that it looks for survivors first.
func New(t testing.TB) *Harness {
	t.Helper()
	if runtime.GOOS != "linux" {
		need.Missing(t, "finding a run's processes needs Linux")
	}
	binary := Binary(t)
	root, err := os.MkdirTemp(sharedTemp, "ranktop-test-")
	require.NoError(t, err)
	h := &Harness{
		Binary: binary, Dir: filepath.Join(root, "work"), Home: filepath.Join(root, "home"),
		Wrap: exec.Command, Patience: need.Patience, t: t, root: root,
	}
	t.Cleanup(h.close)
	require.NoError(t, os.Chmod(root, 0o755))
	require.NoError(t, os.Mkdir(h.Dir, 0o755))
	require.NoError(t, os.Mkdir(h.races(), 0o700))
	require.NoError(t, os.Chmod(h.races(), 0o777|os.ModeSticky))
	return h
}

func (h *Harness) races() string { return filepath.Join(h.root, "races") }

func (h *Harness) close() {
	h.endSurvivors()
	reports, _ := filepath.Glob(filepath.Join(h.races(), "*"))
	crashes, _ := filepath.Glob(filepath.Join(h.Home, "runs", "*", "supervisor.log"))
	for _, path := range append(reports, crashes...) {
		if text, _ := os.ReadFile(path); len(text) > 0 {
			h.t.Errorf("%s:\n%s", path, text)
		}
	}
	require.NoError(h.t, os.RemoveAll(h.root))
}

// Environ is what the harness adds to a command's environment, for a terminal of package tmux.
func (h *Harness) Environ() []string {
	return append([]string{
		"RANKTOP_HOME=" + h.Home,
		"PATH=" + filepath.Dir(h.Binary) + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(h.races(), "race"),
	}, h.Env...)
}

// Path is the path of a file in Dir.
func (h *Harness) Path(elem ...string) string { return filepath.Join(h.Dir, filepath.Join(elem...)) }

// Write makes an executable file in Dir, and returns its path.
func (h *Harness) Write(name, text string) string {
	h.t.Helper()
	path := h.Path(name)
	require.NoError(h.t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A file that this process had open could be "text file busy" while a parallel test forks.
	write := exec.Command("sh", "-c", `cat >"$0" && chmod 755 "$0"`, path)
	write.Stdin = strings.NewReader(text)
	require.NoError(h.t, write.Run())
	return path
}

// Script makes a shell script in Dir, and returns its path. The script can call
// `await FILE`, which returns once the file exists.
func (h *Harness) Script(name, body string) string {
	h.t.Helper()
	return h.Write(name, "#!/bin/sh\n"+`await() { until [ -e "$1" ]; do sleep 0.05; done; }`+"\n"+body+"\n")
}

// Touch makes an empty file in Dir, as a sign to scripts.
func (h *Harness) Touch(name string) {
	h.t.Helper()
	require.NoError(h.t, os.WriteFile(h.Path(name), nil, 0o644))
}

// Read returns the text of a file in Dir, which is empty if there is none.
func (h *Harness) Read(name string) string {
	text, _ := os.ReadFile(h.Path(name))
	return string(text)
}

// AwaitFile waits until these files exist in Dir.
func (h *Harness) AwaitFile(names ...string) {
	h.t.Helper()
	for _, name := range names {
		h.Eventually(func() error {
			_, err := os.Stat(h.Path(name))
			return err
		})
	}
}

// Eventually waits until check returns nil, and otherwise ends the test with its last error.
func (h *Harness) Eventually(check func() error) {
	h.t.Helper()
	require.NoError(h.t, poll(h.Patience, check), "after %s", h.Patience)
}

func poll(patience time.Duration, check func() error) error {
	giveUp := time.Now().Add(patience)
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		if err := check(); err == nil || time.Now().After(giveUp) {
			return err
		}
		time.Sleep(pause)
	}
}

// Status returns `status --json` of the named run, or of the newest if the name is empty.
func (h *Harness) Status(name string) *snapshot.Run {
	h.t.Helper()
	run, err := h.status(name)
	require.NoError(h.t, err)
	return run
}

func (h *Harness) status(name string) (*snapshot.Run, error) {
	h.t.Helper()
	result := h.Run(slices.DeleteFunc([]string{"status", "--json", name}, func(word string) bool { return word == "" })...)
	run := &snapshot.Run{}
	if err := json.Unmarshal([]byte(result.Stdout), run); err != nil {
		return nil, fmt.Errorf("%w: %s", err, result)
	}
	return run, nil
}

// Await returns the first status of a run that is wanted. The run need not exist yet.
func (h *Harness) Await(name string, wanted func(*snapshot.Run) bool) *snapshot.Run {
	h.t.Helper()
	var run *snapshot.Run
	h.Eventually(func() (err error) {
		if run, err = h.status(name); err != nil || wanted(run) {
			return err
		}
		return fmt.Errorf("the run is not as wanted:\n%s", Describe(run))
	})
	return run
}

// AwaitRunning waits until every worker of a run is running.
func (h *Harness) AwaitRunning(name string) *snapshot.Run {
	h.t.Helper()
	run := h.Await(name, func(run *snapshot.Run) bool { return run.State.Over() || AllRunning(run) })
	require.False(h.t, run.State.Over(), "the run has ended:\n%s", Describe(run))
	return run
}

// AllRunning reports whether every worker is running, with a known pid.
func AllRunning(run *snapshot.Run) bool {
	return len(run.Workers) > 0 && !slices.ContainsFunc(run.Workers, func(w snapshot.Worker) bool {
		return w.State != snapshot.Running || w.PID == 0
	})
}

// Story is the text of a run's events, one a line.
func Story(run *snapshot.Run) string {
	var story strings.Builder
	for _, event := range run.Events {
		fmt.Fprintf(&story, "%s %s\n", event.At.Format("15:04:05.000"), event.Text)
	}
	return story.String()
}

// Describe spells a run out for a failing test.
func Describe(run *snapshot.Run) string {
	rest := *run
	rest.Events = nil
	text, _ := json.Marshal(rest) // it came from JSON
	return fmt.Sprintf("%s\n%s", text[:min(len(text), 8000)], clip(Story(run)))
}
