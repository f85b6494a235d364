package keeper

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func socketName(id string) string { return "/tmp/ranktop-" + id + ".sock" }

// socketsLike lists the names that begin with prefix.
func socketsLike(prefix string) []string {
	names, _ := filepath.Glob(prefix + "*") // an ID is no malformed pattern
	return names
}

func removeSocket(id string) { _ = os.Remove(socketName(id)) }

func peerUID(fd int) (int, error) {
	credentials, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(credentials.Uid), nil
}
