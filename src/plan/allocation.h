/* The `allocation` analysis: which temporaries share memory, and where.
 *
 * The global temporaries form one pool, and the shared and local ones of each map over the cores another,
 * of which every iteration has a copy. In a pool, buffers whose lifetimes are apart take turns in a slot.
 * Created temporaries are in no pool: they are on the stack, or in memory that grows. */
#ifndef PLAIT_PLAN_ALLOCATION_H
#define PLAIT_PLAN_ALLOCATION_H

#include "ir/plan.h"

typedef struct {
    Tensor *tensor;
    int first, last; /* its lifetime, in statements of the pool's block */
    int slot;
    const Tensor *follows; /* the buffer that had the slot before, or NULL */
} Placement;

typedef struct {
    Stmt *owner; /* a map over the cores; NULL for the global pool */
    VEC(Placement) placements;
    Exprs slots; /* the bytes of each, in their order in memory */
    const Expr *bytes;
    const Expr *copies; /* at most, in terms of the sizes; NULL if they do not say */
} Pool;

typedef struct {
    VEC(Pool) pools; /* the global one first */
} Allocation;

enum { MAX_STACK_BYTES = 16384 };

/* The elements of a created temporary that is on the stack; -1 if its memory grows. */
int64_t elements_on_stack(const Tensor *tensor);

#endif
