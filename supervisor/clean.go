package supervisor

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"ranktop/procs/keeper"
	"ranktop/procs/wire"
	"ranktop/ssh"
	"ranktop/supervisor/job"
	"ranktop/supervisor/journal"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
)

// cleanLoginTimeout is short, since a host that is still away is the common case.
const cleanLoginTimeout = 15 * time.Second

// Clean ends what an ended or lost run has left on hosts that never confirmed
// their end, and returns the remote ones that now have.
func Clean(ctx context.Context, folder runs.Folder, ask Asker) ([]string, error) {
	run, err := folder.Stored()
	if err != nil || !run.State.Over() || !slices.ContainsFunc(run.Hosts, func(h snapshot.Host) bool { return h.Unconfirmed }) {
		return nil, nil //nolint:nilerr // a run that cannot be read has no hosts to clean
	}
	if here, _ := os.Hostname(); run.Machine != here {
		return nil, fmt.Errorf("run %s was supervised on %s; clean it from there", run.Name, run.Machine)
	}
	stored, err := job.Load(folder)
	if err != nil {
		return nil, err
	}
	lock, err := folder.Hold()
	if errors.Is(err, runs.ErrLive) && ctx.Err() == nil {
		return Clean(ctx, folder, ask) // the run has been started again
	} else if err != nil {
		return nil, err
	}
	defer lock.Close()
	dialer := ssh.NewDialer(ssh.Options{Via: stored.Spec.Via, Timeout: cleanLoginTimeout, Prompt: ask})
	defer dialer.Close()

	after := run.With(snapshot.Update{Hosts: slices.Clone(run.Hosts)})
	failures := make([]error, len(run.Hosts))
	workdir, closed := runFolder(stored.FirstName, stored.ID), make([]wire.Shipped, len(run.Hosts))
	var cleaning sync.WaitGroup
	for i, target := range stored.Targets[:min(len(stored.Targets), len(run.Hosts))] {
		if agent := job.AgentID(stored.ID, i); run.Hosts[i].Unconfirmed {
			cleaning.Go(func() {
				switch {
				case target.Name == "":
					closed[i] = keeper.End(agent, workdir)
				case stored.Slurm: // Slurm ends all with the allocation
				default:
					closed[i], failures[i] = dismiss(ctx, dialer, ssh.Target(target), agent, workdir, stored.Spec.Grace.Duration)
				}
				after.Hosts[i].Unconfirmed = failures[i] != nil
			})
		}
	}
	cleaning.Wait()

	var cleaned []string
	folders := map[int]shippedFolder{}
	for i, host := range run.Hosts {
		folders[i] = shippedFolder{Shipped: closed[i], closed: true}
		if failures[i] != nil {
			failures[i] = fmt.Errorf("run %s is not clean yet: %w", run.Name, failures[i])
		} else if host.Unconfirmed && host.Remote {
			cleaned = append(cleaned, host.Name)
		}
	}
	after.Kept = slices.Concat(run.Kept, keptSentences(folders, func(machine int) string { return run.Hosts[machine].Name }))
	if errors.Join(failures...) == nil && !stored.Slurm {
		after.Kept = slices.DeleteFunc(after.Kept, func(sentence string) bool { return strings.HasPrefix(sentence, mayHold) })
	}
	return cleaned, errors.Join(append(failures, journal.Amend(folder.Path(runs.JournalFile), after))...)
}

func dismiss(ctx context.Context, dialer *ssh.Dialer, target ssh.Target, agent, workdir string, grace time.Duration) (closed wire.Shipped, err error) {
	stream, err := dialer.Dial(ctx, target, keeper.RelayCommand, agent, keeper.EndWord, workdir)
	if err != nil {
		return closed, err
	}
	defer stream.Kill()
	_ = stream.Out.SetReadDeadline(time.Now().Add(grace + time.Minute))
	// A transport may keep its output open for as long as its input is.
	var said []byte
	for out := bufio.NewReader(io.LimitReader(stream.Out, 1<<20)); err == nil && !wire.IsFarewell(said); {
		var line []byte
		line, err = out.ReadBytes('\n')
		said = append(said, line...)
	}
	if !wire.IsFarewell(said) {
		return closed, fmt.Errorf("host %s did not confirm (%q)", target.Name, stream.Stderr())
	}
	return closed, json.NewDecoder(bytes.NewReader(said)).Decode(&closed)
}
