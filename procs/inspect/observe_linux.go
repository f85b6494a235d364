package inspect

import (
	"bytes"
	"errors"
	"net/netip"
	"os"
	"slices"
	"time"

	"ranktop/procs/inspect/golang"
	"ranktop/procs/inspect/python"
)

// What an Observation lists at most. Its counters cover everything.
const (
	mostProcesses = 128
	mostThreads   = 64
	mostEnds      = 256
)

// watch is what Observe keeps of one process.
type watch struct {
	activity    Activity
	code        int64 // VmLib when its libraries were last read
	interpreter *python.Interpreter
	program     *golang.Program
	threads     map[int]Thread // without frames
	settled     bool           // it did not run while it was read, so stacks and threads agree
}

// Observe says what each worker is doing. It is meant to be called about once
// a second; right after Usage, it reuses what that has read.
func (s *Sampler) Observe(trees map[int][]int) map[int]Observation {
	const recent = 200 * time.Millisecond
	if now := time.Now(); now.Sub(s.measured) > recent || len(trees) != len(s.trees) {
		s.refresh(now, trees)
	}
	s.measured = time.Time{}

	var connections map[uint32]tcpSocket
	observations := make(map[int]Observation, len(s.trees))
	for id, t := range s.trees {
		t.observation.Unchanged = !t.changed
		if t.changed {
			if connections == nil && slices.ContainsFunc(t.members, func(m *member) bool { return len(m.files.sockets) > 0 }) {
				connections = connectionsByInode()
			}
			s.observe(t, connections)
		}
		observations[id] = t.observation
	}
	return observations
}

func connectionsByInode() map[uint32]tcpSocket {
	sockets, _ := dumpSockets(tcpEstablished, tcpConnecting, tcpListen)
	byInode := make(map[uint32]tcpSocket, len(sockets))
	for _, socket := range sockets {
		byInode[socket.Inode] = socket
	}
	delete(byInode, 0) // not yet accepted, so no process has it
	return byInode
}

func (s *Sampler) observe(t *tree, connections map[uint32]tcpSocket) {
	o := &t.observation
	o.CPU, o.FileRead, o.FileWritten, o.Processes = t.cpu, t.files.read, t.files.written, nil
	t.countTraffic(connections)
	t.changed = false
	for _, m := range t.members[:min(len(t.members), mostProcesses)] {
		if m.watch.activity.PID == 0 || m.watch.activity.CPU != m.cpu {
			s.look(m, waitReader{pid: m.PID, worker: t.members[0].PID, connections: connections})
		}
		o.Processes = append(o.Processes, m.watch.activity)
	}
}

func (t *tree) countTraffic(connections map[uint32]tcpSocket) {
	o := &t.observation
	open := map[uint32]tcpSocket{}
	var ends []netip.AddrPort
	for _, m := range t.members {
		for _, inode := range m.files.sockets {
			socket, ok := connections[inode]
			if _, inherited := open[inode]; !ok || inherited || socket.state != tcpEstablished {
				continue
			}
			open[inode] = socket
			o.Received += max(0, socket.received-t.connections[inode].received)
			o.Sent += max(0, socket.sent-t.connections[inode].sent)
			ends = append(ends, socket.local)
		}
	}
	slices.SortFunc(ends, netip.AddrPort.Compare)
	ends = slices.Compact(ends)
	t.connections, o.Ends = open, ends[:min(len(ends), mostEnds)]
}

// look reads a process that has run.
func (s *Sampler) look(m *member, waits waitReader) {
	w, a := &m.watch, &m.watch.activity
	a.PID, a.Parent, a.Command, a.CPU = m.PID, m.stat.parent, m.stat.name, m.cpu

	// Often only a library's own threads have woken, and the stacks still hold.
	if w.interpreter != nil && w.settled && !slices.ContainsFunc(a.Threads, func(t Thread) bool { return !t.current(m.PID) }) {
		return
	}
	s.identify(m)
	stacks := w.stacks()
	if len(stacks) == 0 {
		stacks = []python.Thread{{ID: m.PID}}
	}
	stacks[0].ID = m.PID
	if !a.Python || a.Denied != "" {
		for _, tid := range numbered(procPath(m.PID, "task")) {
			if tid != m.PID {
				stacks = append(stacks, python.Thread{ID: tid})
			}
		}
	}

	dir, _ := os.Readlink(procPath(m.PID, "cwd"))
	known := make(map[int]Thread, len(stacks))
	a.Threads = nil
	for _, stack := range stacks[:min(len(stacks), mostThreads)] {
		thread := w.threads[stack.ID]
		if stack.ID != 0 && (!w.settled || !thread.current(m.PID)) {
			thread = readThread(stack.ID, waits)
		}
		known[stack.ID] = thread
		thread.Frames = s.sources.frames(stack.Frames, dir)
		a.Threads = append(a.Threads, thread)
	}
	if w.program != nil {
		var trainer golang.Goroutine
		if trainer, a.Go = w.program.Trainer(); a.Go {
			a.Threads = []Thread{asOneThread(a.Threads, trainer)}
			a.Threads[0].Frames = s.sources.goFrames(trainer.Frames, dir)
		}
	}
	cpu, _ := cpuTime(m.PID)
	w.threads, w.settled = known, cpu == m.cpu
}

// identify notes what the process is, whenever it has loaded other code.
func (s *Sampler) identify(m *member) {
	w, a := &m.watch, &m.watch.activity
	code := librarySize(m.PID)
	if code == w.code && w.threads != nil {
		return
	}
	var loaded Libraries
	loaded.readMaps(m.PID)
	w.code, a.MPI, a.CUDA = code, loaded.MPI, loaded.CUDA
	var err error
	w.interpreter, err = python.Open(m.PID)
	a.Python, a.Denied = err == nil, denial(err)
	if w.program, a.Go = nil, false; !a.Python && a.Denied == "" {
		w.program = unlessSlow(func() *golang.Program { return golang.Open(m.PID, addressSpace(m.PID)) })
	}
	if (a.Python || w.program != nil) && !m.stat.forked {
		clear(s.sources) // the user may have edited the code before a restart
	}
}

func denial(err error) string {
	if errors.Is(err, os.ErrPermission) || errors.Is(err, errors.ErrUnsupported) {
		return err.Error()
	}
	return ""
}

func (w *watch) stacks() []python.Thread {
	if w.interpreter == nil {
		return nil
	}
	stacks, err := w.interpreter.Threads()
	w.activity.Denied = denial(err)
	return stacks
}

// current reports whether the thread has been at rest since it was read.
func (t Thread) current(pid int) bool {
	return t.State != Running && t.CPU != 0 && t.CPU == threadCPU(pid, t.ID)
}

func threadCPU(pid, tid int) time.Duration {
	text, _ := readProc(taskPath(pid, tid, "schedstat"))
	nanoseconds, _, _ := bytes.Cut(text, []byte(" "))
	return time.Duration(decimal(nanoseconds))
}

func readThread(tid int, waits waitReader) Thread {
	t := Thread{ID: tid, CPU: threadCPU(waits.pid, tid)}
	status, _ := readProc(taskPath(waits.pid, tid, "status"))
	counters, _ := readProc(taskPath(waits.pid, tid, "io"))
	t.Wakes = number(status, "voluntary_ctxt_switches:")
	t.Read, t.Written = number(counters, "rchar:"), number(counters, "wchar:")
	switch state := value(status, "State:"); state {
	case "R":
		t.State = Running
	case "T", "t":
		t.State = Stopped
	default:
		t.State, t.Wait = Blocked, waits.read(tid)
		if state == "D" {
			t.Wait.On = Storage
		}
	}
	return t
}
