package python

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
)

const (
	// blockSize divides every page size, so a block is mapped wholly or not at all.
	blockSize = 512
	maxBlocks = 64 << 10
	// maxHints bounds the blocks that are fetched ahead.
	maxHints = 2048
	// maxWork bounds the bytes that one call looks at, repeats included, and so its time.
	maxWork = 64 << 20
)

var (
	errTorn     = errors.New("the interpreter's memory kept changing while it was read, or its build has an unknown layout")
	errTooLarge = errors.New("the interpreter's stacks are too large to read")
)

// memory is another process's address space.
type memory interface {
	// readBlocks copies the blocks at the addresses into consecutive parts of
	// dst. It returns how many it copied before one that is not mapped.
	readBlocks(addresses []uint64, dst []byte) (int, error)
}

// snapshot is a copy of the blocks of memory that one call needs.
//
// Only addresses are remembered from call to call, never contents: CPython
// reuses the address of a freed code object at once. Fetching the last call's
// blocks in one system call is nearly as cheap, and cannot be stale.
//
// The first failure sticks in err, and later reads give zeros.
type snapshot struct {
	memory    memory
	addresses []uint64
	used      []bool
	data      []byte
	slots     map[uint64]int
	joined    []byte
	work      int
	err       error
}

var snapshots = sync.Pool{New: func() any { return &snapshot{slots: map[uint64]int{}} }}

func takeSnapshot(memory memory, hints []uint64) *snapshot {
	m := snapshots.Get().(*snapshot)
	m.memory, m.work = memory, 0
	m.reset(hints)
	return m
}

func (m *snapshot) release() {
	if len(m.addresses) <= maxHints {
		snapshots.Put(m)
	}
}

func (m *snapshot) reset(hints []uint64) {
	m.addresses, m.used, m.data, m.err = m.addresses[:0], m.used[:0], m.data[:0], nil
	clear(m.slots)
	for len(hints) > 0 && m.err == nil {
		hints = hints[min(m.fetch(hints)+1, len(hints)):] // past a block that was unmapped since
	}
}

// refresh replaces the copy with a newer one.
func (m *snapshot) refresh() {
	m.reset(slices.Clone(m.addresses[:min(len(m.addresses), maxHints)]))
}

// appendUsed adds the blocks that were read from, as hints for the next call.
func (m *snapshot) appendUsed(hints []uint64) []uint64 {
	for slot, address := range m.addresses {
		if m.used[slot] && len(hints) < maxHints {
			hints = append(hints, address)
		}
	}
	return hints
}

func (m *snapshot) fail(err error) {
	if m.err == nil {
		m.err = err
	}
}

// require marks the copy as torn unless something holds that holds in every interpreter.
func (m *snapshot) require(invariant bool) bool {
	if !invariant {
		m.fail(errTorn)
	}
	return m.err == nil
}

// forgiveTear clears a failure to read something that a stack can do without, and reports whether there was one.
func (m *snapshot) forgiveTear() bool {
	torn := errors.Is(m.err, errTorn)
	if torn {
		m.err = nil
	}
	return torn
}

func (m *snapshot) fetch(addresses []uint64) int {
	if len(m.addresses)+len(addresses) > maxBlocks {
		m.fail(errTooLarge)
		return 0
	}
	start, size := len(m.data), len(addresses)*blockSize
	m.data = slices.Grow(m.data, size)
	count, err := m.memory.readBlocks(addresses, m.data[start:start+size])
	m.fail(err)
	m.data = m.data[:start+count*blockSize]
	for _, address := range addresses[:count] {
		m.slots[address] = len(m.addresses)
		m.addresses, m.used = append(m.addresses, address), append(m.used, false)
	}
	return count
}

// rest returns the bytes from address to the end of its block.
func (m *snapshot) rest(address uint64) []byte {
	block := address &^ (blockSize - 1)
	slot, ok := m.slots[block]
	if !ok {
		slot = len(m.addresses)
		if !m.require(m.fetch([]uint64{block}) == 1) {
			return nil
		}
	}
	m.used[slot] = true
	return m.data[slot*blockSize : (slot+1)*blockSize][address-block:]
}

// bytes returns size bytes that are valid until the next read, or nil after a failure.
func (m *snapshot) bytes(address, size uint64) []byte {
	if m.work += int(min(size, maxWork+1)); m.work > maxWork {
		m.fail(errTooLarge)
	}
	m.joined = m.joined[:0]
	for m.err == nil && size > 0 {
		part := m.rest(address)
		if uint64(len(part)) >= size {
			if len(m.joined) == 0 {
				return part[:size]
			}
			m.joined = append(m.joined, part[:size]...)
			return m.joined
		}
		m.joined = append(m.joined, part...)
		address, size = address+uint64(len(part)), size-uint64(len(part))
	}
	return nil
}

func (m *snapshot) unsigned(address, size uint64) uint64 {
	var word [8]byte
	copy(word[:], m.bytes(address, size))
	return binary.LittleEndian.Uint64(word[:])
}

func (m *snapshot) u8(address uint64) uint64  { return m.unsigned(address, 1) }
func (m *snapshot) u16(address uint64) uint64 { return m.unsigned(address, 2) }
func (m *snapshot) u32(address uint64) uint64 { return m.unsigned(address, 4) }
func (m *snapshot) u64(address uint64) uint64 { return m.unsigned(address, 8) }
func (m *snapshot) i32(address uint64) int    { return int(int32(m.u32(address))) }
