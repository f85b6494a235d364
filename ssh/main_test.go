package ssh

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

// TestMain lets the test binary stand in for ranktop. syscall.Exit skips the
// second for which a program built with -race lingers.
func TestMain(m *testing.M) {
	if code, handled := AskpassMain(os.Args[1:]); handled {
		syscall.Exit(code)
	}
	switch os.Args[min(1, len(os.Args)-1)] {
	case "echo":
		fmt.Println("hello")
		_, _ = io.Copy(os.Stdout, struct{ io.Reader }{os.Stdin})
		syscall.Exit(0)
	case "shell":
		panic(syscall.Exec("/bin/sh", []string{"sh", "-c", os.Args[2]}, os.Environ()))
	}
	os.Exit(m.Run())
}

// A testDialer counts its uploads.
type testDialer struct {
	*Dialer
	t       *testing.T
	uploads atomic.Int32
}

func newDialer(t *testing.T, options Options) *testDialer {
	d := &testDialer{t: t}
	options.Progress = func(_ Target, what string) {
		if what == "uploading" {
			d.uploads.Add(1)
		}
	}
	options.Timeout = cmp.Or(options.Timeout, need.Patience)
	d.Dialer = NewDialer(options)
	d.patience = need.Patience // a slow login is no dead host
	t.Cleanup(d.Close)
	return d
}

// echo dials a target, checks that bytes of all values pass both ways and
// that nothing else does, and returns the path of the binary.
func (d *testDialer) echo(target Target) string {
	d.t.Helper()
	stream, err := d.Dial(d.t.Context(), target, "echo")
	if !assert.NoError(d.t, err) {
		return ""
	}
	defer stream.Kill()
	sent := make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	sent = append([]byte("\n~.\r\n\x03\x04"), sent...)
	go func() { _, _ = stream.In.Write(sent) }()
	want := append([]byte("hello\n"), sent...)
	got := make([]byte, len(want))
	assert.NoError(d.t, stream.Out.SetReadDeadline(time.Now().Add(need.Patience)))
	_, err = io.ReadFull(stream.Out, got)
	assert.NoError(d.t, err, stream.Stderr())
	assert.True(d.t, bytes.Equal(want, got), "the stream garbles bytes; it starts with %q", got[:20])
	stream.In.Close()
	rest, err := io.ReadAll(stream.Out)
	assert.NoError(d.t, err)
	assert.Empty(d.t, rest)
	return stream.Binary
}

func (d *testDialer) echoAll(user string, hosts ...string) {
	var all sync.WaitGroup
	for _, host := range hosts {
		all.Go(func() { d.echo(Target{Name: host, User: user}) })
	}
	all.Wait()
}

// start runs a script at the far end, and returns once it has printed a line.
func (d *testDialer) start(target Target, script string) (*Stream, string) {
	d.t.Helper()
	stream, err := d.Dial(d.t.Context(), target, "shell", script)
	require.NoError(d.t, err)
	d.t.Cleanup(stream.Kill)
	line, err := bufio.NewReader(stream.Out).ReadString('\n')
	require.NoError(d.t, err, stream.Stderr())
	return stream, line[:len(line)-1]
}

// fails dials a target and returns the text of its error.
func (d *testDialer) fails(target Target, kind Kind, retryable bool) string {
	d.t.Helper()
	_, err := d.Dial(d.t.Context(), target, "echo")
	var failure *Error
	require.ErrorAs(d.t, err, &failure)
	assert.Equal(d.t, kind, failure.Kind, err)
	assert.Equal(d.t, retryable, Retryable(err), err)
	assert.Contains(d.t, err.Error(), "host "+target.Name+": ")
	assert.NotContains(d.t, err.Error(), "\n")
	d.t.Log(err)
	return err.Error()
}

func run(t *testing.T, name string, args ...string) {
	t.Helper()
	out, err := exec.Command(name, args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o755))
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, need.Patience, 20*time.Millisecond, what)
}

var lab1, lab2, lab3 = Target{Name: "lab1"}, Target{Name: "lab2"}, Target{Name: "lab3"}
