package inspect

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

// await observes the subject until it is at rest with its main thread as wanted.
func (s subject) await(t *testing.T, sampler *Sampler, condition func(Thread) bool) Observation {
	t.Helper()
	var o Observation
	eventually(t, func() bool {
		o = sampler.Observe(s.tree())[0]
		return o.Unchanged && len(o.Processes) > 0 && condition(o.Processes[0].Threads[0])
	}, "the subject gets there")
	return o
}

func waitsOn(object Object) func(Thread) bool {
	return func(t Thread) bool { return t.Wait.On == object }
}

func TestObserveNamesTheWait(t *testing.T) {
	const prelude = `import fcntl, os, select, socket, subprocess, sys, threading, time
os.chdir(os.path.dirname(__file__))
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
accepted = server.accept()
busy = socket.create_server(("127.0.0.1", 0))
never_accepted = socket.create_connection(busy.getsockname())
os.mkfifo("fifo")
def epoll(s): e = select.epoll(); e.register(s, select.EPOLLIN); return e
def poll(s): p = select.poll(); p.register(s, select.POLLIN); return p
print(server.getsockname()[1])
`
	for code, want := range map[string]Wait{
		`time.sleep(600)`:                        {On: Sleep, Timed: true},
		`threading.Event().wait()`:               {On: Lock},
		`threading.Event().wait(600)`:            {On: Lock, Timed: true},
		`subprocess.run(["sleep", "600"])`:       {On: Child},
		`sys.stdin.readline()`:                   {On: Input, Target: "pipe:"},
		`os.read(os.pipe()[0], 1)`:               {On: Pipe, Target: "pipe:"},
		`open("fifo")`:                           {On: Pipe, Target: "fifo"},
		`os.read(os.open("fifo", os.O_RDWR), 1)`: {On: Pipe, Target: "/fifo"},
		`server.accept()`:                        {On: Clients, Target: ":PORT"},
		`client.recv(1)`:                         {On: Network, Target: ":PORT"},
		`select.select([client], [], [], 600)`:   {On: Network, Target: ":PORT", Timed: true},
		`poll(client).poll()`:                    {On: Network, Target: ":PORT"},
		`epoll(client).poll()`:                   {On: Network, Target: ":PORT"},
		`[fcntl.flock(os.open(__file__, 0), fcntl.LOCK_EX) for _ in "ab"]`: {On: FileLock, Target: "job.py"},
	} {
		t.Run(code, func(t *testing.T) {
			began := time.Now()
			s := startPython(t, prelude+code)
			port := s.line(t)
			o := s.await(t, NewSampler(), waitsOn(want.On))
			main := o.Processes[0].Threads[0]
			require.Equal(t, Blocked, main.State)
			require.Equal(t, want.Timed, main.Wait.Timed)
			require.Contains(t, main.Wait.Target, strings.Replace(want.Target, "PORT", port, 1))
			require.Equal(t, code, main.Frames[slices.IndexFunc(main.Frames, func(f Frame) bool { return f.User })].Source)
			if want.On == Network {
				require.Subset(t, o.Ends, main.Wait.Peers)
			}
			if want.On == Sleep || want.On == Lock && want.Timed {
				require.LessOrEqual(t, main.Wait.Left, 600*time.Second)
				require.GreaterOrEqual(t, main.Wait.Left, 600*time.Second-time.Since(began))
			}
		})
	}
}

func TestObserveCountsBytes(t *testing.T) {
	s := startPython(t, `import queue, socket, threading, time
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
accepted, _ = server.accept()
threading.Thread(target=lambda: queue.Queue().get()).start()
file = open(__file__, "rb", buffering=0)
input()
client.sendall(bytes(5000)); accepted.recv(5000, socket.MSG_WAITALL); file.read(100)
while True:
    if file:
        time.sleep(600)
`)
	sampler := NewSampler()
	before := s.await(t, sampler, waitsOn(Input))
	fmt.Fprintln(s.stdin)
	after := s.await(t, sampler, waitsOn(Sleep))
	require.EqualValues(t, 5000, after.Received-before.Received)
	require.GreaterOrEqual(t, after.FileRead-before.FileRead, int64(100))

	main, helper := after.Processes[0].Threads[0], after.Processes[0].Threads[1]
	require.Equal(t, "while True:", main.Frames[0].Loop)
	require.Greater(t, main.Wakes, before.Processes[0].Threads[0].Wakes)
	require.Equal(t, "wait", helper.Frames[0].Function)
	require.False(t, helper.Frames[0].User)

	text, err := json.Marshal(after)
	require.NoError(t, err)
	var decoded Observation
	require.NoError(t, json.Unmarshal(text, &decoded))
	require.Equal(t, after, decoded)

	require.NoError(t, syscall.Kill(s.pid, syscall.SIGSTOP))
	s.await(t, sampler, func(t Thread) bool { return t.State == Stopped })
}

func TestObserveFollowsExec(t *testing.T) {
	s := start(t, "sh", "-c", `read x; exec "$0" -c 'import os, sys; os.read(0, 1); os.execvp("sleep", ["sleep", "600"])'`, need.Python(t, "ml"))
	sampler := NewSampler()
	require.False(t, s.await(t, sampler, waitsOn(Input)).Processes[0].Python)
	fmt.Fprintln(s.stdin)
	s.await(t, sampler, func(t Thread) bool { return t.Wait.On == Input && len(t.Frames) == 1 })
	fmt.Fprintln(s.stdin)
	require.False(t, s.await(t, sampler, waitsOn(Sleep)).Processes[0].Python)
}

func TestQuoteFindsTheLoop(t *testing.T) {
	for source, want := range map[string]Frame{
		"for a in b:\n  while c:\n    pass\n\n  # while d:\n  x()\nreturn":          {Loop: "for a in b:"},
		"\ufefffor a in b:\r\n\ttry:\r\n\t\treturn y\r\n\r\n\texcept E:\r\n\t\tx()": {Loop: "for a in b:", LoopBreaks: true},
		"while (\n  a\n):\n  x()\n  if a:\n    break":                               {Loop: "while (", LoopBreaks: true},
		"while a:\n  def f():\n    x()":                                             {},
		"for a in b: pass\nx()":                                                     {},
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "a.py"), []byte(source), 0o600))
		before, _, _ := strings.Cut(source, "x()")
		want.File, want.Line, want.Source = "a.py", 1+strings.Count(before, "\n"), "x()"
		got := Frame{File: want.File, Line: want.Line}
		sources{}.quote(&got, dir)
		got.LoopBody = ""
		require.Equal(t, want, got, source)
	}
}

func TestNativeFramesFromEachTool(t *testing.T) {
	source := filepath.Join(t.TempDir(), "my job.c")
	require.NoError(t, os.WriteFile(source, []byte("#include <unistd.h>\nvoid rest(void) {\n  sleep(600);\n}\nint main(void) { rest(); }\n"), 0o600))
	out, err := exec.Command(need.Program(t, "cc"), "-g", "-o", source+".out", source).CombinedOutput()
	require.NoError(t, err, "%s", out)
	s := start(t, source+".out")
	o := s.await(t, NewSampler(), waitsOn(Sleep))

	for _, tool := range []string{"eu-stack", "gdb"} {
		t.Run(tool, func(t *testing.T) {
			folder := t.TempDir()
			require.NoError(t, os.Symlink(need.Program(t, tool), filepath.Join(folder, tool)))
			t.Setenv("PATH", folder)
			with, err := WithNativeFrames(t.Context(), o)
			require.NoError(t, err)
			frames := with.Processes[0].Threads[0].Frames
			require.Contains(t, frames, Frame{Function: "rest", File: source, Line: 3, User: true, Source: "sleep(600);"})
			require.False(t, frames[0].User)
			require.Empty(t, o.Processes[0].Threads[0].Frames)
		})
	}
	t.Setenv("PATH", "")
	_, err = WithNativeFrames(t.Context(), o)
	require.ErrorContains(t, err, "elfutils")
}

func TestRanksBelowRealLaunchers(t *testing.T) {
	t.Setenv("RANK", "7") // as a scheduler numbers its nodes
	worker := []string{"sh", "-c", "sleep 600 & cut -d ' ' -f 4 /proc/$!/stat; wait"}
	for name, command := range map[string]func(*testing.T) []string{
		"torchrun": func(t *testing.T) []string {
			return []string{need.InEnvironment(t, "ml", "torchrun"), "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=3", "--no-python"}
		},
		"MPICH": func(t *testing.T) []string { return []string{need.Program(t, "mpiexec.hydra"), "-n", "3"} },
		"Open MPI": func(t *testing.T) []string {
			return []string{need.Program(t, "mpirun.openmpi"), "--allow-run-as-root", "--oversubscribe", "-n", "3"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			args := append(command(t), worker...)
			s := start(t, args[0], args[1:]...)
			want := []int{s.number(t), s.number(t), s.number(t)}
			var pids []int
			for i, rank := range Ranks(s.pid) {
				require.Equal(t, i, rank.Rank)
				pids = append(pids, rank.PID)
			}
			require.ElementsMatch(t, want, pids)
			require.Empty(t, Ranks(Children(want[0])[0]))
		})
	}
}

func FuzzParsers(f *testing.F) {
	f.Add([]byte("TID 1:\n#0  0x1 f\n    a.c:1:2\nThread 1 (process 2):\n#0  f () at a.c:3\n" + strings.Repeat("\x08\x00\x02\x00", 20)))
	f.Add([]byte("while a:\n try:\n  x = f('(')\n  break\n except E:\n  sleep(1)\n  continue"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, ok := parseSocket(data)
		require.Equal(t, len(data) >= 72, ok)
		lines := strings.Split(string(data), "\n")
		if l := loopAround(lines, len(lines)/2); l.breaks {
			require.Regexp(t, "break|return", string(data))
		}
		for _, u := range unwinders() {
			require.NotContains(t, u.parse(string(data)), 0)
		}
	})
}

// BenchmarkRound gives the cost of one second's Usage and Observe.
func BenchmarkRound(b *testing.B) {
	round := func(b *testing.B, trees map[int][]int) {
		sampler := NewSampler()
		sampler.Observe(trees)
		var spent time.Duration
		for b.Loop() {
			time.Sleep(50 * time.Millisecond) // for the workers to run, and the caches to cool
			before, _ := cpuTime(os.Getpid())
			sampler.Usage(trees)
			sampler.Observe(trees)
			after, _ := cpuTime(os.Getpid())
			spent += after - before
		}
		b.ReportMetric(float64(spent.Microseconds())/float64(b.N), "cpu-µs/round")
	}
	b.Run("64 idle", func(b *testing.B) {
		trees := map[int][]int{}
		for id := range 64 {
			trees[id] = []int{start(b, "sleep", "600").pid}
		}
		round(b, trees)
	})
	b.Run("torch with 30 threads", func(b *testing.B) {
		s := startPython(b, `import torch, torch.distributed as dist
torch.set_num_threads(26)
dist.init_process_group("gloo", "tcp://127.0.0.1:0", rank=0, world_size=1)
x = torch.ones(1 << 22) * 2
print()
while True: dist.all_reduce(x[:8])
`)
		s.line(b)
		round(b, s.tree())
	})
}
