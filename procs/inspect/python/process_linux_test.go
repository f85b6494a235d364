package python

import (
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

const nobody = 65534

// openAs calls Open on a thread of its own that runs as another user.
func openAs(uid uintptr, pid int) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		for _, call := range []uintptr{syscall.SYS_SETRESGID, syscall.SYS_SETRESUID} {
			if _, _, errno := syscall.RawSyscall(call, uid, uid, uid); errno != 0 {
				result <- errno
				return
			}
		}
		_, err := Open(pid)
		result <- err
	}()
	return <-result
}

func TestADeniedReadNamesItsCause(t *testing.T) {
	need.Root(t)
	s := start(t, scene(need.Program(t, debian), "undumpable"))
	err := openAs(nobody, s.PID)
	require.ErrorIs(t, err, os.ErrPermission)
	require.ErrorContains(t, err, "another user (uid 0)")

	s = start(t, scene(need.Program(t, debian), "undumpable", "65534"))
	err = openAs(nobody, s.PID)
	require.ErrorIs(t, err, os.ErrPermission)
	require.ErrorContains(t, err, "not dumpable")
}

func TestRemedies(t *testing.T) {
	for want, a := range map[string]access{
		"ptrace_scope is 1": {reader: 7, owner: 7, dumpable: true, ptraceScope: "1"},
		"ptrace_scope is 2": {reader: 7, owner: 7, dumpable: true, ptraceScope: "2"},
		"ptrace_scope is 3": {reader: 0, owner: 7, dumpable: true, ptraceScope: "3"},
		"another user":      {reader: 7, owner: 8, dumpable: true, ptraceScope: "1"},
		"CAP_SYS_PTRACE":    {reader: 0, owner: 8, dumpable: true},
		"seccomp":           {reader: 7, owner: 7, dumpable: true, ptraceScope: "0"},
	} {
		require.Contains(t, a.remedy(), want)
	}
}
