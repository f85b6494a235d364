//go:build !linux

package supervisor

import "os"

func widen(*os.File) {}
