// Package soak kills, freezes and cuts the processes of real runs at random,
// and checks what must hold after any run. `make soak` makes a thousand runs;
// `go test ./testdata/soak -first=SEED -runs=1` tells one story again.
package soak

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/control"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
)

var (
	count = flag.Uint64("runs", 32, "how many runs to make")
	first = flag.Uint64("first", 1, "the first run's seed")
)

// counter prints numbered lines until it may leave, and has a stray that ignores SIGTERM.
const counter = `
(setsid sh -c 'trap "" TERM; exec sleep 600' &)
say() { echo "$RANKTOP_ATTEMPT $RANK $1"; }
line=0
until [ -e leave ]; do
	for _ in 1 2 3 4 5 6 7 8; do say $line; line=$((line + 1)); done
	sleep 0.05
done
say "$line end"`

func TestSoak(t *testing.T) {
	// The hosts share a cache, so the binary is uploaded once.
	cache := t.TempDir()
	for seed := *first; seed < *first+*count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := &run{T: t, Harness: harness.New(t), story: imagine(seed)}
			r.Env = []string{"XDG_CACHE_HOME=" + cache}
			t.Log(r.flags(), r.hosts, "hosts")
			r.live()
			r.judge()
		})
	}
}

// run is one story as it happens.
type run struct {
	*testing.T
	*harness.Harness
	story
	launcher *harness.Process
	// watchers have shown lines, which are thereby acknowledged.
	watchers []*harness.Process
	pending  sync.WaitGroup
}

const name = "soak"

func (r *run) folder() runs.Folder { return runs.Folder(filepath.Join(r.Home, "runs", name)) }

func (s story) flags() []string {
	flags := []string{"--name", name, "--grace", "200ms", "-n", fmt.Sprint(s.workers)}
	for _, option := range []struct {
		on    bool
		flags string
	}{
		{s.detached, "--detach"}, {s.restarts, "--max-restarts 10"}, {s.alone, "--restart worker"},
		{s.impatient, "--host-timeout " + hostTimeout.String()},
	} {
		if option.on {
			flags = append(flags, strings.Fields(option.flags)...)
		}
	}
	return flags
}

func (r *run) start() {
	args := r.flags()
	if r.hosts > 0 {
		self, err := os.Executable()
		require.NoError(r.T, err)
		var hosts strings.Builder
		for i := range r.hosts {
			fmt.Fprintf(&hosts, "host%d slots=%d address=127.0.0.1\n", i, (r.workers+r.hosts-1)/r.hosts+1)
		}
		args = append(args, "--hostfile", r.Write("hosts", hosts.String()), "--via", fmt.Sprintf("%q %s {host}", self, linkCommand))
	}
	if r.trains {
		r.launcher = r.Start(append([]string{"demo", "--iterations", "10", "--model", "model"}, args...)...)
	} else {
		r.launcher = r.Start(slices.Concat([]string{"run"}, args, []string{r.Script("counter", counter)})...)
	}
	r.Await(name, func(run *snapshot.Run) bool {
		return run.PID != 0 && (r.early || run.State != snapshot.RunStarting)
	})
	r.watchers = []*harness.Process{r.launcher, r.Start("logs", "-f", name), r.Start("wait", name)}
}

func (r *run) live() {
	r.start()
	defer r.pending.Wait()
	for _, f := range r.faults {
		time.Sleep(f.after)
		r.Logf("%s %s", time.Now().Format("15:04:05.000"), f)
		switch f.action {
		case stop:
			r.watchers = append(r.watchers, r.Start("stop", name))
		case restart:
			// Unlike the command, the request cannot start an ended run again.
			r.pending.Go(func() {
				_, _ = control.Do(r.folder(), control.Request{Op: control.Restart, Worker: control.AllWorkers}) // it may be refused
			})
		default:
			r.strike(f)
		}
	}
	r.pending.Wait()
	r.Touch("leave")
}

func (r *run) strike(f fault) {
	candidates := slices.DeleteFunc(r.Processes(), func(p harness.Live) bool { return r.kindOf(p) != f.target })
	if len(candidates) == 0 {
		return
	}
	chosen := candidates[f.which%len(candidates)]
	r.Log(chosen.PID, chosen.Args[1:min(3, len(chosen.Args))])
	victim, err := os.FindProcess(chosen.PID) // a handle, which a reused pid cannot fool
	require.NoError(r.T, err)
	// It may have ended by itself.
	if f.action == kill {
		_ = victim.Kill()
		return
	}
	_ = victim.Signal(syscall.SIGSTOP)
	r.pending.Go(func() {
		time.Sleep(f.lasts)
		_ = victim.Signal(syscall.SIGCONT)
	})
}

func (r *run) kindOf(p harness.Live) target {
	if len(p.Args) < 2 {
		return ""
	}
	if p.PID == r.launcher.PID && !r.detached {
		return supervisor
	}
	return map[string]target{
		r.Path("counter"): worker, "__demo": worker, "__agent": agent, "__keeper": keeper, "__supervise": supervisor,
		linkCommand: connection, "__relay": connection, "logs": client, "wait": client,
	}[p.Args[1]]
}
