// Package need finds the real frameworks and tools that tests run. A test that
// lacks one is skipped with the reason, except in CI, where it fails.
package need

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// Patience bounds a test's wait for something that must happen, and only costs
// time when something is wrong. Linux shares cores out by session, and each
// worker has its own, so beside other tests an import can take 40 times as long.
const Patience = 3 * time.Minute

// Peers is the folder in which testdata/bin/install-peers puts its environments.
func Peers() string {
	return cmp.Or(os.Getenv("RANKTOP_PEERS_DIR"), "/var/tmp/ranktop-peers")
}

// Missing ends a test that cannot run here.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI may skip nothing: "+format, args...)
	}
	t.Skipf(format, args...)
}

// Python returns the interpreter of the named environment, such as "ml" or "xgb17".
func Python(t testing.TB, environment string) string {
	t.Helper()
	return InEnvironment(t, environment, "python")
}

// InEnvironment returns the path of a program of the named environment.
func InEnvironment(t testing.TB, environment, program string) string {
	t.Helper()
	path := filepath.Join(Peers(), environment, "bin", program)
	if _, err := os.Stat(path); err != nil {
		Missing(t, "no %s in environment %q; testdata/bin/install-peers makes it", program, environment)
	}
	return path
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s is not installed", name)
	}
	return path
}

// Root ends a test that makes namespaces or mounts unless it runs as root.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "needs root")
	}
}

// Testdata returns the absolute path of a file under testdata.
func Testdata(elem ...string) string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(filepath.Dir(self)), filepath.Join(elem...))
}
