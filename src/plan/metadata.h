/* The `metadata` analysis: what each kernel needs from around it, and the function's checks. */
#ifndef PLAIT_PLAN_METADATA_H
#define PLAIT_PLAN_METADATA_H

#include "plan/access.h"

typedef struct {
    Stmt *kernel;
    const Axis *parts; /* if it is one map over the cores; else NULL */
    Block work;        /* of one part, or all of it */
    Tensors buffers;   /* the global ones that it does not create, in order of appearance */
    const Uses *uses;
    Exprs symbols; /* sizes and variables from outside the work */
    bool allocates, has_vectors, has_timers;
    bool may_fail; /* it has foreign code, or memory that grows */
    int64_t size;  /* nodes in its expressions: a measure of the time to compile it */
} KernelInfo;

typedef struct {
    VEC(KernelInfo) kernels; /* in the order of block_visit() */
    Block checks;            /* likewise */
} Metadata;

/* The variables that the block uses, in strides too, and does not declare; in order of appearance. */
Exprs free_symbols(Context *ctx, Block block);

#endif
