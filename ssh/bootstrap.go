package ssh

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
)

// The scripts that sh runs on the host.
var (
	//go:embed start.sh
	startScript string
	//go:embed install.sh
	installScript string
)

const (
	// maxChatterBytes is how much rc files may print.
	maxChatterBytes = 1 << 20
	uploadChunk     = 64 << 10
)

// A shell is sh on the host, which reads its script from the stream.
type shell struct {
	stream *Stream
	// token starts the lines that the scripts say, which sets them apart from chatter.
	token string
}

// bootstrap turns the shell at the far end of a stream into this program. It
// calls loggedIn when the shell first speaks.
func (l *login) bootstrap(ctx context.Context, stream *Stream, loggedIn func()) error {
	version, err := l.dialer.binaries.version()
	if err != nil {
		return unreadable(err)
	}
	sh := shell{stream, rand.Text()}
	settings := fmt.Sprintf("rt_token=%s rt_version=%s rt_display=%s\nset --", sh.token, version, placeholderDisplay)
	for _, arg := range l.args {
		settings += " " + quote(arg)
	}
	// Written before the login is through, the script costs no round trip.
	if err := sh.run(settings + "\n" + startScript); err != nil {
		return err
	}
	word, rest, err := sh.next()
	if err != nil {
		return err
	}
	loggedIn()
	switch word {
	case "ready":
		stream.Binary = rest
		return nil
	case "terminal":
		return &Error{Kind: BadSetup, problem: "the transport gives a terminal, which garbles a byte stream", advice: "leave -t out of --via"}
	}
	return l.install(ctx, sh, platformOf(rest))
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// install answers install.sh until a binary runs.
func (l *login) install(ctx context.Context, sh shell, p platform) error {
	paths, objections := l.dialer.binaries.candidates(p)
	if paths == nil {
		return noBinary(p, objections)
	}
	var offered binary
	var unfit []string
	for err := sh.run(installScript); ; {
		if err != nil {
			return err
		}
		l.extend()
		var word, rest string
		switch word, rest, err = sh.next(); word {
		case "offer":
			if len(paths) == 0 {
				return noBinary(p, objections)
			}
			if offered, err = l.dialer.binaries.load(paths[0]); err != nil {
				return unreadable(err)
			}
			paths, unfit = paths[1:], nil
			_, err = fmt.Fprintln(sh.stream.In, sh.token, offered.digest[:nameDigits], offered.size, offered.digest)
		case "queue":
			if err = l.unhurried(func() error { return l.permits.acquire(ctx, l.dialer.uploads) }); err == nil {
				_, err = fmt.Fprintln(sh.stream.In)
			}
		case "send":
			l.dialer.options.Progress(l.target, "uploading")
			err = l.upload(offered, sh.stream.In)
		case "unfit":
			unfit = append(unfit, lastWords(rest))
		case "unrunnable":
			// The loader repeats the upload's temporary name, which tells the user nothing.
			rest = regexp.MustCompile(`/\S*/part\.`+sh.token).ReplaceAllString(rest, "ranktop")
			objections = append(objections, fmt.Sprintf(`%s failed with "%s"`, l.dialer.binaries.describe(offered), lastWords(rest)))
		case "nowhere":
			return &Error{
				Kind: NoPlace, problem: "no folder can hold ranktop's binary (" + strings.Join(unfit, "; ") + ")",
				advice: "free some space, or set XDG_CACHE_HOME there to a folder of your own from which programs may run",
			}
		case "lacks":
			return &Error{Kind: BadSetup, problem: "it has no " + lastWords(rest) + " command", advice: "install coreutils or busybox there"}
		case "ready":
			sh.stream.Binary = rest
			return nil
		}
	}
}

func (l *login) upload(b binary, to io.Writer) error {
	file, err := os.Open(b.path)
	if err != nil {
		return unreadable(err)
	}
	defer file.Close()
	chunk := make([]byte, uploadChunk)
	for left := b.size; left > 0; left -= int64(len(chunk)) {
		chunk = chunk[:min(left, uploadChunk)]
		if _, err := io.ReadFull(file, chunk); err != nil {
			return unreadable(err)
		}
		if _, err := to.Write(chunk); err != nil {
			return err
		}
		l.extend()
		l.permits.renew()
	}
	return nil
}

func unreadable(err error) *Error {
	return &Error{Kind: BadSetup, problem: fmt.Sprintf("cannot read the binary to upload: %v", err)}
}

// run sends a script as one command, so that sh has read all of it before it
// starts. Comments and indentation stay here: bash reads a pipe byte by byte.
func (sh shell) run(script string) error {
	var text strings.Builder
	for line := range strings.Lines("{\n" + script + "}\n") {
		if line = strings.TrimLeft(line, "\t"); line[0] != '#' && line != "\n" {
			text.WriteString(line)
		}
	}
	_, err := sh.stream.In.WriteString(text.String())
	return err
}

// next returns the next line that a script says. It reads single bytes, since
// what follows "ready" belongs to the stream's user.
func (sh shell) next() (word, rest string, err error) {
	var line []byte
	var b [1]byte
	for range maxChatterBytes {
		if _, err := io.ReadFull(sh.stream.Out, b[:]); err != nil {
			return "", "", err
		}
		if b[0] != '\n' {
			line = append(line, b[0])
			continue
		}
		if said, ours := strings.CutPrefix(string(line), sh.token+" "); ours {
			word, rest, _ = strings.Cut(strings.TrimSuffix(said, "\r"), " ")
			return word, rest, nil
		}
		line = line[:0]
	}
	return "", "", &Error{
		Kind: BadSetup, problem: fmt.Sprintf("its login printed more than %d MiB", maxChatterBytes>>20),
		advice: "make its rc files quiet when there is no terminal, and see with CHECK",
	}
}
