/* Lets the package fail a process that would otherwise end well. Python's own exit handlers cannot change the
 * status without cutting short the other handlers, and the closing of files. */
#include "native.h"

#include <unistd.h>

static void end_with_failure(void) {
    fflush(NULL);
    _exit(PLAIT_BAD_INPUT);
}

static PyObject *fail_after_shutdown(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    if (Py_AtExit(end_with_failure) != 0 && atexit(end_with_failure) != 0) end_with_failure();
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {{"fail_after_shutdown", fail_after_shutdown, METH_NOARGS, NULL}, {0}};

bool add_exit(PyObject *module) {
    return PyModule_AddFunctions(module, functions) == 0;
}
