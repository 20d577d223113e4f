/* What statements read and write, and how a place moves through memory. */
#ifndef PLAIT_PLAN_ACCESS_H
#define PLAIT_PLAN_ACCESS_H

#include "ir/plan.h"

/* A store with a reducer counts as a write alone. */
typedef struct {
    Tensor *tensor;
    const Expr *place; /* NULL where all of the tensor is meant */
    bool writes;
} Access;
typedef VEC(Access) Accesses;

Accesses own_accesses(Context *ctx, Stmt *stmt); /* without those of its children */
Accesses all_accesses(Context *ctx, Stmt *stmt);
Accesses tensor_accesses(Context *ctx, Stmt *stmt); /* one for each tensor, without places */

/* Whether one side writes a tensor that the other touches. */
bool accesses_conflict(Accesses some, Accesses others);

/* The offset of a place in elements. */
const Expr *place_offset(Context *ctx, const Expr *place);

typedef enum { STRIDE_NONE, STRIDE_UNIT, STRIDE_OTHER } StrideKind;
StrideKind place_stride(Context *ctx, const Expr *place, const Expr *var);

/* The distance in elements from each lane of a place to the next; NULL if they are scattered. */
const Expr *place_lane_stride(Context *ctx, const Expr *place);

/* How often each tensor is accessed. The `uses` analysis is this for a whole function. */
typedef struct {
    int reads, writes;
} Use;
typedef struct {
    Table by_tensor;
} Uses;

Uses *uses_in(Context *ctx, Block block);
Use use_of(const Uses *uses, const Tensor *tensor);

/* Whether the tensor is a temporary that nothing outside the part touches. */
bool confined_to(const Uses *part, const Uses *whole, const Tensor *tensor);

#endif
