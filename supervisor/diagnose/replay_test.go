package diagnose_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"ranktop/procs/inspect"
	"ranktop/supervisor/diagnose"
	"ranktop/supervisor/snapshot"
	"ranktop/testdata/score/corpus"
)

func ranks(n int) snapshot.Roles { return snapshot.Roles{{Name: snapshot.WorkerRole, Count: n}} }

func open(t *testing.T, name string) corpus.Recording {
	t.Helper()
	recording, err := corpus.Open(filepath.Join("testdata", name+".json.gz"))
	require.NoError(t, err)
	return recording
}

// timed is a finding and the round that gave it.
type timed struct {
	*diagnose.Finding
	corpus.Round
}

func replay(recording corpus.Recording) []timed {
	var findings []timed
	doctor := diagnose.New(ranks(corpus.World))
	for _, round := range recording.Rounds {
		if f := doctor.Examine(round.At, round.Workers); f != nil {
			findings = append(findings, timed{f, round})
		}
	}
	return findings
}

func (f timed) verdict() corpus.Verdict {
	v := corpus.Verdict{Kind: string(f.Kind), Summary: strings.Join(f.Summary, " ")}
	for _, c := range f.Culprits {
		v.Culprits = append(v.Culprits, corpus.Culprit{Rank: c.ID, Line: c.Line})
	}
	return v
}

// mark checks every finding of a recording, and returns the delay of the first right one.
func mark(t *testing.T, recording corpus.Recording) time.Duration {
	t.Helper()
	job, findings := recording.Job, replay(recording)
	var right []timed
	for _, f := range findings {
		v := f.verdict()
		if job.Kind == corpus.Healthy || f.At.Before(recording.Fault) || !job.RightKind(v) {
			require.False(t, v.Alarm(), "%s: %s", v.Kind, v.Summary)
			continue
		}
		require.True(t, job.RightRank(v), "the culprit is %d: %s", job.Culprit, v.Summary)
		require.True(t, !job.HasLine() || job.RightLine(v), "the lines are %v: %s", job.Lines, v.Summary)
		right = append(right, f)
	}
	if job.Kind == corpus.Healthy {
		return 0
	}
	require.NotEmpty(t, right)
	first := slices.IndexFunc(recording.Rounds, func(r corpus.Round) bool { return r.At.Equal(right[0].At) })
	require.Len(t, right, len(recording.Rounds)-first, "the verdict stands in every later round")
	return right[0].At.Sub(recording.Fault)
}

func recordings(t *testing.T) []string {
	t.Helper()
	files, err := filepath.Glob("testdata/*.json.gz")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for i, file := range files {
		files[i] = strings.TrimSuffix(filepath.Base(file), ".json.gz")
	}
	return files
}

func TestRecordedJobs(t *testing.T) {
	var delays []time.Duration
	for _, name := range recordings(t) {
		t.Run(name, func(t *testing.T) {
			if delay := mark(t, open(t, name)); delay > 0 {
				delays = append(delays, delay)
				require.LessOrEqual(t, delay, 10*time.Second)
			}
		})
	}
	if slices.Sort(delays); len(delays) > 1 {
		t.Logf("%d faults: median %s, at most %s", len(delays), delays[len(delays)/2], delays[len(delays)-1])
		require.LessOrEqual(t, delays[len(delays)/2], 5*time.Second)
	}
}

func TestEveryJobIsRecorded(t *testing.T) {
	jobs, err := corpus.Load(nil)
	require.NoError(t, err)
	for _, job := range jobs {
		if job.Kind != string(snapshot.Crash) {
			recorded := open(t, strings.TrimSuffix(job.Name, filepath.Ext(job.Name))).Job
			recorded.Culprit = job.Culprit
			require.Equal(t, job, recorded)
		}
	}
}

// Many jobs print no step, and many bring their own rendezvous.
func TestRecordedJobsWithoutStepsOrTracker(t *testing.T) {
	for _, name := range recordings(t) {
		t.Run(name, func(t *testing.T) {
			recording := open(t, name)
			for _, round := range recording.Rounds {
				for i := range round.Workers {
					w := &round.Workers[i]
					w.Step, w.WaitsFor, w.Missing = 0, "", nil
				}
			}
			mark(t, recording)
		})
	}
}

// A remote observation can miss its round, so that the one before counts twice.
func TestLateObservationsRaiseNoAlarm(t *testing.T) {
	for _, name := range recordings(t) {
		recording := open(t, name)
		for i := 2; i < len(recording.Rounds); i += 3 {
			for _, rank := range []int{i % corpus.World, (i + 1) % corpus.World} {
				recording.Rounds[i].Workers[rank].Observation = recording.Rounds[i-1].Workers[rank].Observation
			}
		}
		requireNoFalseHang(t, recording)
	}
}

func TestDeniedStacksAreNamedInANote(t *testing.T) {
	recording := open(t, "data_sleep")
	deny(recording)
	findings := replay(recording)
	require.NotEmpty(t, findings)
	require.True(t, recording.Job.RightRank(findings[0].verdict()))
	require.Contains(t, strings.Join(findings[0].Evidence, " "), "permission denied")
	require.Contains(t, strings.Join(diagnose.Stacks(ranks(corpus.World), findings[0].Workers), " "), "permission denied")
}

func TestDeniedStacksRaiseNoAlarm(t *testing.T) {
	for _, name := range recordings(t) {
		recording := open(t, name)
		deny(recording)
		requireNoFalseHang(t, recording)
	}
}

// deny takes away what needs the permission to trace.
func deny(recording corpus.Recording) {
	for _, round := range recording.Rounds {
		for _, w := range round.Workers {
			for i := 0; w.Observation != nil && i < len(w.Observation.Processes); i++ {
				denyProcess(&w.Observation.Processes[i])
			}
		}
	}
}

func denyProcess(p *inspect.Activity) {
	p.Denied = "cannot read: permission denied"
	for i := range p.Threads {
		thread := &p.Threads[i]
		thread.Frames, thread.Wait = nil, inspect.Wait{On: thread.Wait.On, Timed: true}
		if thread.Wait.On == inspect.Network {
			thread.Wait.On = ""
		}
	}
}

func requireNoFalseHang(t *testing.T, recording corpus.Recording) {
	t.Helper()
	for _, f := range replay(recording) {
		if v := f.verdict(); f.Kind == snapshot.Hang {
			require.NotEqual(t, corpus.Healthy, recording.Job.Kind, "%s: %s", recording.Job.Name, v.Summary)
			require.True(t, recording.Job.RightRank(v), "%s: %s", recording.Job.Name, v.Summary)
		}
	}
}

// Run with -rewrite to update the transcript.
func TestWording(t *testing.T) {
	datadriven.RunTest(t, "testdata/wording.txt", func(t *testing.T, d *datadriven.TestData) string {
		recording := open(t, d.CmdArgs[0].Key)
		if d.Cmd == "stacks" {
			last := recording.Rounds[len(recording.Rounds)-1]
			return strings.Join(diagnose.Stacks(ranks(corpus.World), last.Workers), "\n")
		}
		var text strings.Builder
		var kind snapshot.Kind
		for _, f := range replay(recording) {
			if f.Kind != kind {
				kind = f.Kind
				fmt.Fprintf(&text, "%s: %s\n", kind, strings.Join(slices.Concat(f.Summary, f.Evidence), "\n  "))
				for _, c := range f.Culprits {
					fmt.Fprintf(&text, "  row %d: %s\n", c.ID, c.State)
				}
			}
		}
		return text.String()
	})
}
