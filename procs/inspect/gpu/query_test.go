package gpu

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

func useStub(t *testing.T, count, fault, holders string) {
	file := filepath.Join(t.TempDir(), "holders")
	require.NoError(t, os.WriteFile(file, []byte(holders), 0o600))
	t.Setenv("PATH", need.Testdata("bin")+":"+os.Getenv("PATH"))
	t.Setenv("STUB_GPUS", count)
	t.Setenv("STUB_GPU_FAULT", fault)
	t.Setenv("STUB_GPU_HOLDERS", file)
}

func uuid(index int) string { return fmt.Sprintf("GPU-%xc0ffee0-1111-2222-3333-444444444444", index) }

func TestQueryNamesHolders(t *testing.T) {
	const unseen = 1 << 30
	useStub(t, "2", "", fmt.Sprintf("1 %d 1214\n1 %d 6\n", os.Getpid(), unseen))
	me, err := user.Current()
	require.NoError(t, err)
	if runtime.GOOS != "linux" {
		me.Username = ""
	}
	devices, err := Query(t.Context())
	require.NoError(t, err)
	require.Equal(t, []Device{
		{Index: 0, UUID: uuid(0), Name: "NVIDIA H100 80GB HBM3", MemoryTotal: 81559 << 20},
		{
			Index: 1, UUID: uuid(1), Name: "NVIDIA H100 80GB HBM3", MemoryUsed: 1220 << 20, MemoryTotal: 81559 << 20, Utilization: 100,
			Processes: []Holder{{PID: os.Getpid(), User: me.Username, Memory: 1214 << 20}, {PID: unseen, Memory: 6 << 20}},
		},
	}, devices)
}

func TestWithheldFiguresAreUnknown(t *testing.T) {
	useStub(t, "1", "mig", "0 1073741824 100\n")
	devices, err := Query(t.Context())
	require.NoError(t, err)
	require.Equal(t, []Device{{
		UUID: uuid(0), Name: "NVIDIA H100 80GB HBM3", MemoryUsed: Unknown, MemoryTotal: Unknown, Utilization: Unknown,
		Processes: []Holder{{PID: 1 << 30, Memory: Unknown}},
	}}, devices)
}

func TestHostsWithoutGPUs(t *testing.T) {
	for name, prepare := range map[string]func(*testing.T){
		"no program": func(t *testing.T) { t.Setenv("PATH", t.TempDir()) },
		"no driver":  func(t *testing.T) { useStub(t, "8", "driver", "") },
		"no device":  func(t *testing.T) { useStub(t, "0", "", "") },
	} {
		t.Run(name, func(t *testing.T) {
			prepare(t)
			devices, err := Query(t.Context())
			require.NoError(t, err)
			require.Empty(t, devices)
		})
	}
}

func TestAFailureIsQuoted(t *testing.T) {
	useStub(t, "8", "lost", "")
	_, err := Query(t.Context())
	require.ErrorContains(t, err, "GPU is lost")
}

func TestStrangeOutputIsRefused(t *testing.T) {
	for script, want := range map[string]string{"echo hello": `printed "hello"`, "exec yes": "nvidia-smi failed"} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte("#!/bin/sh\n"+script), 0o700))
		t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
		_, err := Query(t.Context())
		require.ErrorContains(t, err, want)
	}
}

func TestAHungQueryIsCutOffAndTheNextWorks(t *testing.T) {
	useStub(t, "8", "hang", "")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := Query(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	t.Setenv("STUB_GPU_FAULT", "")
	devices, err := Query(t.Context())
	require.NoError(t, err)
	require.Len(t, devices, 8)
}

func TestWarningsAmongRowsAreSkipped(t *testing.T) {
	rows, err := interpret("WARNING: infoROM is corrupted at gpu 0000:00:04.0\r\n3, GPU-a, 1, 2, [Not Supported], Model, Mark 2\r\n",
		exec.Command("sh", "-c", "exit 14").Run())
	require.NoError(t, err)
	devices := parseDevices(rows)
	require.Equal(t, []Device{{Index: 3, UUID: "GPU-a", Name: "Model, Mark 2", MemoryUsed: 1 << 20, MemoryTotal: 2 << 20, Utilization: Unknown}}, devices)
}

func FuzzRows(f *testing.F) {
	f.Add("0, GPU-a, 1, 2, [N/A], H100\n", "GPU-a, 686, 1214\nGPU-b, [N/A], 1\n")
	f.Fuzz(func(t *testing.T, deviceRows, holderRows string) {
		devices := parseDevices(deviceRows)
		addHolders(devices, holderRows, func(int) string { return "" })
		for _, d := range devices {
			require.GreaterOrEqual(t, d.Index, 0)
			require.GreaterOrEqual(t, min(d.MemoryUsed, d.MemoryTotal), int64(Unknown))
			for _, holder := range d.Processes {
				require.Positive(t, holder.PID)
			}
		}
	})
}
