/* A chunk program and references into it, as Python objects. */
#ifndef PLAIT_PYTHON_CHUNKS_H
#define PLAIT_PYTHON_CHUNKS_H

#include "native.h"

enum { CALL_SITE_COUNT = 256 };

/* Python finds a line by decoding its function's table from the start, so each call site keeps its own. */
typedef struct {
    PyObject *code;
    long instruction;
    PyObject *path; /* bytes */
    int line;
} CallSite;

typedef struct {
    PyObject base;
    State *state;
    PlaitChunks *handle;
    Options *options;
    PyObject *buffers;        /* a list: the name of each buffer, by number */
    PyObject *buffer_numbers; /* a dict: the reverse */
    PyObject *areas[PLAIT_BUFFER_SCRATCH + 1];
    long long transfer_count;

    CallSite sites[CALL_SITE_COUNT];
    PyObject *path; /* the place of the latest call */
    int line;

    PlaitRef unwritten; /* for which chunk() last gave None; its size is 0 if it never did */
    PyObject *unwritten_path;
    int unwritten_line;

    PyObject *show, *translate, *labels, *journal; /* hooks, which _native.pyi describes; may be NULL */
} Chunks;

typedef struct {
    PyObject base;
    Chunks *chunks;
    PlaitRef at;
} Ref;

/* ---- place.c ---- */

void place_at(Chunks *chunks, PyObject *path, int line);
bool place_at_caller(Chunks *chunks);
void forget_places(Chunks *chunks);

/* ---- buffers.c ---- */

/* Any hashable names a slice of scratch, which this adds if it is new. */
bool buffer_number(Chunks *chunks, PyObject *name, int *number);
PyObject *buffer_name(Chunks *chunks, int number); /* borrowed */

/* Passes an address through a custom collective's get_buffer_index(), as rank `owner` would mean it. */
bool translate(Chunks *chunks, int64_t owner, int *buffer, int64_t *index);

/* From the arguments rank, buffer, index and size; the last may be NULL. */
bool refer(Chunks *chunks, PyObject *const *values, PlaitRef *ref);

/* In a custom collective in place, input and output are the same chunks. A reference keeps the name that it
 * was made by, since get_buffer_index() may tell them apart. */
PlaitRef named_as(const Chunks *chunks, PlaitRef ref, int buffer);

/* Raises the library's error for reading the chunk for which chunk() last gave None. */
PyObject *raise_unwritten(Chunks *chunks);

/* ---- ref.c ---- */

PyObject *ref_new(Chunks *chunks, PlaitRef at);

/* ---- queries.c ---- */

PyObject *ref_origin_rank(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);
PyObject *ref_origin_index(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);
PyObject *ref_dst_rank(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);
PyObject *ref_dst_index(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);
PyObject *ref_contributions(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);
PyObject *ref_print(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);

#endif
