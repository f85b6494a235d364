package python

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// fakeMemory is mapped from address blockSize to its length.
type fakeMemory []byte

func (f fakeMemory) readBlocks(addresses []uint64, dst []byte) (int, error) {
	for i, address := range addresses {
		if address == 0 || address >= uint64(len(f)/blockSize*blockSize) {
			return i, nil
		}
		copy(dst[i*blockSize:], f[address:address+blockSize])
	}
	return len(addresses), nil
}

func (f fakeMemory) put(address, value uint64) { binary.LittleEndian.PutUint64(f[address:], value) }

// The places of things in a fake interpreter.
const (
	fakeRuntime, fakeInterpreter, fakeThread, fakeCFrame = 512, 576, 704, 896
	fakeFrame, fakeEntry, fakeCode, fakeName, fakeLines  = 928, 1008, 1088, 1344, 1440
	fakeCodeType                                         = 0xc0de
)

// fakePython holds one thread, on line 7 of a function and a file that are both named f.
func fakePython(minor uint64) (fakeMemory, *runtimeState) {
	l, _ := fixedLayout(minor)
	f := make(fakeMemory, 3*blockSize)
	f.put(fakeRuntime+l.runtimeInterpreters, fakeInterpreter)
	f.put(fakeInterpreter+l.interpreterThreads, fakeThread)
	f.put(fakeThread+l.threadInterpreter, fakeInterpreter)
	f.put(fakeFrame+l.frameCode, fakeCode)
	if minor < 11 {
		f.put(fakeThread+l.threadFrame, fakeFrame)
		f[fakeFrame+l.frameState] = byte(l.stateExecuting)
	} else {
		f.put(fakeThread+l.threadFrame, fakeCFrame)
		f.put(fakeCFrame+l.cframeCurrent, fakeFrame)
		f.put(fakeFrame+l.frameInstruction, fakeCode+l.codeBytecode)
	}
	switch minor {
	case 11:
		f[fakeFrame+l.frameIsEntry] = 1
	case 12:
		f.put(fakeFrame+l.framePrevious, fakeEntry)
		f[fakeEntry+l.frameOwner] = ownerEntry
	}
	f.put(fakeCode+l.objectType, fakeCodeType)
	f.put(fakeCode+l.codeFirstLine, 7)
	f.put(fakeCode+l.codeName, fakeName)
	f.put(fakeCode+l.codeFile, fakeName)
	f.put(fakeCode+l.codeLines, fakeLines)
	f.put(fakeLines+l.objectSize, 8)
	f.put(fakeName+l.stringLength, 1)
	f.put(fakeName+l.stringState, 0b11001<<l.stringKindShift)
	f[fakeName+l.stringASCIIData] = 'f'
	return f, &runtimeState{layout: l, address: fakeRuntime, codeType: fakeCodeType}
}

func readFake(memory memory, state *runtimeState) ([]threadState, error) {
	m := takeSnapshot(memory, []uint64{1 << 40, blockSize})
	defer m.release()
	return reader{m, state}.threads()
}

// healing is torn for its first reads.
type healing struct {
	torn, whole fakeMemory
	tornReads   int
}

func (h *healing) readBlocks(addresses []uint64, dst []byte) (int, error) {
	if h.tornReads--; h.tornReads >= 0 {
		return h.torn.readBlocks(addresses, dst)
	}
	return h.whole.readBlocks(addresses, dst)
}

func TestDamageIsRetriedThenReported(t *testing.T) {
	whole, state := fakePython(12)
	for name, damage := range map[string][2]uint64{
		"cycle of frames":      {fakeFrame + state.framePrevious, fakeFrame},
		"cycle of threads":     {fakeThread + state.threadNext, fakeThread},
		"freed thread":         {fakeThread + state.threadInterpreter, 0},
		"freed code":           {fakeCode + state.objectType, 1},
		"another's position":   {fakeFrame + state.frameInstruction, fakeName},
		"enormous line table":  {fakeLines + state.objectSize, 1 << 62},
		"enormous name":        {fakeName + state.stringLength, 1 << 62},
		"pointer into nothing": {fakeCode + state.codeFile, 1 << 40},
	} {
		t.Run(name, func(t *testing.T) {
			torn, _ := fakePython(12)
			torn.put(damage[0], damage[1])
			_, err := readFake(torn, state)
			require.ErrorIs(t, err, errTorn)

			threads, err := readFake(&healing{torn, whole, 5}, state)
			require.NoError(t, err)
			require.Equal(t, []Frame{{Function: "f", File: "f", Line: 7}}, threads[0].frames)
		})
	}
}

func FuzzThreads(f *testing.F) {
	for minor := range uint64(4) {
		memory, _ := fakePython(9 + minor)
		f.Add(minor, []byte(memory))
	}
	f.Fuzz(func(t *testing.T, minor uint64, memory []byte) {
		_, state := fakePython(9 + minor%4)
		threads, _ := readFake(fakeMemory(memory), state)
		for _, thread := range threads {
			require.LessOrEqual(t, len(thread.frames), 2*keptAtEachEnd+1)
		}
	})
}

// fakeProgram is an ELF object at blockSize, whose System V hash table has one
// chain. Each symbol is at an address that holds the version.
func fakeProgram(version uint64, symbols ...string) fakeMemory {
	const base, segments, dynamic, hash, table, names, value = blockSize, 64, 192, 272, 320, 512, 1000
	f := make(fakeMemory, 3*blockSize)
	copy(f[base:], elfMagic64)
	f.put(base+headerTableOffset, segments)
	f.put(base+headerTableCount, 2)
	f.put(base+segments, uint64(elf.PT_LOAD))
	f.put(base+segments+segmentSize, uint64(elf.PT_DYNAMIC))
	f.put(base+segments+segmentSize+segmentAddress, dynamic)
	for i, word := range []uint64{uint64(elf.DT_HASH), base + hash, uint64(elf.DT_SYMTAB), base + table, uint64(elf.DT_STRTAB), base + names} {
		f.put(base+dynamic+8*uint64(i), word)
	}
	f[base+hash], f[base+hash+8] = 1, byte(len(symbols))
	for i, name := range symbols {
		index := uint64(i + 1)
		f[base+hash+12+4*index] = byte(i)
		f.put(base+table+index*symbolSize, 32*index|1<<(8*symbolSectionIndex))
		f.put(base+table+index*symbolSize+symbolValue, value)
		copy(f[base+names+32*index:], name)
	}
	f.put(base+value, version)
	return f
}

func locateFake(memory fakeMemory) (runtimeState, error) {
	m := takeSnapshot(memory, nil)
	defer m.release()
	return locateIn(m, strings.NewReader(fmt.Sprintf("%x-fff r--p 00000000 08:01 7   /bin/x\n", blockSize)), "/bin/x")
}

var allSymbols = []string{"Py_GetVersion", "Py_Version", "_PyRuntime", "PyCode_Type"}

func TestUnsupportedBuildsSaySo(t *testing.T) {
	for want, memory := range map[string]fakeMemory{
		"this is 3.15":          fakeProgram(0x030f00f0, allSymbols...),
		"altered build of 3.13": fakeProgram(0x030d00a1, allSymbols...),
		"hides _PyRuntime":      fakeProgram(0x030c00f0, allSymbols[:2]...),
	} {
		_, err := locateFake(memory)
		require.ErrorContains(t, err, want)
	}
}

func FuzzLocate(f *testing.F) {
	f.Add([]byte(fakeProgram(0x030c00f0, allSymbols...)))
	f.Fuzz(func(t *testing.T, memory []byte) {
		if state, err := locateFake(memory); err == nil {
			require.True(t, 9 <= state.minor && state.minor <= 14)
		}
	})
}
