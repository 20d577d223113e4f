/* A look at the memory of a Python array, with no copy: through DLPack's C exchange API where the array's
 * type has it, else the buffer protocol, else __dlpack__(). */
#ifndef PLAIT_PYTHON_VIEWS_H
#define PLAIT_PYTHON_VIEWS_H

#include "native.h"

enum { MAX_AXES = 8 }; /* the language's limit */

typedef struct {
    PlaitTensor tensor; /* its shape is the array below, so a view must not move */
    int64_t shape[MAX_AXES];
    bool is_plain; /* dense, aligned and holding its values as they are, so that code can run on it */
    bool is_plain_but_for_strides;
    int64_t strides[MAX_AXES]; /* in elements, if it is that */
    Py_buffer buffer;          /* held if buffer.obj is not NULL */
    PyObject *capsule;         /* from __dlpack__(), or NULL */
} View;

/* Some of an array's axes, outermost first. Those left out must have length 1. */
typedef struct {
    int count;
    unsigned char axes[MAX_AXES];
} Order;

typedef struct {
    const char *name;   /* for messages */
    const Order *order; /* the view is of the array so permuted; may be NULL */
    bool is_written;
} ViewRequest;

/* False with an exception, and then there is nothing to close. The caller keeps the array alive. */
bool view_open(State *state, PyObject *array, const ViewRequest *request, View *view);
void view_close(View *view);

/* A view that has only a shape, from a sequence of integers. It need not be closed. */
bool view_of_shape(State *state, PyObject *shape, const PlaitArgument *argument, View *view);

#endif
