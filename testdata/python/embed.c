// A program with Python inside, linked in whichever way a test asks for.
#include <Python.h>

int main(int argc, char **argv) {
	// Against a shared library, this use moves PyCode_Type into the executable.
	volatile Py_ssize_t size = PyCode_Type.tp_basicsize;
	return size > 0 ? Py_BytesMain(argc, argv) : 1;
}
