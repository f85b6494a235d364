package preload

import (
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

func TestAModuleThatAForkWouldBreakIsRefusedByName(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ module, says string }{
		"missing":   {"import no_such_thing", "risky cannot be imported (ModuleNotFoundError: No module named 'no_such_thing')"},
		"exits":     {"raise SystemExit(3)", "risky cannot be imported (SystemExit: 3)"},
		"crashes":   {"import ctypes; ctypes.string_at(0)", "died (signal: segmentation fault) while it imported risky"},
		"leaves":    {"import os; os.write(2, b'no licence'); os._exit(1)", `imported risky; leave that out of --preload. It said "no licence"`},
		"thread":    {"import threading, time; threading.Thread(target=time.sleep, args=[600]).start()", "risky starts threads"},
		"socket":    {"import socket; s = socket.socketpair()", "risky opens a socket"},
		"rank":      {"import os; FIRST = os.getenv('RANK', '0') == '0'", "risky reads RANK"},
		"port":      {"import os; os.environ['MASTER_PORT']", "risky reads MASTER_PORT"},
		"arguments": {"import argparse; argparse.ArgumentParser().parse_known_args()", "risky reads the arguments"},
	} {
		t.Run(name, func(t *testing.T) {
			h, python := start(t)
			h.Write("risky.py", c.module)
			h.Run("run", "-n", "2", "--preload", "heavy,risky", python, "-c", "import time; time.sleep(600)", "{rank}").Exits(125).Says(c.says, "--preload")
		})
	}
}

// driver answers as NVIDIA's does: CUDA_ERROR_NOT_INITIALIZED until cuInit.
const driver = `static int started;
int cuInit(unsigned flags) { started = 1; return 0; }
int cuDeviceGetCount(int *count) { *count = started; return started ? 0 : 3; }
`

func TestCUDAMayBeLoadedButNotStarted(t *testing.T) {
	h, python := start(t)
	h.Write("driver.c", driver)
	h.Launch(h.Program(need.Program(t, "cc"), "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "driver.so", "driver.c")).Wait().Exits(0)
	h.Write("loads.py", "import ctypes; driver = ctypes.CDLL('./driver.so')")
	h.Write("starts.py", "import loads; loads.driver.cuInit(0)")
	h.OK("run", "--preload", "loads", python, "-c", "pass")
	h.Run("run", "--preload", "loads,starts", python, "-c", "pass").Exits(125).Says("starts starts CUDA")

	// What ranktop adds to torch by itself is left out instead.
	h.Write("torch/__init__.py", "")
	h.Write("torch/_dynamo.py", "import starts")
	require.Equal(t, "[0] True False\n", h.OK("run", "--preload", "torch", python, "-c", "import sys; print('torch' in sys.modules, 'starts' in sys.modules)").Stdout)
}

func TestMPIMayNotBeStarted(t *testing.T) {
	h, _ := start(t)
	h.Run("run", "--preload", "mpi4py.MPI", need.Python(t, "mpi4py"), "-c", "pass").Exits(125).Says("mpi4py.MPI ", "leave it out of --preload")
}

func TestACommandThatCannotBeForkedIsRefused(t *testing.T) {
	h, python := start(t)
	h.Write("train.py", "open('ran', 'w')")
	h.Run("run", "--preload", "heavy", "touch", "ran").Exits(125).Says("--preload forks Python", "touch")
	h.Run("run", "--preload", "heavy", python, "-I", "train.py").Exits(125).Says("drop -E, -I and -S")
	h.Run("run", "--preload", "scikit-learn", python, "train.py").Exits(125).Says(`"scikit-learn" is not the name of a module`)
	require.NoFileExists(t, h.Path("ran"))
}
