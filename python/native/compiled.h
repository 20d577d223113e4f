/* Module, a compiled entry: compile.c makes one, compiled.c shows it, and bind.c or sdfg_call.c calls it. */
#ifndef PLAIT_PYTHON_COMPILED_H
#define PLAIT_PYTHON_COMPILED_H

#include "views.h"

/* What the library said while the GIL was released: texts, each ended by a zero. */
typedef struct {
    char *bytes;
    size_t length;
} Notes;

typedef struct {
    PyObject base;
    State *state;
    PlaitModule *handle;
    Notes notes;
} Compiled;

PyObject *compiled_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords); /* compile.c */
PyObject *compiled_declare(PyObject *module, PyObject *arguments);

PyObject *compiled_bind(Compiled *compiled, PyObject *arguments, PyObject *keywords); /* bind.c */
PyObject *compiled_bind_sdfg(Compiled *compiled, PyObject *makers);                   /* sdfg_call.c */

PyObject *tuple_of(const int64_t *numbers, int count);

static inline bool is_parameter(const PlaitArgument *argument) {
    return argument->read_by & 1u << PLAIT_FORWARD;
}

#endif
