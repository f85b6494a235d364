package python

import "debug/elf"

// Sizes and field offsets of 64-bit ELF.
const (
	elfMagic64         = "\x7fELF\x02"
	headerTableOffset  = 32
	headerTableCount   = 56
	segmentSize        = 56
	segmentOffset      = 8
	segmentAddress     = 16
	dynamicEntrySize   = 16
	symbolSize         = 24
	symbolSectionIndex = 6
	symbolValue        = 8

	maxDynamicEntries = 1024
	maxHashChain      = 1024
)

// object is a loaded executable or library. Its symbols are looked up in the
// process's own memory, through the hash table that the dynamic linker uses.
// That takes a few small reads, and works when the file is deleted, replaced
// or in another mount namespace.
type object struct {
	m                                    *snapshot
	bias, symbols, names, gnuHash, vHash uint64
}

// scope is the objects of a process, the executable first: it holds the live
// copy of any variable that it imports from a library.
type scope []object

// lookup returns the address of a symbol, or zero.
func (s scope) lookup(name string) uint64 {
	for _, o := range s {
		if address := o.lookup(name); address != 0 {
			return address
		}
	}
	return 0
}

// loadedObject reads the headers of the file whose start is mapped at base.
func loadedObject(m *snapshot, base uint64) (object, bool) {
	o := object{m: m}
	if string(m.bytes(base, uint64(len(elfMagic64)))) != elfMagic64 {
		return o, false
	}
	var dynamic uint64
	table := base + m.u64(base+headerTableOffset)
	for i := range m.u16(base + headerTableCount) {
		segment := table + i*segmentSize
		switch kind := elf.ProgType(m.u32(segment)); {
		case kind == elf.PT_LOAD && m.u64(segment+segmentOffset) == 0:
			o.bias = base - m.u64(segment+segmentAddress)
		case kind == elf.PT_DYNAMIC:
			dynamic = m.u64(segment + segmentAddress)
		}
	}
	if dynamic == 0 {
		return o, false
	}
	for i := range uint64(maxDynamicEntries) {
		entry := o.bias + dynamic + i*dynamicEntrySize
		address := m.u64(entry + 8)
		if address < o.bias { // glibc relocates these entries in place, and musl does not
			address += o.bias
		}
		switch elf.DynTag(m.u64(entry)) {
		case elf.DT_SYMTAB:
			o.symbols = address
		case elf.DT_STRTAB:
			o.names = address
		case elf.DT_GNU_HASH:
			o.gnuHash = address
		case elf.DT_HASH:
			o.vHash = address
		case elf.DT_NULL:
			return o, m.err == nil && o.symbols != 0 && o.names != 0 && o.gnuHash|o.vHash != 0
		}
	}
	return o, false
}

func (o object) lookup(name string) uint64 {
	if o.gnuHash != 0 {
		return o.lookupGNU(name)
	}
	return o.lookupSystemV(name)
}

func (o object) lookupGNU(name string) uint64 {
	m, hash := o.m, uint32(5381)
	for _, c := range []byte(name) {
		hash = hash*33 + uint32(c)
	}
	bucketCount, firstHashed, filterWords := m.u32(o.gnuHash), m.u32(o.gnuHash+4), m.u32(o.gnuHash+8)
	if bucketCount == 0 {
		return 0
	}
	buckets := o.gnuHash + 16 + 8*filterWords
	first := m.u32(buckets + 4*(uint64(hash)%bucketCount))
	for index := first; first != 0 && index < first+maxHashChain; index++ {
		link := m.u32(buckets + 4*(bucketCount+index-firstHashed))
		if link|1 == uint64(hash|1) {
			if address := o.definition(index, name); address != 0 {
				return address
			}
		}
		if link&1 != 0 {
			break
		}
	}
	return 0
}

func (o object) lookupSystemV(name string) uint64 {
	m, hash := o.m, uint32(0)
	for _, c := range []byte(name) {
		hash = hash<<4 + uint32(c)
		hash = (hash ^ hash>>24&0xf0) & 0x0fffffff
	}
	bucketCount, buckets := m.u32(o.vHash), o.vHash+8
	if bucketCount == 0 {
		return 0
	}
	index := m.u32(buckets + 4*(uint64(hash)%bucketCount))
	for steps := 0; index != 0 && steps < maxHashChain; steps++ {
		if address := o.definition(index, name); address != 0 {
			return address
		}
		index = m.u32(buckets + 4*(bucketCount+index))
	}
	return 0
}

// definition returns the address of the symbol at index, if it defines name.
func (o object) definition(index uint64, name string) uint64 {
	m, symbol := o.m, o.symbols+index*symbolSize
	if elf.SectionIndex(m.u16(symbol+symbolSectionIndex)) == elf.SHN_UNDEF {
		return 0
	}
	// Byte by byte, since a shorter name can be the last thing in its mapping.
	spelling := o.names + m.u32(symbol)
	for i, c := range []byte(name + "\x00") {
		if m.u8(spelling+uint64(i)) != uint64(c) {
			return 0
		}
	}
	return o.bias + m.u64(symbol+symbolValue)
}
