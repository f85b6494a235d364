package control

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"

	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
)

const (
	maxRequestBytes = 1 << 20
	// farewellTimeout is how long a suspended client may delay the supervisor's exit.
	farewellTimeout = 500 * time.Millisecond
)

// Feed hands the newest snapshot to any number of readers, none of which can
// slow the publisher. The zero value is empty and ready.
type Feed struct {
	mu      sync.Mutex
	run     *snapshot.Run
	changed chan struct{}
}

// Publish replaces the snapshot.
func (f *Feed) Publish(run *snapshot.Run) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.changed != nil {
		close(f.changed)
	}
	f.run, f.changed = run, nil
}

// Latest returns the snapshot, nil before the first, and a channel that closes when there is a newer one.
func (f *Feed) Latest() (*snapshot.Run, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return f.run, f.changed
}

// Server serves one run's socket.
type Server struct {
	folder   runs.Folder
	listener *net.UnixListener
	feed     *Feed
	handle   func(Request) Reply
	clients  sync.WaitGroup
}

// Serve listens in the folder, whose lock the caller holds. handle is called concurrently.
func Serve(folder runs.Folder, feed *Feed, handle func(Request) Reply) (*Server, error) {
	s := &Server{folder: folder, feed: feed, handle: handle}
	_ = os.Remove(folder.Path(runs.SocketFile)) // left by a supervisor that was killed
	err := withSocketPath(folder, func(path string) (err error) {
		if s.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path}); err != nil {
			return err
		}
		s.listener.SetUnlinkOnClose(false)
		return os.Chmod(path, 0o600)
	})
	if err != nil {
		return nil, err
	}
	s.clients.Go(s.accept)
	return s, nil
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(retryInterval) // out of descriptors, which may pass
			continue
		}
		s.clients.Go(func() { s.serve(conn) })
	}
}

func (s *Server) serve(conn net.Conn) {
	defer conn.Close()
	var request Request
	if json.NewDecoder(io.LimitReader(conn, maxRequestBytes)).Decode(&request) != nil {
		return
	}
	if request.Op == watch {
		s.stream(conn)
	} else {
		_ = json.NewEncoder(conn).Encode(s.handle(request))
	}
}

// stream sends updates until the run is over or the client has left.
func (s *Server) stream(conn net.Conn) {
	out, left := json.NewEncoder(conn), make(chan struct{})
	go func() {
		defer close(left)
		_, _ = io.Copy(io.Discard, conn)
	}()
	for sent := (&snapshot.Run{}); ; {
		run, changed := s.feed.Latest()
		if run != nil {
			if update := snapshot.Diff(sent, run); !update.Empty() && out.Encode(update) != nil {
				return
			}
			if sent = run; run.State.Over() {
				return
			}
		}
		select {
		case <-changed:
		case <-left: // a run may stand still for hours, and no failed write would tell
			return
		}
	}
}

// Close removes the socket and gives clients a moment to take the last snapshot.
func (s *Server) Close() {
	_ = os.Remove(s.folder.Path(runs.SocketFile))
	s.listener.Close()
	done := make(chan struct{})
	go func() {
		s.clients.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(farewellTimeout):
	}
}

// withSocketPath calls use with a path of the socket that fits in a socket
// address, which holds about 100 bytes, however deep the folder lies.
func withSocketPath(folder runs.Folder, use func(path string) error) error {
	if runtime.GOOS != "linux" {
		return use(folder.Path(runs.SocketFile))
	}
	dir, err := os.Open(string(folder))
	if err != nil {
		return err
	}
	defer dir.Close()
	return use("/proc/self/fd/" + strconv.Itoa(int(dir.Fd())) + "/" + runs.SocketFile)
}
