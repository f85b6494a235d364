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

// A configSketch is a rough reading of the ssh config. It decides only whether
// ssh is worth asking: `ssh -G` adds a fifth to the work of a login.
type configSketch struct {
	// keywords are those that appear anywhere, in lower case.
	keywords map[string]bool
	// aliases and patterns are the words after Host that may lead a name to
	// another sshd, in lower case. A cluster may have an alias for each host.
	aliases, patterns map[string]bool

	home  string
	files map[string]bool
}

func newSketch(home string) *configSketch {
	return &configSketch{keywords: map[string]bool{}, aliases: map[string]bool{}, patterns: map[string]bool{}, home: home, files: map[string]bool{}}
}

func sketchConfig() *configSketch {
	home, _ := os.UserHomeDir()
	c := newSketch(home)
	c.include("config", filepath.Join(home, ".ssh"), []string{"*"})
	c.include("ssh_config", "/etc/ssh", []string{"*"})
	return c
}

// include reads the files of a glob, from within a block for the given hosts.
func (c *configSketch) include(glob, folder string, hosts []string) {
	if rest, inHome := strings.CutPrefix(glob, "~/"); inHome {
		glob = filepath.Join(c.home, rest)
	} else if !filepath.IsAbs(glob) {
		glob = filepath.Join(folder, glob)
	}
	paths, _ := filepath.Glob(glob)
	for _, path := range paths {
		if !c.files[path] {
			c.files[path] = true
			text, _ := os.ReadFile(path) // ssh reports what it cannot read
			c.read(string(text), folder, hosts)
		}
	}
}

func (c *configSketch) read(text, folder string, hosts []string) {
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		words, _ := splitWords(strings.Replace(line, "=", " ", 1))
		if len(words) == 0 {
			continue
		}
		keyword := strings.ToLower(words[0])
		c.keywords[keyword] = true
		switch keyword {
		case "host":
			hosts = words[1:]
		case "match":
			hosts = []string{"*"}
		case "hostname", "proxyjump", "proxycommand":
			c.redirect(hosts)
		case "include":
			for _, glob := range words[1:] {
				c.include(glob, folder, hosts)
			}
		}
	}
}

func (c *configSketch) redirect(hosts []string) {
	for _, host := range hosts {
		if host = strings.ToLower(host); strings.ContainsAny(host, "*?") {
			c.patterns[host] = true
		} else {
			c.aliases[host] = true
		}
	}
}

func (c *configSketch) mayRedirect(name string) bool {
	name = strings.ToLower(name)
	for pattern := range c.patterns {
		if matches, _ := filepath.Match(pattern, name); matches {
			return true
		}
	}
	return c.aliases[name]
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
