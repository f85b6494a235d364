package ssh

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// configKeywords returns the keywords, in lower case, that appear anywhere in the
// ssh config. It decides only whether ssh is worth asking: `ssh -G` for every
// host would add a sixth to the cost of logging in.
func configKeywords() map[string]bool {
	home, _ := os.UserHomeDir()
	keywords, seen := map[string]bool{}, map[string]bool{}
	var scan func(pattern, folder string)
	scan = func(pattern, folder string) {
		if rest, inHome := strings.CutPrefix(pattern, "~/"); inHome {
			pattern = filepath.Join(home, rest)
		} else if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(folder, pattern)
		}
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			if seen[path] {
				continue
			}
			seen[path] = true
			text, _ := os.ReadFile(path) // ssh reports what it cannot read
			for line := range strings.Lines(string(text)) {
				words, _ := splitWords(strings.Replace(line, "=", " ", 1))
				if len(words) == 0 {
					continue
				}
				keyword := strings.ToLower(words[0])
				keywords[keyword] = true
				if keyword == "include" {
					for _, included := range words[1:] {
						scan(included, folder)
					}
				}
			}
		}
	}
	scan("config", filepath.Join(home, ".ssh"))
	scan("ssh_config", "/etc/ssh")
	return keywords
}

// mayRedirect reports whether the config can lead different names to one sshd.
func mayRedirect(keywords map[string]bool) bool {
	return keywords["hostname"] || keywords["proxyjump"] || keywords["proxycommand"]
}

// firstServer names the sshd that a login to t meets first.
func firstServer(ctx context.Context, t Target) string {
	cmd := exec.CommandContext(ctx, "ssh", append([]string{"-G"}, t.sshArguments()...)...)
	cmd.WaitDelay = time.Second // a "Match exec" may leave a child behind
	out, err := cmd.Output()
	if err != nil {
		return t.address() // the login will report it
	}
	settings := map[string]string{}
	for line := range strings.Lines(string(out)) {
		keyword, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[keyword] = value
	}
	if jump, _, _ := strings.Cut(settings["proxyjump"], ","); jump != "" {
		return jump
	}
	// The command still has its %h, so it is the same for all hosts behind one gateway.
	if command := settings["proxycommand"]; strings.Contains(command, "ssh ") {
		return command
	}
	return net.JoinHostPort(settings["hostname"], settings["port"])
}
