package ssh

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A transport is a command whose standard input and output become those of sh on a host.
type transport struct {
	argv, env []string
	// mayAsk is set when the command is ssh, or may run it.
	mayAsk bool
	// check is a command line with which the user can try the same login.
	check string
}

func (d *Dialer) transport(t Target, avoidMaster bool) (transport, error) {
	switch {
	case t.Name == "" || strings.HasPrefix(t.Name, "-"):
		return transport{}, fmt.Errorf("%q is not a host name", t.Name)
	case d.options.Via != "":
		return viaTransport(d.options.Via, t)
	case d.options.Slurm:
		return srunTransport(t, d.jobGPUs()[t.Name]), nil
	}
	return sshTransport(t, d.config().keywords, avoidMaster), nil
}

func (t Target) address() string {
	return net.JoinHostPort(t.Name, strconv.Itoa(t.Port))
}

// sshArguments forces nothing that the host list leaves to the ssh config.
func (t Target) sshArguments() []string {
	var args []string
	if t.User != "" {
		args = append(args, "-l", t.User)
	}
	if t.Port != 0 {
		args = append(args, "-p", strconv.Itoa(t.Port))
	}
	return append(args, t.Name)
}

func sshTransport(t Target, keywords map[string]bool, avoidMaster bool) transport {
	// A terminal would garble the stream, forwarded ports would clash from the
	// second host on, and a quiet ssh would not say why it fails.
	argv := []string{"ssh", "-T", "-x", "-oClearAllForwardings=yes", "-oPermitLocalCommand=no", "-oLogLevel=INFO"}
	// An older ssh refuses these, so they are overridden only where they are used.
	for _, option := range []string{"RemoteCommand=none", "SessionType=default", "StdinNull=no", "ForkAfterAuthentication=no"} {
		if keyword, _, _ := strings.Cut(option, "="); keywords[strings.ToLower(keyword)] {
			argv = append(argv, "-o"+option)
		}
	}
	if avoidMaster {
		argv = append(argv, "-oControlPath=none")
	}
	return transport{
		// Every login shell can read these two words; the script follows on standard input.
		argv: slices.Concat(argv, t.sshArguments(), []string{"exec sh"}), env: os.Environ(), mayAsk: true,
		check: "ssh " + strings.Join(t.sshArguments(), " ") + " true",
	}
}

func viaTransport(via string, t Target) (transport, error) {
	argv, err := splitWords(via)
	switch {
	case err != nil:
		return transport{}, fmt.Errorf("--via %q: %w", via, err)
	case !strings.Contains(via, "{host}"):
		return transport{}, fmt.Errorf("--via %q lacks {host}; write it as in 'kubectl exec -i {host} --'", via)
	case strings.Contains(via, "{user}") != (t.User != ""), strings.Contains(via, "{port}") != (t.Port != 0):
		return transport{}, errors.New("--via needs {user} and {port} when the host list gives a user and a port, and only then")
	}
	fill := strings.NewReplacer("{host}", t.Name, "{user}", t.User, "{port}", strconv.Itoa(t.Port))
	for i, word := range argv {
		argv[i] = fill.Replace(word)
	}
	// One word reads the same whether or not the command hands it to a shell.
	return transport{argv: append(argv, "sh"), env: os.Environ(), mayAsk: true, check: fill.Replace(via) + " true"}, nil
}

// splitWords splits at spaces, honouring quotes and backslashes and expanding nothing.
func splitWords(line string) ([]string, error) {
	var (
		words           []string
		word            strings.Builder
		quote           rune
		inWord, escaped bool
	)
	for _, r := range line + " " {
		switch {
		case escaped:
			word.WriteRune(r)
			escaped = false
		case r == '\\' && quote != '\'':
			inWord, escaped = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			inWord, quote = true, r
		case quote != 0 || !unicode.IsSpace(r):
			word.WriteRune(r)
			inWord = true
		case inWord:
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	if inWord {
		return nil, errors.New("it ends inside a quote or after a backslash")
	}
	return words, nil
}
