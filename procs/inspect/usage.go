package inspect

import "time"

// Usage is what one worker, with all its descendants, takes from its host.
type Usage struct {
	CPU       time.Duration // in all so far; it never falls, even as children exit
	Memory    int64         // resident bytes, with pages shared after a fork counted once
	Ports     []int         // listening TCP ports, sorted
	Writing   bool          // it wrote to a regular file in the last few seconds
	Processes []Process
}

// Socket identifies a TCP socket on this host.
type Socket struct {
	UID   int
	Inode uint32
}
