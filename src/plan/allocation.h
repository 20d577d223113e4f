/* The `allocation` analysis: which temporaries share memory, and where.
 *
 * The global temporaries form one pool, and the shared and local ones of each map over the cores another,
 * of which every iteration has a copy. In a pool, buffers whose lifetimes are apart take turns in a slot. */
#ifndef PLAIT_PLAN_ALLOCATION_H
#define PLAIT_PLAN_ALLOCATION_H

#include "ir/plan.h"

typedef struct {
    Tensor *tensor;
    int first, last;       /* its lifetime, in statements of the pool's block */
    const Expr *offset;    /* in bytes, from the start of the pool */
    const Tensor *follows; /* the buffer that had the slot before, or NULL */
} Placement;

typedef struct {
    Stmt *owner; /* a map over the cores; NULL for the global pool */
    VEC(Placement) placements;
    const Expr *bytes;
} Pool;

typedef struct {
    VEC(Pool) pools; /* the global one first */
} Allocation;

#endif
