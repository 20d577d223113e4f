/* Reading sizes from the shapes of arrays, and holding shapes against their declarations. The same code
 * serves a compile and every call, and allocates only to report a mismatch. */
#ifndef PLAIT_DRIVER_SIZES_H
#define PLAIT_DRIVER_SIZES_H

#include <plait/plait.h>

#include "ir/function.h"

/* A size whose value was settled when compiling. */
typedef struct {
    const char *name;
    int64_t value;
    const char *reason; /* "from 'x'" */
} SettledSize;
typedef VEC(SettledSize) SettledSizes;

const SettledSize *settled_size(SettledSizes settled, const char *name); /* NULL if it is not there */

typedef struct {
    const Tensor *wanted;
    const Tensor *declared; /* the same as the source has it, before any size was pinned */
    const PlaitTensor *found;
} Shape;

typedef struct {
    const Module *module; /* whose sizes these are */
    int64_t *values;
    const char **origins; /* the name of the array that gave each; NULL while it is unknown */
    SettledSizes settled; /* for messages */
} Sizes;

Sizes sizes_new(Context *ctx, const Module *module, SettledSizes settled); /* all unknown */

/* Finds the sizes that these shapes give, and fails on a shape that contradicts them. */
void sizes_infer(Context *ctx, Sizes *sizes, const Shape *shapes, int count);

bool sizes_know(const Sizes *sizes, const Expr *extent); /* it has no unknown size */

/* False, with nothing learnt, unless the extent has one unknown size, and one value of it gives `found`. */
bool sizes_solve(Context *ctx, Sizes *sizes, const Expr *extent, int64_t found, const char *origin);

/* Fails on the first size that is still unknown. */
void sizes_require(Context *ctx, const Sizes *sizes);

/* The extents of a tensor of the module. Fails if one is negative. */
void shape_at(Context *ctx, const Module *module, const Tensor *tensor, const int64_t *sizes, int64_t *shape);

/* The sizes that occur past the first axis of some argument, as a set. The others only ever lead. */
Table inner_sizes(Context *ctx, const Function *fn);

#endif
