package python

// fixedLayout returns the layout of a version that does not publish its own.
// CPython keeps these structures unchanged within a minor version, and they
// hold no type whose size differs between amd64 and arm64.
// testdata/python/layout.c prints the values, and a test compares them.
func fixedLayout(minor uint64) (layout, bool) {
	switch minor {
	case 9:
		return layout{
			interpreterNext: 0, interpreterThreads: 8, minor: 9, runtimeInterpreters: 32,
			threadFrame: 24, threadHandle: 176, threadInterpreter: 16, threadNext: 8,
			frameCode: 32, frameInstruction: 104, framePrevious: 24, frameState: 116, stateExecuting: 1, frameGenerator: 96,
			codeFile: 104, codeFirstLine: 40, codeLines: 120, codeName: 112,
			bytesData: 32, objectSize: 16, objectType: 8,
			stringASCIIData: 48, stringCompactData: 72, stringKindShift: 2, stringLength: 16, stringState: 32,
		}, true
	case 10:
		return layout{
			interpreterNext: 0, interpreterThreads: 8, minor: 10, runtimeInterpreters: 32,
			threadFrame: 24, threadHandle: 176, threadInterpreter: 16, threadNext: 8,
			frameCode: 32, frameInstruction: 96, framePrevious: 24, frameState: 108, stateExecuting: 0, frameGenerator: 88,
			codeFile: 104, codeFirstLine: 40, codeLines: 120, codeName: 112,
			bytesData: 32, objectSize: 16, objectType: 8,
			stringASCIIData: 48, stringCompactData: 72, stringKindShift: 2, stringLength: 16, stringState: 32,
		}, true
	case 11:
		return layout{
			interpreterNext: 0, interpreterThreads: 16, minor: 11, runtimeInterpreters: 40,
			cframeCurrent: 8, threadIdleCFrame: 336, threadFrame: 56, threadHandle: 152, threadID: 160, threadInterpreter: 16, threadNext: 8,
			frameCode: 32, frameInstruction: 56, frameIsEntry: 68, frameOwner: 69, framePrevious: 48,
			codeBytecode: 184, codeFile: 112, codeFirstLine: 72, codeLines: 136, codeName: 120,
			bytesData: 32, objectSize: 16, objectType: 8,
			stringASCIIData: 48, stringCompactData: 72, stringKindShift: 2, stringLength: 16, stringState: 32,
		}, true
	case 12:
		return layout{
			interpreterNext: 0, interpreterThreads: 72, minor: 12, runtimeInterpreters: 40,
			cframeCurrent: 0, threadIdleCFrame: 272, threadFrame: 56, threadHandle: 136, threadID: 144, threadInterpreter: 16, threadNext: 8,
			frameCode: 0, frameInstruction: 56, frameOwner: 70, framePrevious: 8,
			codeBytecode: 192, codeFile: 112, codeFirstLine: 68, codeLines: 136, codeName: 120,
			bytesData: 32, objectSize: 16, objectType: 8,
			stringASCIIData: 40, stringCompactData: 56, stringKindShift: 2, stringLength: 16, stringState: 32,
		}, true
	}
	return layout{}, false
}
