/* plait._native, the binding of the public C API: what its files share. Each file adds the types and
 * functions of one kind of handle to the module; python/plait/_native.pyi lists them all. */
#ifndef PLAIT_PYTHON_NATIVE_H
#define PLAIT_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <plait/topology.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

/* A method table holds functions of several types. */
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

enum {
    OPTIONS_TYPE,
    TOPOLOGY_TYPE,
    CHUNKS_TYPE,
    REF_TYPE,
    SCHEDULE_TYPE,
    MODULE_TYPE,
    ARGUMENT_TYPE,
    BINDING_TYPE,
    SDFG_BINDING_TYPE,
    COMMUNICATOR_TYPE,
    TYPE_COUNT
};

typedef struct {
    PyTypeObject *types[TYPE_COUNT];
    PyObject *errors;      /* the module plait.errors */
    PyObject *current;     /* the Chunks that chunk() refers to, or NULL */
    PyObject *lasti_name;  /* "f_lasti" */
    PyObject *is_neg_name; /* "is_neg" */
    PyObject *protocols;   /* how views.c reads each type of array that it has met */
} State;

/* ---- module.c ---- */

State *state_of(PyObject *module);
bool add_type(PyObject *module, int number, PyType_Spec *spec);

/* Objects are made by the module's functions, so each type has refuse_new() as its constructor. */
PyObject *refuse_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords);
void *new_object(State *state, int type);
void free_object(void *object);
PyObject *new_reference(void *object);

/* ---- errors.c ---- */

/* Whether a call into the library failed, by its error or by an exception in the listener. It then has raised
 * an exception, and freed the error. The second is for calls whose bad input is a mistake in a chunk program.
 */
bool failed(State *state, const PlaitError *error);
bool program_failed(State *state, const PlaitError *error);

PyObject *raise_usage(State *state, const char *message);
PyObject *raise_formatted(State *state, const char *class_name, const char *format, ...); /* gives NULL */
PyObject *text_of(const char *text); /* None for NULL; bytes that are not UTF-8 become escapes */
PyObject *path_of(const char *path); /* None for NULL */

/* ---- arguments.c ---- */

typedef struct {
    const char *function;
    int required;
    const char *names[8]; /* ends with NULL */
} Signature;

/* Sorts the arguments of a vector call into `values`, which start as NULL and stay so if not given. */
bool unpack(const Signature *signature, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords,
            PyObject **values);
bool integer_or(PyObject *value, int64_t otherwise, int64_t *integer);

/* ---- options.c ---- */

typedef struct {
    PyObject base;
    PlaitOptions *handle;
    PyObject *listener, *topology; /* which the handle borrows; may be NULL */
} Options;

bool add_options(PyObject *module);

/* ---- topology.c ---- */

typedef struct {
    PyObject base;
    PlaitTopology *handle;
} Topology;

bool add_topology(PyObject *module);

/* ---- schedule.c ---- */

typedef struct {
    PyObject base;
    State *state;
    PlaitSchedule *handle;
    PyObject *options; /* for their listener */
} Schedule;

bool add_schedule(PyObject *module);
PyObject *schedule_new(State *state, PlaitSchedule *handle, Options *options); /* takes the handle */
PyObject *verdict_fields(const PlaitVerdict *verdict);

/* ---- fork.c ---- */

/* These release the GIL around a call that ends by itself and needs no Python. A fork waits for it. */
PyThreadState *leave_python(void);
void return_to_python(PyThreadState *thread);

int usable_threads(int asked); /* 1 in a child that has lost OpenMP's workers */
bool add_fork(PyObject *module);

/* ---- compiled.c, bind.c, sdfg_call.c, comm.c, simulation.c, chunks.c, ref.c, exit.c ---- */

bool add_compiled(PyObject *module);
bool add_binding(PyObject *module);
bool add_sdfg_binding(PyObject *module);
bool add_communicator(PyObject *module);
bool add_simulation(PyObject *module);
bool add_chunks(PyObject *module);
bool add_ref(PyObject *module);
bool add_exit(PyObject *module);

#endif
