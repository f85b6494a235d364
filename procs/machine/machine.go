// Package machine tells what a host has, and pins processes to its cores.
package machine

import (
	"context"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// Cores is the number of CPUs that this process may use.
func Cores() int { return runtime.NumCPU() }

// LogoutHazards warns of what systemd does to a user's job once their last
// login to the host has ended, as it does while a link is broken.
//
// Asking costs more than starting the agent, so a host with none is remembered
// for an hour, in the private folder memory unless that is "".
func LogoutHazards(memory string) []string {
	loginctl, err := exec.LookPath("loginctl")
	if err != nil {
		return nil
	}
	harmless := filepath.Join(memory, ".harmless"+strings.ReplaceAll(loginctl, "/", "-"))
	if info, err := os.Stat(harmless); memory != "" && err == nil && time.Since(info.ModTime()) < time.Hour {
		return nil
	}
	hazards := askLogind()
	if hazards == nil && memory != "" {
		_ = os.WriteFile(harmless, nil, 0o600) // else it is asked again
	}
	return hazards
}

func askLogind() []string {
	account, err := user.Current()
	if err != nil {
		return nil
	}
	if _, err := os.Stat(filepath.Join("/var/lib/systemd/linger", account.Username)); err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	linger, _ := exec.CommandContext(ctx, "loginctl", "show-user", account.Username, "--property=Linger").Output()
	if !strings.Contains(string(linger), "Linger=no") {
		return nil
	}
	settings, _ := exec.CommandContext(ctx, "loginctl", "show-session", "--property=RemoveIPC", "--property=KillUserProcesses").Output()
	const remedy = " once you have no login left there; prevent it with `loginctl enable-linger`"
	switch {
	case strings.Contains(string(settings), "KillUserProcesses=yes"):
		return []string{"systemd will kill the run" + remedy}
	case strings.Contains(string(settings), "RemoveIPC=yes") || strings.Contains(string(linger), "RemoveIPC=yes"):
		return []string{"systemd will delete the data loaders' shared memory" + remedy}
	}
	return nil
}
