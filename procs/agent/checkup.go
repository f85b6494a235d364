package agent

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"ranktop/procs/machine"
	"ranktop/procs/shipping"
	"ranktop/procs/wire"
)

// checkUp looks for the folder and the programs just as an attempt would.
func (a *agent) checkUp(checkup wire.Checkup, reply func(wire.Message)) {
	found := wire.CheckedUp{Folder: checkup.Workdir, DiskFree: -1, SharedMemoryFree: machine.FreeSpace("/dev/shm")}
	var unplaced error
	if found.Folder == "" {
		var place string
		place, unplaced = shipping.Place()
		found.Folder = wire.Exact(place)
	}
	if err := cmp.Or(unplaced, enter(wire.Prepare{Workdir: found.Folder})); err != nil {
		found.FolderProblem = err.Error()
	} else {
		found.DiskFree, found.Writable = machine.FreeSpace("."), machine.Writable(".")
	}
	go func() {
		for _, name := range checkup.Programs {
			path, err := findProgram(name)
			found.Programs = append(found.Programs, a.identify(name, path, err))
		}
		for _, name := range checkup.Scripts {
			_, err := os.Stat(name)
			if err != nil {
				err = cannotRun(name, err)
			}
			found.Programs = append(found.Programs, a.identify(name, name, err))
		}
		reply(found)
	}()
}

// identify never starts the user's own program, which might take --version for a sign to train.
func (a *agent) identify(name, path string, missing error) wire.Program {
	program, err := wire.Program{Name: name}, missing
	switch {
	case err != nil:
	case isPython(path):
		program.Version, err = a.pythonVersions(path)
	default:
		program.Version, err = fingerprint(path)
	}
	if err != nil {
		program.Problem = err.Error()
	}
	return program
}

func isPython(path string) bool {
	return strings.TrimRight(filepath.Base(path), "0123456789.t") == "python"
}

func fingerprint(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", nil //nolint:nilerr // a program need not be readable
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)[:4]), err
}

// versionScript reads the frameworks' versions from their metadata, since importing them takes seconds.
const versionScript = `
import sys
sys.path = [folder for folder in sys.path if folder]
import platform
found = [platform.python_version()]
for name in "torch xgboost xgboost-cpu lightgbm catboost jax tensorflow mpi4py".split():
    try:
        from importlib.metadata import version
        found.append(name + " " + version(name))
    except Exception:
        pass
print("\n" + ", ".join(found))
`

const versionPatience = time.Minute

// pythonVersions runs Python as a hook, since this process has one reaper for all its children.
func (a *agent) pythonVersions(python string) (string, error) {
	replies := make(chan wire.Message, 1)
	a.tasks.Put(func() {
		hook := wire.Hook{Command: `exec "$RANKTOP_PYTHON" -c "$RANKTOP_SCRIPT"`, Env: []string{"RANKTOP_PYTHON=" + python, "RANKTOP_SCRIPT=" + versionScript}}
		a.runHook(hook, func(reply wire.Message) { replies <- reply })
	})
	select {
	case <-time.After(versionPatience):
		return "", fmt.Errorf("%s has not started in %s", python, versionPatience)
	case reply := <-replies:
		result, ran := reply.(wire.HookResult)
		if !ran {
			return "", reply.(wire.Failure)
		}
		output := strings.TrimSpace(result.Output)
		last := output[strings.LastIndexByte(output, '\n')+1:]
		if result.Code != 0 {
			return "", fmt.Errorf("%s exits with code %d (%q)", python, result.Code, last)
		}
		return last, nil
	}
}
