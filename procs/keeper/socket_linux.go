package keeper

import "golang.org/x/sys/unix"

// socketName is abstract, so it needs no disk and goes with the agent.
func socketName(id string) string { return "@ranktop-" + id }

func removeSocket(string) {}

func peerUID(fd int) (int, error) {
	credentials, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(credentials.Uid), nil
}
