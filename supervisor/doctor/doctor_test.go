package doctor

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/procs/inspect/gpu"
	"ranktop/procs/wire"
)

func healthy(name string) Host {
	return Host{Name: name, Routes: []Route{{To: "other"}}, CheckedUp: wire.CheckedUp{
		Folder: "/job", Writable: true, DiskFree: 50 << 30, SharedMemoryFree: 8 << 30,
		Programs: []wire.Program{{Name: "/env/bin/python", Version: "3.12.1"}},
	}}
}

func TestEachFaultMarksItsCellAndSaysWhatToDo(t *testing.T) {
	for _, c := range []struct {
		spoil        func(*Host)
		cell, advice string
	}{
		{func(h *Host) { h.LoginProblem = "refused; try ssh" }, "FAIL", "try ssh"},
		{func(h *Host) { h.Programs[0].Problem = "no such file" }, "FAIL python 3.12.1", "--file"},
		{func(h *Host) { h.Programs[0].Version = "3.9.0" }, "WARN python 3.9.0", "is 3.9.0, but 3.12.1 on c"},
		{func(h *Host) { h.Writable, h.DiskFree = false, 0 }, "WARN read-only", "--workdir"},
		{func(h *Host) { h.DiskFree = 0 }, "FAIL 0 B", "delete files"},
		{func(h *Host) { h.Shipping = 60 << 30 }, "FAIL 50 GiB", "delete files"},
		{func(h *Host) { h.DiskFree = 500 << 20 }, "WARN 500 MiB", "delete files"},
		{func(h *Host) { h.SharedMemoryFree = 64 << 20 }, "WARN 64 MiB", "--shm-size"},
		{func(h *Host) { h.Skew = -90 * time.Second }, "WARN 1m30s behind", "set-ntp"},
		{func(h *Host) { h.Welcome.GPUs = []gpu.Device{{}, {Index: 1, MemoryUsed: 2 << 30}} }, "WARN 1 of 2 free", "GPU 1 is held by a hidden process (2.0 GiB)"},
		{func(h *Host) { h.Routes[0].Problem = "10.0.0.1:5 (timed out)" }, "FAIL not other", "cannot reach other at 10.0.0.1:5"},
	} {
		hosts := []Host{healthy("a"), healthy("b"), healthy("c")}
		c.spoil(&hosts[0])
		report := Judge(hosts, true)
		assert.Contains(t, report.Rows[1], c.cell)
		assert.Equal(t, "b ok python 3.12.1 ok 50 GiB 8.0 GiB ok none all", strings.Join(report.Rows[2], " "))
		require.Len(t, report.Findings, 1, c.cell)
		assert.Equal(t, []string{"a"}, report.Findings[0].Hosts)
		assert.Contains(t, report.Findings[0].Text, c.advice)
		assert.Equal(t, strings.HasPrefix(c.cell, "FAIL"), report.Failed(), c.cell)
	}
}

func TestWhatIsUnknownOrUnneededFailsNothing(t *testing.T) {
	host := healthy("a")
	host.DiskFree, host.SharedMemoryFree, host.Skew, host.RoundTrip = -1, -1, 5*time.Second, 4*time.Second
	assert.Empty(t, Judge([]Host{host}, true).Findings)

	host.Programs[0].Problem = "not found"
	twin := host
	twin.Name = "b"
	report := Judge([]Host{host, twin}, false)
	assert.False(t, report.Failed())
	assert.Equal(t, []string{"a", "b"}, report.Findings[0].Hosts)
}
