// Package tmux drives a shell in a real terminal: a tmux server of its own,
// with one pane. Tests and the pictures of the docs use it.
package tmux

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"ranktop/testdata/need"
)

// Terminal is one pane, in which sh has the prompt "$".
type Terminal struct{ dir string }

// Start opens a terminal. The shell gets a UTF-8 locale, and then env.
func Start(width, height int, env ...string) (*Terminal, error) {
	dir, err := os.MkdirTemp("", "tmux") // short enough for a socket's path
	if err != nil {
		return nil, err
	}
	t := &Terminal{dir}
	shell := slices.Concat([]string{"env", "-u", "CI", "-u", "NO_COLOR", "-u", "ENV", "LC_ALL=C.UTF-8", "PS1=$ "}, env, []string{"sh", "-i"})
	_, err = t.Do(append([]string{"start-server", ";", "set", "-g", "status", "off", ";", "set", "-s", "set-clipboard", "on", ";",
		"set", "-s", "escape-time", "0", ";", "new-session", "-d", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height)}, shell...)...)
	if err == nil {
		_, err = t.Await(func(screen string) bool { return strings.HasPrefix(screen, "$") })
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Do runs a tmux command and returns its output.
func (t *Terminal) Do(args ...string) (string, error) {
	out, err := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(t.dir, "socket")}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("tmux %s: %w: %s", args[0], err, out)
	}
	return string(out), nil
}

// Press sends keys by their tmux names, such as "j", "Enter" and "C-c".
func (t *Terminal) Press(keys ...string) error {
	_, err := t.Do(append([]string{"send-keys", "--"}, keys...)...)
	return err
}

// Enter types a line.
func (t *Terminal) Enter(line string) error {
	_, err := t.Do("send-keys", "-l", "--", line+"\r")
	return err
}

// Screen returns the text on the screen.
func (t *Terminal) Screen() (string, error) { return t.Do("capture-pane", "-p") }

// Styled returns the screen with SGR sequences, whose effect carries over from line to line.
func (t *Terminal) Styled() (string, error) { return t.Do("capture-pane", "-p", "-e", "-N") }

// Await returns the first screen that is wanted, or the last one and an error.
func (t *Terminal) Await(wanted func(screen string) bool) (string, error) {
	for giveUp := time.Now().Add(need.Patience); ; time.Sleep(20 * time.Millisecond) {
		screen, err := t.Screen()
		if err != nil || wanted(screen) {
			return screen, err
		}
		if time.Now().After(giveUp) {
			return screen, fmt.Errorf("after %s the screen is still:\n%s", need.Patience, screen)
		}
	}
}

// Close closes the terminal as a dropped connection would. It may be called twice.
func (t *Terminal) Close() {
	_, _ = t.Do("kill-server") // fails if it is gone already
	_ = os.RemoveAll(t.dir)
}
