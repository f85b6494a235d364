package ledger

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

func TestNamesThatOthersControlArePassedOver(t *testing.T) {
	need.Root(t)
	stem := filepath.Join(t.TempDir(), "agents")
	require.NoError(t, os.Mkdir(stem, 0o700))
	require.NoError(t, os.Chown(stem, 4321, 4321))
	require.NoError(t, os.Symlink(t.TempDir(), stem+".2"))
	require.NoError(t, os.Mkdir(stem+".3", 0o700))
	require.NoError(t, os.Chmod(stem+".3", 0o777))
	for range 2 {
		folder, err := privateFolder(stem)
		require.NoError(t, err)
		require.Equal(t, stem+".4", folder)
	}
}
