package ssh

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Kind is why a dial failed.
type Kind string

// The kinds of failure.
const (
	UnknownKey   Kind = "unknown host key"
	ChangedKey   Kind = "changed host key"
	LoginRefused Kind = "login refused"
	NeedsAnswer  Kind = "needs an answer" // ssh asked, and nobody answered
	UnknownName  Kind = "unknown name"
	ClosedPort   Kind = "closed port"
	Unreachable  Kind = "unreachable"
	Dropped      Kind = "dropped" // before the server's greeting
	Disconnected Kind = "disconnected"
	TimedOut     Kind = "timed out"
	NoPlace      Kind = "no place for the binary"
	NoBinary     Kind = "no binary for the host"
	BadSetup     Kind = "bad setup"
	Ended        Kind = "transport ended" // for a reason that only its own words give
)

// passes reports whether a failure may go away by itself.
func (k Kind) passes(reachedBefore bool) bool {
	switch k {
	case ClosedPort, Unreachable, Dropped, Disconnected, TimedOut:
		return true
	case UnknownName, Ended:
		return reachedBefore // so it is the network, and no typing mistake
	}
	return false
}

// Error is a failed dial. Its text is one line that is safe to print.
type Error struct {
	Host string
	Kind Kind

	problem, advice string
	speaker, said   string // the transport's name and its last words
	cause           error
	retryable       bool
}

func (e *Error) Error() string {
	text := fmt.Sprintf("host %s: %s", e.Host, e.problem)
	if e.said != "" {
		text += fmt.Sprintf(` (%s said "%s")`, e.speaker, lastWords(e.said))
	}
	if e.advice != "" {
		text += "; " + e.advice
	}
	return text
}

// Unwrap returns the error of Options.Prompt, if that was the cause.
func (e *Error) Unwrap() error { return e.cause }

// Retryable reports whether dialling again may succeed without the user's help.
func Retryable(err error) bool {
	failure, failed := errors.AsType[*Error](err)
	return failed && failure.retryable
}

// lastWords puts the last lines of a text on one short line.
func lastWords(text string) string {
	const maxLines, maxRunes = 5, 500
	lines := strings.Split(printable(text), "\n")
	words := []rune(strings.Join(strings.Fields(strings.Join(lines[max(0, len(lines)-maxLines):], " ")), " "))
	return string(words[max(0, len(words)-maxRunes):])
}

// A symptom ties ssh's words to a failure. In advice, CHECK stands for a command that tries the login.
type symptom struct {
	kind            Kind
	words           []string
	problem, advice string
}

// symptoms has causes before their effects: when a jump host fails, the ssh
// behind it also reports a closed connection.
var symptoms = []symptom{
	{ChangedKey, []string{"HOST IDENTIFICATION HAS CHANGED", "REVOKED HOST KEY"},
		"its host key has changed", "ask its administrator whether it should have, and only then remove the old key with ssh-keygen -R"},
	{UnknownKey, []string{"Host key verification failed", hostKeyQuestion},
		"its host key is not known", "run CHECK, compare the fingerprint and accept it, or add the key to known_hosts"},
	{LoginRefused, []string{"Permission denied (", "Too many authentication failures", "Access denied"},
		"the login was refused", "check the user and key with CHECK; ssh-copy-id installs a key"},
	{UnknownName, []string{"Could not resolve hostname", "Name or service not known", "Temporary failure in name resolution"},
		"the name cannot be resolved", "check its spelling, or give it a HostName in ~/.ssh/config"},
	{ClosedPort, []string{"Connection refused"},
		"nothing listens on its SSH port", "start sshd there, or give the right port with port=N"},
	{TimedOut, []string{"timed out"}, "it did not answer", "check that it is up with CHECK"},
	{Unreachable, []string{"No route to host", "Network is unreachable", "Host is down", "forwarding failed"},
		"it cannot be reached", "check that it is up and that you are on its network, with CHECK"},
	{Dropped, []string{"_exchange_identification"},
		"the connection was dropped before the login", "sshd may be overloaded or blocking this machine, or a proxy failed; try CHECK"},
	{Disconnected, []string{"Connection closed", "Connection reset", "closed by remote host", "Broken pipe", "not responding"},
		"the connection broke", "try CHECK"},
}

// diagnose explains a transport that ended with the given words.
func diagnose(said string) *Error {
	for _, s := range symptoms {
		if slices.ContainsFunc(s.words, func(words string) bool { return strings.Contains(said, words) }) {
			return &Error{Kind: s.kind, problem: s.problem, advice: s.advice, said: said}
		}
	}
	return ended(Ended, said)
}

func ended(kind Kind, said string) *Error {
	return &Error{Kind: kind, problem: "the login ended before ranktop started", advice: "try CHECK", said: said}
}
