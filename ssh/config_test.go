package ssh

import (
	"os"
	"path/filepath"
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

	c := &configSketch{keywords: map[string]bool{}, home: home, files: map[string]bool{}}
	c.include("config", folder, []string{"*"})
	for name, want := range map[string]bool{"box": true, "gpu1": true, "gpu10": false, "lab1": false} {
		assert.Equal(t, want, c.mayRedirect(name), name)
	}
	c.read("Match user ada\n ProxyCommand ssh -W %h:%p gate\n", folder, nil)
	assert.True(t, c.mayRedirect("lab1"))
}
