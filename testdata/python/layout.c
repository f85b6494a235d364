// Prints the layout of procs/inspect/python as the headers on the include path give it.
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define VALUE(name, value) printf(#name " %zu\n", (size_t)(value))
#define FIELD(name, type, field) VALUE(name, offsetof(type, field))

static int kind_shift(void) {
	PyASCIIObject text = {0};
	unsigned state;
	text.state.kind = 1;
	memcpy(&state, &text.state, sizeof state);
	return __builtin_ctz(state);
}

int main(void) {
	VALUE(minor, PY_MINOR_VERSION);
	FIELD(runtimeInterpreters, _PyRuntimeState, interpreters.head);
	FIELD(interpreterNext, PyInterpreterState, next);
	FIELD(threadNext, PyThreadState, next);
	FIELD(threadInterpreter, PyThreadState, interp);
	FIELD(threadHandle, PyThreadState, thread_id);
	FIELD(codeName, PyCodeObject, co_name);
	FIELD(codeFile, PyCodeObject, co_filename);
	FIELD(codeFirstLine, PyCodeObject, co_firstlineno);
	FIELD(objectType, PyObject, ob_type);
	FIELD(objectSize, PyVarObject, ob_size);
	FIELD(bytesData, PyBytesObject, ob_sval);
	FIELD(stringLength, PyASCIIObject, length);
	FIELD(stringState, PyASCIIObject, state);
	VALUE(stringKindShift, kind_shift());
	VALUE(stringASCIIData, sizeof(PyASCIIObject));
	VALUE(stringCompactData, sizeof(PyCompactUnicodeObject));

#if PY_MINOR_VERSION == 9
	FIELD(codeLines, PyCodeObject, co_lnotab);
	FIELD(frameState, PyFrameObject, f_executing);
	VALUE(stateExecuting, 1);
#else
	FIELD(codeLines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION == 10
	FIELD(frameState, PyFrameObject, f_state);
	VALUE(stateExecuting, FRAME_EXECUTING);
#endif

#if PY_MINOR_VERSION <= 10
	FIELD(interpreterThreads, PyInterpreterState, tstate_head);
	FIELD(threadFrame, PyThreadState, frame);
	FIELD(framePrevious, PyFrameObject, f_back);
	FIELD(frameCode, PyFrameObject, f_code);
	FIELD(frameInstruction, PyFrameObject, f_lasti);
	FIELD(frameGenerator, PyFrameObject, f_gen);
#else
	FIELD(interpreterThreads, PyInterpreterState, threads.head);
	FIELD(threadID, PyThreadState, native_thread_id);
	FIELD(framePrevious, _PyInterpreterFrame, previous);
	FIELD(frameOwner, _PyInterpreterFrame, owner);
	FIELD(codeBytecode, PyCodeObject, co_code_adaptive);
	_Static_assert(FRAME_OWNED_BY_GENERATOR == 1, "ownerGenerator");
#endif

#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	FIELD(threadFrame, PyThreadState, cframe);
	FIELD(cframeCurrent, _PyCFrame, current_frame);
	FIELD(threadIdleCFrame, PyThreadState, root_cframe);
	FIELD(frameCode, _PyInterpreterFrame, f_code);
	FIELD(frameInstruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
	FIELD(threadFrame, PyThreadState, current_frame);
	FIELD(frameCode, _PyInterpreterFrame, f_executable);
	FIELD(frameInstruction, _PyInterpreterFrame, instr_ptr);
#endif

#if PY_MINOR_VERSION == 11
	FIELD(frameIsEntry, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 14
	_Static_assert(FRAME_OWNED_BY_INTERPRETER == 3, "ownerEntry");
#elif PY_MINOR_VERSION >= 12
	_Static_assert(FRAME_OWNED_BY_CSTACK == 3, "ownerEntry");
#endif

#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
	FIELD(frameCopyIndex, _PyInterpreterFrame, tlbc_index);
	FIELD(codeCopies, PyCodeObject, co_tlbc);
	_Static_assert(offsetof(_PyCodeArray, entries) == 8, "copiesEntries");
#endif
}
