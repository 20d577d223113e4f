/* The tensors that callers hand in: their sizes, their soundness, and memory for them. */
#ifndef PLAIT_DRIVER_TENSOR_H
#define PLAIT_DRIVER_TENSOR_H

#include <plait/plait.h>

#include "base/array.h"
#include "base/context.h"

const char *shape_text(Context *ctx, const int64_t *shape, int rank); /* [3, 4] */

/* Fails unless the type exists and the rank and the extents make sense. */
void tensor_check_form(Context *ctx, const char *name, const PlaitTensor *tensor);

/* Of a tensor whose form is sound. Fails if no memory could hold it. */
size_t tensor_bytes(Context *ctx, const char *name, const PlaitTensor *tensor);

/* The same, and fails unless the data is there and is aligned to an element. */
size_t tensor_check_data(Context *ctx, const char *name, const PlaitTensor *tensor);

/* Fails at once if the machine's memory is too small, which the system might find out only by killing us. */
void memory_expect(Context *ctx, double bytes);

/* Aligned to a cache line, and on huge pages if it is large. To be released with free(). */
void *memory_for_array(Context *ctx, const char *name, size_t bytes);

#endif
