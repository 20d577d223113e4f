/* The header of NumPy's .npy format: a Python dictionary with an array's type, shape and order. */
#ifndef PLAIT_BASE_NPY_H
#define PLAIT_BASE_NPY_H

#include "base/array.h"
#include "base/text.h"

#define NPY_MAGIC "\x93NUMPY"
enum { NPY_MAGIC_BYTES = sizeof NPY_MAGIC - 1 };

typedef struct {
    Array array;  /* without a name or data */
    bool swapped; /* not in this machine's byte order */
    bool fortran_order;
    int64_t elements;
} NpyHeader;

/* NULL, or else why the array cannot be read, in words that follow its name. */
const char *npy_parse(Context *ctx, const char *dictionary, NpyHeader *header);

/* All that comes before the elements, for C order and this machine's byte order. Not for bf16. */
Text npy_format(Context *ctx, const Array *array);

#endif
