/* Lists of named arrays, whose data is owned, borrowed, or still in a .npz file. */
#ifndef PLAIT_DRIVER_ARRAYS_H
#define PLAIT_DRIVER_ARRAYS_H

#include <plait/comm.h>

#include "base/npz.h"
#include "base/vec.h"

typedef struct {
    const char *name;
    void *owned;                  /* freed with the list; or NULL */
    const Diagnostic *unreadable; /* why the file's array is of no use, such as that it holds strings */
} ArrayEntry;

struct PlaitArrays {
    Context *ctx;
    VEC(ArrayEntry) entries;
    VEC(PlaitTensor) tensors; /* one for each entry */
    const char *path;         /* of the file, or NULL */
    Npz *file;
    int stored;      /* the first so many arrays are the file's */
    PlaitComm *comm; /* whose buffers the owned arrays are; or NULL */
};

/* Makes a list and has `fill` work on it, in the list's own context. A failure leaves no list. */
const PlaitError *arrays_make(void (*fill)(PlaitArrays *arrays, void *data), void *data, PlaitArrays **made);

/* Copies the name and the shape. */
void arrays_append(PlaitArrays *arrays, const char *name, PlaitTensor tensor);

/* Gives that array memory of its own. */
void *arrays_allocate(PlaitArrays *arrays, int number);
void arrays_release(PlaitArrays *arrays, int number);

/* The array's number, or -1. The search starts at `likely`, so lists in the same order match at once. */
int arrays_number(const PlaitArrays *arrays, const char *name, int likely);

/* Fills `data` with the array's elements, converted by scalar_convert(). Errors belong to `ctx`. */
void arrays_read(Context *ctx, const PlaitArrays *arrays, int number, DType type, void *data);

#endif
