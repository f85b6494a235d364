package machine

import "golang.org/x/sys/unix"

// FreeSpace is the bytes that a user may still store on a path's file system, or -1 if that cannot be told.
func FreeSpace(path string) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil || stat.Blocks == 0 {
		return -1
	}
	return int64(stat.Bavail) * int64(stat.Bsize) //nolint:unconvert // its type differs by platform
}

// Writable reports whether this user may make files in a folder.
func Writable(folder string) bool { return unix.Access(folder, unix.W_OK) == nil }
