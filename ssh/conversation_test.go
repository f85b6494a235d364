package ssh

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/lab"
	"ranktop/testdata/need"
)

// A person gives a list of answers in order.
type person struct {
	t       *testing.T
	answers []string
	thinks  time.Duration

	busy  sync.Mutex
	asked []Prompt
}

func (p *person) prompt(_ context.Context, prompt Prompt) (string, error) {
	if !assert.True(p.t, p.busy.TryLock(), "two prompts at once") {
		p.busy.Lock()
	}
	defer p.busy.Unlock()
	time.Sleep(p.thinks)
	p.asked = append(p.asked, prompt)
	if len(p.asked) > len(p.answers) {
		return "", errors.New("too many questions: " + prompt.Text)
	}
	return p.answers[len(p.asked)-1], nil
}

func answering(t *testing.T, answers ...string) (*person, *testDialer) {
	p := &person{t: t, answers: answers, thinks: 200 * time.Millisecond}
	t.Cleanup(func() { assert.Len(t, p.asked, len(answers), "%+v", p.asked) })
	return p, newDialer(t, Options{Prompt: p.prompt})
}

func TestPasswords(t *testing.T) {
	lab.OnHead(t, 4, func(l *lab.Lab) {
		const secret = "correct 'horse'"
		l.AddUser(lab.User{Name: "ada", Password: secret})
		l.ConfigureSSHD("AuthenticationMethods password")
		ada := Target{Name: "lab1", User: "ada"}

		assert.Contains(t, newDialer(t, Options{}).fails(ada, NeedsAnswer, false), "ada@lab1's password:")
		gone := errors.New("the user left")
		_, err := newDialer(t, Options{Prompt: func(context.Context, Prompt) (string, error) { return "", gone }}).Dial(t.Context(), ada)
		assert.ErrorIs(t, err, gone)
		assert.NotContains(t, l.SSHDLog("lab1"), "Failed", "no empty password is tried")

		p, d := answering(t, "wrong", secret, "")
		d.echo(ada)
		d.echo(ada)
		assert.Equal(t, Prompt{Host: "lab1", Text: "ada@lab1's password:"}, p.asked[1])
		d.echoAll("ada", "lab2", "lab3", "lab4")
		assert.Contains(t, p.asked[2].Text, "Enter alone sends the password of lab1")

		// Without that consent, each host is asked about.
		_, d = answering(t, secret, secret)
		d.echoAll("ada", "lab1", "lab2")
	})
}

func TestTheTimeoutWaitsForThePerson(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, d := answering(t, "secret")
		p.thinks = 2 * d.options.Timeout
		l := &login{dialer: d.Dialer, target: lab1, deadline: time.NewTimer(d.options.Timeout)}
		started := time.Now()
		_, err := l.listenForQuestions(t.Context(), nil).answer(t.Context(), question{Text: "Password:"})
		require.NoError(t, err)
		require.Equal(t, p.thinks+d.options.Timeout, (<-l.deadline.C).Sub(started))
	})
}

func TestAJumpHostAsksOnceForAllBehindIt(t *testing.T) {
	lab.OnHead(t, 2, func(l *lab.Lab) {
		run(t, "ssh-keygen", "-q", "-p", "-a1", "-N", "open sesame", "-f", l.Key())
		run(t, "sed", "-i", "/^lab1,/d", l.KnownHosts())
		l.ConfigureSSH("StrictHostKeyChecking ask", "Host node*", "HostName lab2", "ProxyJump lab1")

		nobody := newDialer(t, Options{})
		assert.Contains(t, nobody.fails(lab1, UnknownKey, false), "SHA256:")
		assert.Contains(t, nobody.fails(lab2, NeedsAnswer, false), "Enter passphrase")
		_, wary := answering(t, "no")
		wary.fails(lab1, UnknownKey, false)

		p, d := answering(t, "yes", "open sesame")
		d.echoAll("", names("node%d", 5)...)
		assert.Equal(t, []bool{true, false}, []bool{p.asked[0].Echo, p.asked[1].Echo})
		assert.Contains(t, p.asked[0].Text, "The authenticity of host 'lab1")
	})
}

func TestOneTimeCodesAreNeverReplayed(t *testing.T) {
	lab.OnHead(t, 1, func(l *lab.Lab) {
		if found, _ := filepath.Glob("/usr/lib/*/security/pam_oath.so"); found == nil {
			need.Missing(t, "libpam-oath is not installed")
		}
		// The secret of RFC 4226's appendix D, whose codes follow.
		tokens := filepath.Join(l.Shared, "tokens")
		write(t, tokens, "HOTP ada - 3132333435363738393031323334353637383930\n")
		l.AddUser(lab.User{Name: "ada", Password: "secret"})
		l.ConfigurePAM("auth required pam_unix.so", "auth required pam_oath.so usersfile="+tokens,
			"account required pam_permit.so", "session required pam_permit.so")
		l.ConfigureSSHD("UsePAM yes", "AuthenticationMethods keyboard-interactive")

		p, d := answering(t, "secret", "755224", "287082")
		d.echoAll("ada", "lab1", "lab1")
		assert.Contains(t, p.asked[2].Text, "One-time password")

		l.ConfigureSSH("ControlMaster auto", "ControlPersist yes", "ControlPath "+l.Shared+"/%h")
		_, d = answering(t, "secret", "359152")
		d.echoAll("ada", "lab1", "lab1", "lab1")
	})
}

func TestTheUsersOwnAskpassIsLeftInPlace(t *testing.T) {
	lab.OnHead(t, 1, func(l *lab.Lab) {
		run(t, "ssh-keygen", "-q", "-p", "-a1", "-N", "open sesame", "-f", l.Key())
		t.Setenv("SSH_ASKPASS", filepath.Join(l.Shared, "askpass"))
		t.Setenv("SSH_ASKPASS_REQUIRE", "force")
		write(t, os.Getenv("SSH_ASKPASS"), "#!/bin/sh\necho open sesame\n")
		newDialer(t, Options{}).echo(lab1)
	})
}

func TestWhichAnswersAreGivenAgain(t *testing.T) {
	for _, c := range []struct {
		question, answer    string
		sameHost, otherHost bool
	}{
		{"ada@gate's password: ", "secret", true, true},
		{"(ada@gate) Password: ", "secret", true, true},
		{"Password: ", "secret", true, false},
		{"Enter passphrase for key '/k': ", "secret", true, true},
		{"ada@gate's password: ", "pin123456", false, false},
		{"ada@gate's password: ", "pin" + strings.Repeat("cbde", 11), false, false},
		{"(ada@gate) Password + OTP: ", "secret", false, false},
		{"(ada@gate) Verification code: ", "1", false, false},
		{"(ada@gate) Enter passphrase for key '/k': ", "secret", false, false},
		{"(ada@gate) ada@lab1's password: ", "secret", false, false},
	} {
		var a answers
		q := question{Text: c.question}
		a.confirm(topicOf(q, lab1), c.answer, "lab1")
		_, sameHost := a.recall(topicOf(q, lab1))
		_, otherHost := a.recall(topicOf(q, lab2))
		assert.Equal(t, []bool{c.sameHost, c.otherHost}, []bool{sameHost, otherHost}, "%+v", c)
	}
}

func TestARefusedPasswordIsSharedNoFurther(t *testing.T) {
	var a answers
	a.share(credential{"lab1", "secret"})
	a.refute(topicOf(question{Text: "ada@lab2's password: "}, lab2), "secret")
	_, known := a.recall(topicOf(question{Text: "ada@lab3's password: "}, lab3))
	require.False(t, known)
}
