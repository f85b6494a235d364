package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
)

// ErrEnded answers a request to a run that has no supervisor.
var ErrEnded = errors.New("the run has ended")

const (
	// A supervisor answers a watch in milliseconds unless it is suspended.
	greetingTimeout = 2 * time.Second
	replyTimeout    = time.Minute
	retryInterval   = 20 * time.Millisecond
	// journalPoll is how often a run on another machine with the same home is read again.
	journalPoll = time.Second
)

func send(folder runs.Folder, request Request) (net.Conn, error) {
	var conn net.Conn
	err := withSocketPath(folder, func(path string) (err error) {
		conn, err = net.Dial("unix", path)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := json.NewEncoder(conn).Encode(request); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// Do makes a request of a live run. The run's refusal is returned as an error.
func Do(folder runs.Folder, request Request) (Reply, error) {
	conn, err := send(folder, request)
	for giveUp := time.Now().Add(greetingTimeout); err != nil; conn, err = send(folder, request) {
		if !folder.Live() {
			return Reply{}, ErrEnded
		}
		if time.Now().After(giveUp) {
			return Reply{}, unreachable(folder, err)
		}
		time.Sleep(retryInterval)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(replyTimeout))
	var reply Reply
	if err := json.NewDecoder(conn).Decode(&reply); errors.Is(err, os.ErrDeadlineExceeded) {
		return Reply{}, fmt.Errorf("run %s does not answer; if it is suspended, resume it with `fg`", folder.Name())
	} else if err != nil {
		return Reply{}, ErrEnded
	}
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}

func unreachable(folder runs.Folder, cause error) error {
	here, _ := os.Hostname()
	if run, err := folder.Stored(); err == nil && run.Machine != "" && run.Machine != here {
		return fmt.Errorf("run %s is supervised on %s; give the command there", folder.Name(), run.Machine)
	}
	return fmt.Errorf("cannot reach run %s: %w", folder.Name(), cause)
}

// Get returns the present snapshot of a live or ended run.
func Get(folder runs.Folder) (*snapshot.Run, error) {
	var first *snapshot.Run
	err := Watch(context.Background(), folder, func(run *snapshot.Run) bool {
		first = run
		return false
	})
	return first, err
}

// Watch calls visit with each snapshot of a run, the ended one last, unless
// visit returns false or ctx ends first. A slow visitor skips snapshots.
func Watch(ctx context.Context, folder runs.Folder, visit func(*snapshot.Run) bool) error {
	pause := retryInterval
	for {
		if follow(ctx, folder, visit) {
			return nil
		}
		run, err := folder.Stored()
		if err != nil {
			return fmt.Errorf("cannot open run %s: %w", folder.Name(), err)
		}
		// A run that is being started again still has its old ending.
		reviving := run.State.Over() && folder.Live() && pause < journalPoll
		if !reviving && (!visit(run) || run.State.Over()) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
			pause = min(2*pause, journalPoll)
		}
	}
}

// follow visits the snapshots that the supervisor sends, and reports whether watching is done.
func follow(ctx context.Context, folder runs.Folder, visit func(*snapshot.Run) bool) bool {
	conn, err := send(folder, Request{Op: watch})
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetReadDeadline(time.Now().Add(greetingTimeout))
	run, updates := &snapshot.Run{}, json.NewDecoder(conn)
	for {
		var update snapshot.Update
		if updates.Decode(&update) != nil {
			return false
		}
		_ = conn.SetReadDeadline(time.Time{})
		if run = run.With(update); !visit(run) || run.State.Over() {
			return true
		}
	}
}
