package hangs

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/lab"
	"ranktop/testdata/need"
)

// Rank 0 gathers from the others, until a file makes rank 3 sleep.
const gather = `import os, time
from multiprocessing.connection import Client, Listener
rank, address = int(os.environ["RANK"]), (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
door, links = rank == 0 and Listener(address, backlog=4), []
while len(links) < (1 if rank else 3):
    try:
        links.append(Client(address) if rank else door.accept())
    except ConnectionRefusedError:
        time.sleep(0.05)
for step in range(10**6):
    while rank == 3 and os.path.exists("fault"):
        time.sleep(3600)
    time.sleep(0.1)
    if rank:
        links[0].send(step)
    for link in links:
        link.recv()
    for link in [] if rank else links:
        link.send(step)
    print("step", step)
`

func TestACutLinkIsNoHangAndAHangIsNamedAcrossHosts(t *testing.T) {
	python, hosts := need.Python(t, "py312"), lab.Up(t, 2)
	h := harness.New(t)
	h.Wrap = hosts.Command
	job := h.Start("run", "-H", "lab1:2,lab2:2", "--framework", "none", python, h.Write("gather.py", gather))
	h.Await("", func(run *snapshot.Run) bool {
		return len(run.Workers) == 4 && run.Worker(3).Step != nil && *run.Worker(3).Step >= 20
	})

	hosts.Cut("lab2")
	require.Never(t, func() bool { return strings.Contains(job.Stderr(), "ranktop: hang") }, 12*time.Second, 100*time.Millisecond)
	cut := h.Await("", func(run *snapshot.Run) bool { return run.Hosts[1].State == snapshot.HostSilent })
	hosts.Heal("lab2")
	h.Await("", func(run *snapshot.Run) bool { return *run.Worker(3).Step > *cut.Worker(3).Step+10 })
	require.NotContains(t, job.Stderr(), "ranktop: hang")

	h.Touch("fault")
	run := h.Await("", func(run *snapshot.Run) bool { return run.Verdict != nil && run.Verdict.Kind == snapshot.Hang })
	require.Len(t, run.Verdict.Culprits, 1)
	culprit := run.Verdict.Culprits[0]
	require.Equal(t, []any{3, "lab2", 12}, []any{culprit.Rank, culprit.Host, culprit.Line})
	h.OK("stop")
	job.Wait().Exits(130)
}
