/* The one test of whether nests may share loops, used for tiles, single rows and single elements.
 *
 * Nests that name some of their axes as the shared ones can run one value of those at a time if every
 * tensor that one writes and another touches is aligned: each access has the shared variables, plus the
 * same offsets, in the same subscripts. */
#ifndef PLAIT_PLAN_FOOTPRINT_H
#define PLAIT_PLAN_FOOTPRINT_H

#include "plan/nest.h"

enum { MAX_SHARED_AXES = 4 };

typedef struct {
    int count;
    const Expr *vars[MAX_SHARED_AXES];
} SharedAxes;

typedef struct {
    bool written, aligned;
    int subscript[MAX_SHARED_AXES];
    const Expr *offset[MAX_SHARED_AXES];
} Alignment;

/* The tensors that a group of nests touches. One with a base extends it without changing it. */
typedef struct Footprint {
    const struct Footprint *base;
    Table alignments;
} Footprint;

Alignment alignment_of(Context *ctx, const Stmt *nest, SharedAxes shared, const Expr *place);
const Alignment *footprint_get(const Footprint *footprint, const Tensor *tensor); /* NULL if untouched */

/* The first tensor that keeps the nest out of the group, or NULL. */
const Tensor *footprint_conflict(Context *ctx, const Footprint *footprint, Stmt *nest, SharedAxes shared);
void footprint_add(Context *ctx, Footprint *footprint, Stmt *nest, SharedAxes shared);

/* Whether the statements write all of a row of the tensor before they read any of it. If not, and they run
 * again, the tensor may carry values from one time to the next. */
bool rows_start_afresh(Context *ctx, Block stmts, const Tensor *tensor, const Alignment *alignment,
                       int depth);

/* Makes a tensor's aligned subscripts address only what one iteration of the shared loops needs. The last
 * shared axis becomes `kept`, with that extent; the others, and all of them if `kept` is NULL, go. */
typedef struct {
    Table alignments; /* of the tensors to narrow */
    int depth;
    const Axis *kept;
} Narrowing;
void narrow_tensor(Context *ctx, Narrowing *narrowing, Tensor *tensor, const Alignment *alignment,
                   Scope scope);
void narrow_places(Context *ctx, Narrowing *narrowing, Block block);

#endif
