package preload

import (
	"os"
	"syscall"
)

func diesWithParent() *syscall.SysProcAttr { return nil }

func socketPair() (ours, theirs *os.File, err error) {
	return nil, nil, Refusal("--preload needs Linux, where an agent can adopt forked workers; run without it")
}
