package ssh

import (
	"strings"
	"sync"
	"time"
)

// hostKeyQuestion is how ssh starts to ask about a key that it does not know.
const hostKeyQuestion = "The authenticity of host "

type topicKind int

const (
	oneTime topicKind = iota // a second factor, or anything not recognised
	hostKey
	passphrase
	password
)

// A topic identifies a question: equal topics ask for the same thing.
type topic struct {
	kind topicKind
	text string
	// target is set when the text does not say who is asking.
	target Target
}

// topicOf relies on ssh putting "(user@host) " before each question that a
// server words, so that no server can pose as ssh or as another server.
func topicOf(q question, t Target) topic {
	text := strings.TrimSpace(q.Text)
	asker, asked, labelled := strings.Cut(text, ") ")
	labelled = labelled && strings.HasPrefix(asker, "(") && strings.Contains(asker, "@")
	switch {
	case labelled && strings.EqualFold(asked, "password:"):
		return topic{kind: password, text: text}
	case labelled:
		return topic{kind: oneTime, text: text}
	case strings.HasSuffix(text, "'s password:") && strings.Count(text, " ") == 1:
		return topic{kind: password, text: text}
	case strings.HasPrefix(text, "Enter passphrase for "):
		return topic{kind: passphrase, text: text}
	case strings.Contains(text, "(yes/no"), strings.HasPrefix(text, "Please type 'yes'"):
		if !strings.HasPrefix(text, hostKeyQuestion) {
			return topic{kind: hostKey, text: text, target: t}
		}
		return topic{kind: hostKey, text: text}
	case strings.EqualFold(text, "password:"):
		return topic{kind: password, text: text, target: t}
	}
	return topic{kind: oneTime, text: text, target: t}
}

// answers holds, in memory alone, what the user need not be asked again.
type answers struct {
	mu     sync.Mutex
	known  map[topic]string
	passed map[topic]time.Time // when a login last got past the question
	// latest is the last password that worked, and shared one that the user lets every host have.
	latest, shared credential
}

type credential struct{ host, password string }

func (a *answers) clear() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.known, a.latest, a.shared = nil, credential{}, credential{}
}

func (a *answers) recall(about topic) (answer string, known bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if answer, known = a.known[about]; !known && about.kind == password {
		return a.shared.password, a.shared.password != ""
	}
	return answer, known
}

// decide keeps the user's word on a host key, whose fingerprint is part of the topic.
func (a *answers) decide(about topic, answer string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if strings.HasPrefix(about.text, hostKeyQuestion) && (strings.EqualFold(answer, "yes") || strings.EqualFold(answer, "no")) {
		a.keep(about, answer)
	}
}

// confirm records an answer with which a login succeeded.
func (a *answers) confirm(about topic, answer, host string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.passed == nil {
		a.passed = map[topic]time.Time{}
	}
	a.passed[about] = time.Now()
	switch {
	case about.kind == passphrase:
		a.keep(about, answer)
	case about.kind == password && answer != "" && !endsInCode(answer):
		a.keep(about, answer)
		a.latest = credential{host, answer}
	}
}

func (a *answers) keep(about topic, answer string) {
	if a.known == nil {
		a.known = map[topic]string{}
	}
	a.known[about] = answer
}

// refute drops an answer that was refused, before it locks an account.
func (a *answers) refute(about topic, answer string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.known[about] == answer {
		delete(a.known, about)
	}
	if a.shared.password == answer {
		a.shared = credential{}
	}
}

func (a *answers) passedSince(about topic, since time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.passed[about].After(since)
}

// offer returns another host's password, which only the user may choose to send:
// whoever runs a host can read the passwords that it is given.
func (a *answers) offer(about topic) (credential, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.latest, about.kind == password && a.latest.password != ""
}

func (a *answers) share(c credential) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.shared = c
}

// endsInCode spots sites that take a PIN and a token's digits, or a YubiKey's
// letters, at an ordinary password prompt.
func endsInCode(answer string) bool {
	trailing := func(alphabet string) int { return len(answer) - len(strings.TrimRight(answer, alphabet)) }
	return trailing("0123456789") >= 6 || trailing("cbdefghijklnrtuv") >= 32
}
