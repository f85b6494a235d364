package preload

import (
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"ranktop/procs/inspect"
	"ranktop/procs/machine"
)

//go:embed sitecustomize.py
var hook []byte

// Install writes the server's code into a private folder, for Start.
func Install(folder string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, "sitecustomize.py"), hook, 0o600)
}

// Refusal says why a job cannot be preloaded, and what to do instead.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Server is one interpreter. It stays in its starter's process group, and dies with it.
type Server struct {
	recipe Recipe
	loaded chan struct{}
	// These are set once it has loaded.
	err     error
	watched map[string]os.FileInfo

	mu      sync.Mutex
	closed  bool
	process *os.Process
	exited  chan struct{}
	state   *os.ProcessState // once it has exited
	control *net.UnixConn
}

// Start returns at once. The server takes over streams, which must be of the
// kind that its workers get, since Python chooses its buffering only once.
func Start(folder string, recipe Recipe, streams [3]*os.File) *Server {
	s := &Server{recipe: recipe, loaded: make(chan struct{})}
	go func() {
		defer close(s.loaded)
		s.err = s.load(folder, streams)
		for _, stream := range streams {
			stream.Close()
		}
	}()
	return s
}

// Wait waits until the modules are imported. Other methods but Close and Stale come after it.
func (s *Server) Wait() error {
	<-s.loaded
	return s.err
}

func (s *Server) load(folder string, streams [3]*os.File) error {
	if err := s.probe(folder); err != nil {
		return err
	}
	for extras := s.recipe.extras(); ; extras = nil {
		if err := s.spawn(folder, streams); err != nil {
			return err
		}
		kind, fields, err := s.ask(encode(s.recipe.Modules, extras, s.recipe.Own))
		if err != nil {
			return err
		}
		if kind == ready {
			s.watch(append(slices.DeleteFunc(fields, func(file string) bool { return !inspect.UserCode(file) }), s.recipe.Workdir))
			return nil
		}
	}
}

// probeAnswer is the exit code with which sitecustomize.py answers a probe.
const probeAnswer = 73

// probe makes sure that the interpreter will run the server, and not go straight on to the user's program.
func (s *Server) probe(folder string) error {
	cmd := s.command(folder, slices.Concat(s.recipe.Interpreter, []string{"-c", ""}))
	cmd.Env = append(cmd.Env, "RANKTOP_PRELOAD=probe")
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	if cmd.ProcessState.ExitCode() != probeAnswer {
		return Refusal(fmt.Sprintf("--preload needs a Python from 3.8 on that reads PYTHONPATH, and `%s` is none; drop -E, -I and -S, or --preload",
			strings.Join(s.recipe.Interpreter, " ")))
	}
	return nil
}

func (s *Server) command(folder string, words []string) *exec.Cmd {
	return &exec.Cmd{Path: s.recipe.Path, Args: words, Env: s.recipe.environment(folder), Dir: s.recipe.Workdir, SysProcAttr: diesWithParent()}
}

func (s *Server) spawn(folder string, streams [3]*os.File) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return os.ErrClosed
	}
	s.end() // the one that could not import the extras
	ours, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer ours.Close()
	defer theirs.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return err
	}
	s.control = conn.(*net.UnixConn)
	cmd := s.command(folder, slices.Concat(s.recipe.Head, s.recipe.Arguments))
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = streams[0], streams[1], streams[2], []*os.File{theirs}
	if err := machine.Pinned(s.recipe.Cores, cmd.Start); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // the state tells
		s.state = cmd.ProcessState
	}()
	return nil
}

// ErrExited is in the error of a server that has exited unasked. What it has printed may say why.
var ErrExited = errors.New("has exited")

// ended is the error of a server that has hung up, perhaps while it imported a module.
func (s *Server) ended(module string) error {
	s.Close()
	during := "; try without --preload"
	if module != "" {
		during = " while it imported " + module + "; leave that out of --preload"
	}
	if isClosed(s.exited) && s.state != nil && !s.state.Exited() {
		return Refusal(fmt.Sprintf("the preloading interpreter has died (%s)%s", s.state, during))
	}
	return fmt.Errorf("the preloading interpreter %w%s", ErrExited, during)
}

func (s *Server) ask(request []byte) (kind string, fields []string, err error) {
	var module string
	_, err = s.control.Write(request)
	for kind = importing; err == nil && kind == importing; {
		module = strings.Join(fields, "")
		kind, fields, err = readReply(s.control)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		s.Close()
		return "", nil, Refusal(fmt.Sprintf("the preloading interpreter has not forked within %s; run without --preload", forkPatience))
	case err != nil:
		return "", nil, s.ended(module)
	case kind == refused:
		return "", nil, Refusal(strings.Join(fields, " ") + "; leave it out of --preload")
	case kind != ready && kind != withoutExtras && kind != forked:
		return "", nil, Refusal("the preloading interpreter " + strings.Join(fields, " "))
	}
	return kind, fields, nil
}

func (s *Server) watch(paths []string) {
	s.watched = map[string]os.FileInfo{}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			s.watched[path] = info
		}
	}
}

// Stale reports whether the server has ended, or holds code of the user's that has changed since.
func (s *Server) Stale() bool {
	if !isClosed(s.loaded) {
		return false
	}
	if s.err != nil || isClosed(s.exited) {
		return true
	}
	for path, then := range s.watched {
		now, err := os.Stat(path)
		if err != nil || !os.SameFile(now, then) || !now.IsDir() && (!now.ModTime().Equal(then.ModTime()) || now.Size() != then.Size()) {
			return true
		}
	}
	return false
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Worker is what sets one worker apart from its server.
type Worker struct {
	Arguments []string
	// Env is its whole environment, and Own what the server's lacks of it.
	Env, Own []string
	Streams  []uintptr
	Cores    []int
}

// forkPatience bounds a fork, during which the caller can do little else.
const forkPatience = 30 * time.Second

// Fork returns the pid of a worker, which by then leads a process group and is a
// child of the nearest subreaper. Calls must not overlap.
func (s *Server) Fork(w Worker) (int, error) {
	var fds []int
	for _, fd := range w.Streams {
		fds = append(fds, int(fd))
	}
	var cores []string
	for _, core := range w.Cores {
		cores = append(cores, strconv.Itoa(core))
	}
	_ = s.control.SetDeadline(time.Now().Add(forkPatience)) // the write says if it is closed
	if _, _, err := s.control.WriteMsgUnix([]byte{0}, syscall.UnixRights(fds...), nil); err != nil {
		return 0, s.ended("")
	}
	_, fields, err := s.ask(encode(w.Arguments, w.Own, w.Env, cores))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.Join(fields, ""))
}

// closePatience keeps a server that is stuck in the kernel from holding up its closer.
const closePatience = time.Second

// Close kills the server, whose workers live on.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.end()
}

func (s *Server) end() {
	if s.control != nil {
		s.control.Close()
	}
	if s.process != nil {
		_ = s.process.Kill() // it may have ended
		select {
		case <-s.exited:
		case <-time.After(closePatience):
		}
	}
}
