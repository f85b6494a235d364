package tui

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/runs"
	"ranktop/testdata/harness"
	"ranktop/testdata/need"
	"ranktop/testdata/tmux"
	"ranktop/tui/termguard"
)

// panicVariable makes the test binary show a run, and panic when asked to start it again.
const panicVariable = "RANKTOP_TEST_PANIC_IN"

func TestMain(m *testing.M) {
	termguard.Restore()
	if folder := os.Getenv(panicVariable); folder != "" {
		_, err := Show(runs.Folder(folder), Options{Again: func(runs.Folder) error { panic("forced") }})
		fmt.Println("Show returned:", err)
		return
	}
	m.Run()
}

// user sits at a real terminal, with ranktop on PATH.
type user struct {
	testing.TB
	terminal *tmux.Terminal
}

func sitDown(t testing.TB, h *harness.Harness, width, height int, env ...string) *user {
	t.Helper()
	need.Program(t, "tmux")
	terminal, err := tmux.Start(width, height, append(h.Environ(), env...)...)
	require.NoError(t, err)
	t.Cleanup(terminal.Close)
	return &user{t, terminal}
}

func (u *user) tmux(args ...string) string {
	u.Helper()
	out, err := u.terminal.Do(args...)
	require.NoError(u, err)
	return strings.TrimSuffix(out, "\n")
}

// press sends each key by itself, as a person would.
func (u *user) press(keys ...string) {
	u.Helper()
	for _, key := range keys {
		require.NoError(u, u.terminal.Press(key))
	}
}

func (u *user) enter(line string) {
	u.Helper()
	require.NoError(u, u.terminal.Enter(line))
}

func (u *user) resize(width, height int) {
	u.tmux("resize-window", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height))
}

// sees waits for a screen that matches all patterns, and none of those that start with "not ".
func (u *user) sees(patterns ...string) string {
	u.Helper()
	return u.provokes(func() {}, patterns...)
}

// provokes is sees for a notice, which passes: it acts before each further look.
func (u *user) provokes(act func(), patterns ...string) string {
	u.Helper()
	screen, err := u.terminal.Await(func(screen string) bool {
		for _, pattern := range patterns {
			pattern, absent := strings.CutPrefix(pattern, "not ")
			if regexp.MustCompile("(?m)"+pattern).MatchString(screen) == absent {
				act()
				return false
			}
		}
		return true
	})
	require.NoError(u, err, "waiting for %q", patterns)
	return screen
}

func (u *user) styled() string {
	u.Helper()
	styled, err := u.terminal.Styled()
	require.NoError(u, err)
	return styled
}

// format asks tmux about the pane, as in "#{alternate_on}".
func (u *user) format(format string) string { return u.tmux("display-message", "-p", format) }

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, need.Patience, 20*time.Millisecond, what)
}
