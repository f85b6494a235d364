package harness

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

// sharedTemp is seen by the lab's hosts and by other users, unlike a test's own temporary folder.
const sharedTemp = "/var/tmp"

var (
	releaseBinary = sync.OnceValues(func() (string, error) { return build("release", "CGO_ENABLED=0") })
	raceBinary    = sync.OnceValues(func() (string, error) { return build("race", "CGO_ENABLED=1", "-race") })
)

// Binary returns the path of ranktop, built with the race detector if the test was.
// `go test` cannot see that a test depends on it, so pass -count=1.
func Binary(t testing.TB) string {
	t.Helper()
	info, _ := debug.ReadBuildInfo()
	if !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return ReleaseBinary(t)
	}
	path, err := raceBinary()
	require.NoError(t, err)
	return path
}

// ReleaseBinary returns the path of ranktop as users get it: static, and with its real appetite for memory.
func ReleaseBinary(t testing.TB) string {
	t.Helper()
	path, err := releaseBinary()
	require.NoError(t, err)
	return path
}

// build keeps one binary per checkout and kind, so that only the first of several test processes links it.
func build(kind, cgo string, flags ...string) (string, error) {
	root := filepath.Dir(need.Testdata())
	checkout := sha256.Sum256([]byte(root))
	dir := filepath.Join(sharedTemp, fmt.Sprintf("ranktop-build-%d-%x-%s", os.Geteuid(), checkout[:4], kind))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if info, err := lock.Stat(); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s is not a folder of this user; remove it", dir)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "ranktop")
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", path}, flags)...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return path, nil
}
