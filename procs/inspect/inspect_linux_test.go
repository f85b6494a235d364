package inspect

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/netip"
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

// subject is a real process that a test looks at.
type subject struct {
	pid    int
	stdin  io.WriteCloser
	stdout *bufio.Reader
}

func start(t testing.TB, program string, args ...string) subject {
	t.Helper()
	cmd := exec.Command(program, args...)
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		for _, p := range Tree(cmd.Process.Pid) {
			_ = p.Signal(syscall.SIGKILL)
		}
		_ = cmd.Wait()
	})
	return subject{cmd.Process.Pid, stdin, bufio.NewReader(stdout)}
}

func startPython(t testing.TB, source string, args ...string) subject {
	t.Helper()
	script := filepath.Join(t.TempDir(), "job.py")
	require.NoError(t, os.WriteFile(script, []byte(source), 0o600))
	return start(t, need.Python(t, "ml"), append([]string{"-u", script}, args...)...)
}

func (s subject) line(t testing.TB) string {
	t.Helper()
	line, err := s.stdout.ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(line)
}

func (s subject) number(t testing.TB) int {
	t.Helper()
	n, err := strconv.Atoi(s.line(t))
	require.NoError(t, err)
	return n
}

func (s subject) tree() map[int][]int { return map[int][]int{0: {s.pid}} }

func eventually(t testing.TB, condition func() bool, what string) {
	t.Helper()
	require.Eventually(t, condition, need.Patience, 5*time.Millisecond, what)
}

func TestSignalNeverHitsAnotherProcess(t *testing.T) {
	s := start(t, "sleep", "600")
	p, ok := Find(s.pid)
	require.True(t, ok)
	require.Contains(t, All(), p)

	earlier := Process{PID: p.PID, Start: p.Start - 1}
	require.ErrorIs(t, earlier.Signal(syscall.SIGKILL), os.ErrProcessDone)
	require.True(t, p.Alive())

	require.NoError(t, p.Signal(syscall.SIGKILL))
	eventually(t, func() bool { return !p.Alive() }, "a zombie is not alive")
	require.Contains(t, Children(os.Getpid()), s.pid, "a zombie is still a child")
	require.ErrorIs(t, p.Signal(syscall.SIGKILL), os.ErrProcessDone)
}

func TestTreeHasTheChildrenOfEveryThread(t *testing.T) {
	s := startPython(t, `
import subprocess, threading
def run():
    subprocess.run(["sh", "-c", "sleep 600 & echo $!; wait"], env={"MARK": "a=b", "PATH": "/usr/bin:/bin"})
threading.Thread(target=run).start()
`)
	grandchild := s.number(t)
	tree := Tree(s.pid, s.pid)
	require.Len(t, tree, 3)
	require.Equal(t, grandchild, tree[2].PID)
	require.Equal(t, Children(s.pid), childrenByScan(s.pid))
	require.Equal(t, "sh", Command(tree[1].PID))
	require.Equal(t, "a=b", Getenv(tree[1].PID, "MARK"))
	require.Empty(t, Getenv(tree[1].PID, "MAR"))
}

func TestProcessLivesWhileAnyThreadDoes(t *testing.T) {
	s := startPython(t, `
import ctypes, threading, time
threading.Thread(target=time.sleep, args=(600,)).start()
ctypes.CDLL(None).pthread_exit(0)
`)
	eventually(t, func() bool {
		stat, _ := readStat(procPath(s.pid, "stat"))
		return stat.state == 'Z'
	}, "the first thread ends")
	_, ok := Find(s.pid)
	require.True(t, ok)
}

func FuzzParseStat(f *testing.F) {
	f.Add("a) R (b")
	f.Fuzz(func(t *testing.T, name string) {
		parseStat([]byte(name))
		s, ok := parseStat([]byte("7 (" + name + ") S 3 0 0 0 0 64 0 0 0 0 0 0 100 50 0 0 2 0 99 0"))
		require.True(t, ok)
		require.Equal(t, stat{name, 'S', 3, true, 1500 * time.Millisecond, 2, 99}, s)
	})
}

func TestUsageCountsEachChildsCPUOnce(t *testing.T) {
	s := startPython(t, `
import os, sys, time
def child(then):
    if os.fork() == 0:
        while time.process_time() < 0.3: pass
        then()
        os._exit(0)
    os.wait()
child(lambda: (print("seen"), input()))
child(lambda: None)
print(int(1000 * sum(os.times()[:4])))
input()
`)
	sampler := NewSampler()
	s.line(t)
	first := sampler.Usage(s.tree())[0]
	require.Len(t, first.Processes, 2)
	require.GreaterOrEqual(t, first.CPU, 300*time.Millisecond)
	fmt.Fprintln(s.stdin)
	want := s.number(t)
	second := sampler.Usage(s.tree())[0]
	require.Len(t, second.Processes, 1)
	require.InDelta(t, want, second.CPU.Milliseconds(), 100)

	require.Empty(t, sampler.Usage(nil))
	require.Empty(t, sampler.trees)
}

func TestUsageCountsSharedPagesOnce(t *testing.T) {
	s := startPython(t, `
import os, time
shared = b"x" * (64 << 20)
for _ in range(3):
    if os.fork() == 0:
        own = b"y" * (16 << 20)
        os.write(1, b"ready\n")
        break
time.sleep(600)
`)
	for range 3 {
		s.line(t)
	}
	sampler := NewSampler()
	var memory int64
	eventually(t, func() bool {
		memory = sampler.Usage(s.tree())[0].Memory
		return memory >= (64+3*16)<<20
	}, "the forks' own pages count")
	require.Less(t, memory, int64(150<<20))
}

func TestUsageSeesPortsAndWrites(t *testing.T) {
	for _, folder := range []string{os.TempDir(), "/dev/shm"} {
		s := startPython(t, `
import socket, sys, tempfile
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1])
input()
file = tempfile.TemporaryFile(dir=sys.argv[1], buffering=0)
file.write(b"x" * 100000)
listener.close()
print("written")
input()
`, folder)
		port, sampler := s.number(t), NewSampler()
		require.Equal(t, []int{port}, sampler.Usage(s.tree())[0].Ports)
		owner, _ := PortOwner(port)
		require.Equal(t, s.pid, owner)

		sampler.trees[0].wrote = time.Time{} // Python may have cached bytecode
		require.False(t, sampler.Usage(s.tree())[0].Writing)
		fmt.Fprintln(s.stdin)
		s.line(t)
		usage := sampler.Usage(s.tree())[0]
		require.True(t, usage.Writing, folder)
		require.Empty(t, usage.Ports)
	}
}

func TestFindSocketNamesTheClient(t *testing.T) {
	for _, c := range []struct{ listen, family, dial string }{
		{"127.0.0.1", "AF_INET", "127.0.0.1"},
		{"127.0.0.1", "AF_INET6", "::ffff:127.0.0.1"},
		{"::1", "AF_INET6", "::1"},
	} {
		t.Run(c.dial, func(t *testing.T) {
			listener, err := net.Listen("tcp", net.JoinHostPort(c.listen, "0"))
			if err != nil {
				need.Missing(t, "no loopback address: %v", err)
			}
			defer listener.Close()
			server := netip.MustParseAddrPort(listener.Addr().String())
			s := startPython(t, `
import socket, sys
s = socket.socket(getattr(socket, sys.argv[1]))
s.connect((sys.argv[2], int(sys.argv[3])))
input()
s.close()
print("closed")
`, c.family, c.dial, fmt.Sprint(server.Port()))
			conn, err := listener.Accept()
			require.NoError(t, err)
			defer conn.Close()
			client := netip.MustParseAddrPort(conn.RemoteAddr().String())

			socket, err := FindSocket(client, server)
			require.NoError(t, err)
			require.Equal(t, os.Geteuid(), socket.UID)
			require.True(t, Holds(s.pid, socket))
			require.False(t, Holds(os.Getpid(), socket))

			_, err = FindSocket(server, netip.AddrPortFrom(client.Addr(), 1))
			require.ErrorIs(t, err, os.ErrNotExist, "the listener is no match")
			fmt.Fprintln(s.stdin)
			s.line(t)
			_, err = FindSocket(client, server)
			require.ErrorIs(t, err, os.ErrNotExist)
		})
	}
}

func TestLibraryWatchSeesWhatAChildLoadsLater(t *testing.T) {
	library := filepath.Join(need.Peers(), "ml", "lib", "libxgboost.so")
	s := start(t, "sh", "-c", `"$0" -uc 'import ctypes, sys; print(); input(); ctypes.CDLL(sys.argv[1]); print(); input()' "$1"; true`,
		need.Python(t, "ml"), library)
	var watch LibraryWatch
	s.line(t)
	require.Zero(t, watch.Look(s.pid))
	fmt.Fprintln(s.stdin)
	s.line(t)
	require.Equal(t, Libraries{XGBoost: true}, watch.Look(s.pid))
	require.Equal(t, Libraries{XGBoost: true}, watch.Look(0), "it remembers")
}

func TestLinkedSeesMPI(t *testing.T) {
	program := filepath.Join(t.TempDir(), "program")
	source := need.Testdata("jobs", "real", "mpi_allreduce.c")
	out, err := exec.Command(need.Program(t, "mpicc.mpich"), "-o", program, source, "-lm").CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Equal(t, Libraries{MPI: true}, Linked(program))
	require.Zero(t, Linked(source))
}

func TestLibrariesAreKnownByName(t *testing.T) {
	for name, want := range map[string]Libraries{
		"/usr/lib/x86_64-linux-gnu/libmpi.so.40.30.4": {MPI: true, OpenMPI: true},
		"libmpi.so.12":                  {MPI: true},
		"torch/lib/libtorch_cpu.so":     {Torch: true},
		"/lib/libxgboost.so (deleted)":  {XGBoost: true},
		"/opt/libxgboost/libmpifoo.so1": {},
	} {
		var found Libraries
		found.note(name)
		require.Equal(t, want, found, name)
	}
}

func TestOOMCountersStartAtTheOwnCgroup(t *testing.T) {
	require.Equal(t, []string{
		"/sys/fs/cgroup/job/step/memory.events", "/sys/fs/cgroup/job/memory.events", "/sys/fs/cgroup/memory.events", "/proc/vmstat",
	}, oomCounters("0::/job/step\n"))
	require.Equal(t, 0, slices.Index(oomCounters("5:cpu:/a\n4:memory:/b\n0::/\n"), "/sys/fs/cgroup/memory/b/memory.oom_control"))
}
