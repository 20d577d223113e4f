/* Batches: pairs of leading axes, such as sequences and their tokens, that no nest of a function mixes.
 * Taking both as a kernel's rows loses no fusion, and leaves each row with only the axes that it really has.
 */
#ifndef PLAIT_PLAN_BATCHES_H
#define PLAIT_PLAN_BATCHES_H

#include "plan/nest.h"

typedef struct {
    const Expr *outer, *inner; /* extents */
    bool mixed, has_more_axes;
} Batch;
typedef VEC(Batch) Batches;

Batches batches_in(Context *ctx, Block block);

/* The inner extent of a batch with that outer one, if the statement works on such a batch and it is worth
 * tiling along that extent; else NULL. */
const Expr *batch_inner_extent(Context *ctx, Batches batches, Stmt *stmt, const Expr *outer);

#endif
