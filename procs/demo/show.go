package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"ranktop/procs/iterate"
)

const (
	hangingRank     = 2
	stepsBeforeHang = 30
)

// pacer slows training down until a person can watch it. The time is counted
// from the last completed iteration, so one that is repeated does not wait twice.
func (o Options) pacer() iterate.Interceptor[*iterate.Iteration] {
	due := time.Now().Add(o.Pace)
	return iterate.Interceptor[*iterate.Iteration]{
		After: func(_ context.Context, it *iterate.Iteration, err error) error {
			if err == nil && it.Leads() {
				time.Sleep(time.Until(due))
				due = time.Now().Add(o.Pace)
			}
			return nil
		},
	}
}

func (o Options) hangIfAsked(_ context.Context, it *iterate.Iteration) error {
	chosen := it.Group.Rank() == min(hangingRank, it.Group.Workers()-1)
	if o.Hang && chosen && it.Number >= min(stepsBeforeHang+1, o.Iterations) {
		return loadNextBatch()
	}
	return nil
}

// loadNextBatch blocks as a worker does whose data loader has gone quiet: in a
// read of a FIFO that is open for writing, but never written to.
func loadNextBatch() error {
	folder, err := os.MkdirTemp("", "ranktop-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	removeWhenStopped(folder)
	path := filepath.Join(folder, "next-batch.fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return fmt.Errorf("making %s: %w", path, err)
	}
	// An os.File would wait in Go's poller, where nobody outside can see what for.
	fifo, err := syscall.Open(path, syscall.O_RDWR, 0)
	if err != nil {
		return fmt.Errorf("opening %s: %w", path, err)
	}
	defer syscall.Close(fifo)
	for {
		if _, err := syscall.Read(fifo, make([]byte, 4096)); err != nil && !errors.Is(err, syscall.EINTR) {
			return fmt.Errorf("reading %s: %w", path, err)
		}
	}
}

// removeWhenStopped removes a folder on SIGTERM, and then lets the signal take its course.
func removeWhenStopped(folder string) {
	stopped := make(chan os.Signal, 1)
	signal.Notify(stopped, syscall.SIGTERM)
	go func() {
		<-stopped
		_ = os.RemoveAll(folder)
		signal.Stop(stopped)
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
	}()
}
