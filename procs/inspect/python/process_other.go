//go:build !linux

package python

func (process) readBlocks([]uint64, []byte) (int, error) { return 0, errNeedsLinux }
