package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"
)

// release is set by the Makefile.
var release string

func version() string {
	built := "unknown"
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		built = info.Main.Version
	}
	return cmp.Or(release, built) + " " + runtime.GOOS + "/" + runtime.GOARCH
}
