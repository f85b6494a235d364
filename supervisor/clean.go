package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"ranktop/procs/keeper"
	"ranktop/procs/ledger"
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
func Clean(ctx context.Context, folder runs.Folder, ask func(context.Context, ssh.Prompt) (string, error)) ([]string, error) {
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
	lock, err := folder.Lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	dialer := ssh.NewDialer(ssh.Options{Via: stored.Spec.Via, Timeout: cleanLoginTimeout, Prompt: ask})
	defer dialer.Close()

	after := run.With(snapshot.Update{Hosts: slices.Clone(run.Hosts)})
	failures := make([]error, len(run.Hosts))
	var cleaning sync.WaitGroup
	for i, target := range stored.Targets[:min(len(stored.Targets), len(run.Hosts))] {
		if agent := job.AgentID(stored.ID, i); run.Hosts[i].Unconfirmed {
			cleaning.Go(func() {
				switch {
				case target.Name == "":
					ledger.Await(agent)
					ledger.Sweep()
				case stored.Slurm: // Slurm ends all with the allocation
				default:
					failures[i] = dismiss(ctx, dialer, ssh.Target(target), agent)
				}
				after.Hosts[i].Unconfirmed = failures[i] != nil
			})
		}
	}
	cleaning.Wait()

	var cleaned []string
	for i, host := range run.Hosts {
		if failures[i] != nil {
			failures[i] = fmt.Errorf("run %s is not clean yet: %w", run.Name, failures[i])
		} else if host.Unconfirmed && host.Remote {
			cleaned = append(cleaned, host.Name)
		}
	}
	return cleaned, errors.Join(append(failures, journal.Amend(folder.Path(runs.JournalFile), after))...)
}

func dismiss(ctx context.Context, dialer *ssh.Dialer, target ssh.Target, agent string) error {
	stream, err := dialer.Dial(ctx, target, keeper.RelayCommand, agent, keeper.EndWord)
	if err != nil {
		return err
	}
	defer stream.Kill()
	if said, _ := io.ReadAll(io.LimitReader(stream.Out, 1<<10)); !wire.IsFarewell(said) {
		return fmt.Errorf("host %s did not confirm (%q)", target.Name, stream.Stderr())
	}
	return nil
}
