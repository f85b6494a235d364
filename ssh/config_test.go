package ssh

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheSketchFindsTheNamesThatAConfigRedirects(t *testing.T) {
	home := t.TempDir()
	folder := filepath.Join(home, ".ssh")
	require.NoError(t, os.Mkdir(folder, 0o700))
	write(t, filepath.Join(folder, "config"), "Host box # ada's\r\n\tHostName=10.0.0.1\nHost lab*\n User ada\n# ProxyJump gate\nHost gpu?\n Include *.conf\n")
	write(t, filepath.Join(folder, "a.conf"), "PROXYJUMP gate\nInclude ~/.ssh/config\n")

	c := newSketch(home)
	c.include("config", folder, []string{"*"})
	for name, want := range map[string]bool{"box": true, "gpu1": true, "gpu10": false, "lab1": false} {
		assert.Equal(t, want, c.mayRedirect(name), name)
	}
	c.read("Match user ada\n ProxyCommand ssh -W %h:%p gate\n", folder, nil)
	assert.True(t, c.mayRedirect("lab1"))
}

func TestSSHIsAskedOnlyWhenALoginCouldStart(t *testing.T) {
	d := newDialer(t, Options{})
	d.config = func() *configSketch { return &configSketch{aliases: map[string]bool{"lab1": true}} }
	for range loginsInAll {
		d.logins <- struct{}{}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := d.serverGate(ctx, lab1)
	require.ErrorIs(t, err, context.Canceled)
	_, err = d.serverGate(ctx, lab2)
	require.NoError(t, err, "a name that the config leaves alone needs no asking")
}

func FuzzSketch(f *testing.F) {
	f.Add("Host a b? [ # c\r\n\tHostName=\"d\nMatch\n=\nProxyJump e")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(strings.NewReplacer(`\`, "", `"`, "", "'", "").Replace(text)), "include") {
			t.Skip("it could name any file")
		}
		c := newSketch("")
		c.read(text+"\nHost Box\nHostName h\n", "", nil)
		require.True(t, c.mayRedirect("box"))
	})
}
