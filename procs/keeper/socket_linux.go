package keeper

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// socketName is abstract, so it needs no disk and goes with the agent.
func socketName(id string) string { return "@ranktop-" + id }

// socketsLike lists the names that begin with prefix.
func socketsLike(prefix string) []string {
	table, _ := os.ReadFile("/proc/net/unix") // without it none is found
	return slices.DeleteFunc(strings.Fields(string(table)), func(word string) bool { return !strings.HasPrefix(word, prefix) })
}

func removeSocket(string) {}

func peerUID(fd int) (int, error) {
	credentials, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(credentials.Uid), nil
}
