package wire

import (
	"io"
	"os"
)

const (
	maxBacklogInMemory = 8 << 20
	maxBacklogOnDisk   = 8 << 30
)

// backlog queues output frames: in memory, and past a limit in a nameless file.
type backlog struct {
	memory      []frame
	memoryBytes int64
	spool       *os.File
	head, tail  int64 // the part of the spool that is queued
	dropped     int64
}

func (b *backlog) bytes() int64 { return b.memoryBytes + b.tail - b.head }

func (b *backlog) push(f frame) {
	if b.head == b.tail && b.memoryBytes < maxBacklogInMemory {
		b.memory = append(b.memory, f)
		b.memoryBytes += int64(len(f))
		return
	}
	defer f.release()
	if b.spool == nil {
		if b.spool, _ = os.CreateTemp("", "ranktop-spool-"); b.spool != nil {
			_ = os.Remove(b.spool.Name())
		}
	}
	if b.spool != nil && b.tail < maxBacklogOnDisk {
		if _, err := b.spool.WriteAt(f, b.tail); err == nil {
			b.tail += int64(len(f))
			return
		}
	}
	b.dropped += int64(len(f) - frameHeaderSize - outputHeaderSize)
}

// pop returns the oldest frame, or nil when the spool has become unreadable.
func (b *backlog) pop() frame {
	if len(b.memory) > 0 {
		f := pop(&b.memory)
		b.memoryBytes -= int64(len(f))
		return f
	}
	f, err := readFrame(io.NewSectionReader(b.spool, b.head, b.tail-b.head))
	if b.head += int64(len(f)); err != nil {
		b.dropped += b.tail - b.head
	}
	if err != nil || b.head == b.tail {
		b.close()
	}
	return f
}

// close gives the spool's disk space back.
func (b *backlog) close() {
	if b.spool != nil {
		b.spool.Close()
	}
	b.spool, b.head, b.tail = nil, 0, 0
}
