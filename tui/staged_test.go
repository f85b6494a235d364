package tui

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/control"
	"ranktop/supervisor/journal"
	"ranktop/supervisor/logs"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
)

// staged is a run whose supervisor is the test, for scenes that no one machine can
// play: many hosts, GPUs, 100,000 ranks. Its socket, journal and logs are the real ones.
type staged struct {
	t       testing.TB
	h       *harness.Harness
	store   logs.Store
	writer  *logs.Writer
	journal *journal.Writer
	feed    control.Feed
	release func()

	mu       sync.Mutex
	run      *snapshot.Run
	requests []control.Request
}

const ranksPerHost = 4

func stage(t testing.TB, ranks int) *staged { return stageIn(t, harness.New(t), "resnet", ranks) }

func stageIn(t testing.TB, h *harness.Harness, name string, ranks int) *staged {
	folder := runs.Folder(filepath.Join(h.Home, "runs", name))
	require.NoError(t, os.MkdirAll(string(folder), 0o700))
	run := trainingRun(name, ranks)
	s := &staged{t: t, h: h, run: run, store: logs.Store{Folder: folder, Roles: run.Roles}}
	s.writer = logs.NewWriter(s.store)
	lock, err := folder.Lock()
	require.NoError(t, err)
	s.journal, err = journal.Append(folder.Path(runs.JournalFile), nil, time.Now())
	require.NoError(t, err)
	server, err := control.Serve(folder, &s.feed, s.handle)
	require.NoError(t, err)
	require.NoError(t, s.journal.Record(time.Now(), run)) // a client reads it when the socket is slow
	s.feed.Publish(run)
	s.release = sync.OnceFunc(func() {
		s.writer.Close()
		require.NoError(t, s.journal.Close())
		server.Close()
		lock.Close()
	})
	t.Cleanup(func() {
		s.feed.Publish(&snapshot.Run{Header: snapshot.Header{State: snapshot.RunStopped}})
		s.release()
	})
	return s
}

func trainingRun(name string, ranks int) *snapshot.Run {
	started := time.Now().Add(-47 * time.Minute)
	run := &snapshot.Run{Header: snapshot.Header{
		Name: name, State: snapshot.RunRunning, Attempt: 1, Started: started, Workdir: "/home/me/vision",
		Roles:   snapshot.Roles{{Name: snapshot.WorkerRole, Count: ranks, Command: []string{"python", "train.py", "--epochs", "90"}}},
		Tracker: &snapshot.Tracker{Address: "10.0.0.1:40001", Protocol: "torch", Joined: ranks, Size: ranks},
	}}
	for id := range ranks {
		if id%ranksPerHost == 0 {
			run.Hosts = append(run.Hosts, snapshot.Host{Name: fmt.Sprint("lab", id/ranksPerHost+1), State: snapshot.HostUp, Remote: id > 0,
				AgentPID: 4700, Slots: ranksPerHost, Address: "10.0.0.1", AddressReason: "the route to rank 0's host", RoundTripSeconds: 0.0012,
				Cores: 32, Load: float64(9 + id%23), MemoryUsed: 70 << 30, MemoryTotal: 256 << 30})
		}
		run.Workers = append(run.Workers, snapshot.Worker{
			ID: id, Rank: id, LocalRank: id % ranksPerHost, Role: snapshot.WorkerRole, Host: run.Hosts[len(run.Hosts)-1].Name, PID: 4711 + id,
			Attempt: 1, State: snapshot.Running, Joined: true, Port: 40100 + id%1000, Started: started, CPU: float64(99 - id%7), Memory: 3<<30 + int64(id%9)<<27,
			Progress: snapshot.Progress{Step: new(int64(620)), Total: new(int64(1000)), Rate: 2.4, SecondsLeft: 158,
				Metrics: map[string]float64{"loss": 0.31 + float64(id%5)/100}, LastLine: "step 620/1000 loss=0.31"},
		})
	}
	return run
}

func (s *staged) handle(r control.Request) control.Reply {
	switch r.Op {
	case control.Stacks:
		return control.Reply{Stacks: []string{
			"rank 2", "  main  train.py:112", "  train_one_epoch  train.py:84", "  load_batch  data.py:41", "      time.sleep(retry_after)",
			"ranks 0-1,3-7", "  main  train.py:112", "  train_one_epoch  train.py:88", "      dist.all_reduce(loss)", "  … 2 frames of torch"}}
	case control.Describe:
		return control.Reply{Details: &control.Details{
			Command: []string{"python", "train.py", "--note", "two words"}, Workdir: "/home/me/vision", Links: []string{"joined the store as rank " + number(r.Worker)},
			Environment: []string{"WORLD_SIZE=8", "RANK=" + number(r.Worker), "MASTER_ADDR=10.0.0.1"},
			Processes:   []control.Process{{PID: 4711, Command: "python train.py"}, {PID: 4790, Depth: 1, Command: "pt_data_worker"}},
			Deadlines:   []snapshot.Deadline{{Name: "hang", At: time.Now().Add(59 * time.Minute)}}}}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	return control.Reply{}
}

// received waits until as many requests have come, and requires them to be these.
func (s *staged) received(want ...control.Request) {
	s.t.Helper()
	var got []control.Request
	eventually(s.t, "the requests arrive", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		got = slices.Clone(s.requests)
		return len(got) >= len(want)
	})
	require.Equal(s.t, want, got)
}

func (s *staged) change(edit func(*snapshot.Run)) {
	s.run = s.run.With(snapshot.Update{Hosts: slices.Clone(s.run.Hosts)})
	edit(s.run)
	s.feed.Publish(s.run)
}

func (s *staged) end(state snapshot.RunState) {
	s.change(func(run *snapshot.Run) { run.State, run.Ended = state, time.Now() })
	require.NoError(s.t, s.journal.Record(time.Now(), s.run))
	s.release()
}

func (s *staged) print(worker int, format string, args ...any) {
	source := logs.Source{Worker: worker, Attempt: s.run.Attempt}
	require.NoError(s.t, s.writer.Write(source, time.Now(), fmt.Appendf(nil, format, args...)))
}

func (s *staged) attach(width, height int, env ...string) *user {
	s.t.Helper()
	u := sitDown(s.t, s.h, width, height, env...)
	u.enter("ranktop attach " + s.run.Name)
	u.sees("RANK", `^ resnet +\w+ .*attempt`)
	return u
}

func hung(id int) func(*snapshot.Run) {
	return func(run *snapshot.Run) {
		w := run.Worker(id)
		w.CPU = 0
		run.Verdict = &snapshot.Verdict{Kind: snapshot.Hang, At: time.Now(),
			Summary:  fmt.Sprintf("rank %d (%s) has been in load_batch, data.py:41, for 5s, asleep. The others wait for it in all_reduce, train.py:88", id, w.Host),
			Culprits: []snapshot.Culprit{{ID: id, Rank: id, Host: w.Host, File: "data.py", Line: 41}},
			Evidence: []string{"No rank has taken a step, read a byte or printed a line for 5s."}}
	}
}

func crashed(id int) func(*snapshot.Run) {
	return func(run *snapshot.Run) {
		w := run.Worker(id)
		w.State, w.ExitCode = snapshot.Failed, new(1)
		run.Verdict = &snapshot.Verdict{Kind: snapshot.Crash, At: time.Now(), Summary: fmt.Sprintf("rank %d on %s exited with code 1", id, w.Host),
			Culprits: []snapshot.Culprit{{ID: id, Rank: id, Host: w.Host}}, LastLines: []string{"ValueError: bad batch"}}
	}
}

// withHistory gives the run GPUs, a restart, events, output and metrics.
func (s *staged) withHistory() *staged {
	random, started := rand.New(rand.NewPCG(1, 2)), s.run.Started
	var points []logs.Point
	for attempt, steps := range [][2]int64{{1, 340}, {300, 620}} {
		s.change(func(run *snapshot.Run) { run.Attempt = attempt + 1 })
		for id := range s.run.Workers {
			s.print(id, "\x1b[33mUserWarning\x1b[0m: TF32 is off\nloaded shard %d: 160,146 images\n", id)
		}
		for step := steps[0]; step <= steps[1]; step++ {
			for id := range s.run.Workers {
				loss := (0.28 + 2.1*math.Exp(-float64(step)/130)) * (0.9 + 0.2*random.Float64())
				at := started.Add(time.Duration(step)*420*time.Millisecond + time.Duration(random.IntN(40))*time.Millisecond)
				points = append(points, logs.Point{Worker: id, Attempt: attempt + 1, Step: step, At: at,
					Metrics: map[string]float64{"loss": loss, "accuracy": 1 - loss/2.8}})
				if step%100 == 0 {
					s.print(id, "step %d/1000 loss=%.2f\n", step, loss)
				}
			}
		}
	}
	require.NoError(s.t, s.store.AppendPoints(points))
	s.change(func(run *snapshot.Run) {
		run.Restarts, run.MaxRestarts = 1, 3
		for i := range run.Workers {
			w, h := &run.Workers[i], &run.Hosts[i/ranksPerHost]
			gpu := snapshot.GPU{Index: w.LocalRank, Name: "NVIDIA H100", Utilization: 97 - i%5, MemoryUsed: 61 << 30, MemoryTotal: 80 << 30}
			w.Attempt, w.GPUs, h.GPUs = 2, []snapshot.GPU{gpu}, append(h.GPUs, gpu)
			w.Earlier = []snapshot.Attempt{{Number: 1, Host: w.Host, Started: started, Ended: started.Add(143 * time.Second), State: snapshot.Killed, Reason: "rank 5 failed"}}
		}
		for i, e := range []snapshot.Event{{Level: snapshot.Detail, Text: "lab2 is up"}, {Level: snapshot.Info, Text: "all ranks have joined"},
			{Level: snapshot.Error, Text: "rank 5 on lab2 was killed by SIGKILL: out of memory"}, {Level: snapshot.Warning, Text: "restarting, 1 of 3"}} {
			e.Seq, e.Attempt, e.At = i+1, 1+i/3, started.Add(time.Duration(i*i*16)*time.Second)
			run.Events = append(run.Events, e)
		}
	})
	return s
}
