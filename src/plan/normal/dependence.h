/* Whether two accesses can reach the same element, given the ranges of the loops and maps around them. */
#ifndef PLAIT_PLAN_NORMAL_DEPENDENCE_H
#define PLAIT_PLAN_NORMAL_DEPENDENCE_H

#include "plan/access.h"

/* The variables in scope, innermost first. That of a let has no bounds. */
typedef struct Range {
    const struct Range *outer;
    const Expr *var, *begin, *end;
    int64_t step;
} Range;

/* With the axes of a map or the counter of a loop. Other statements add nothing. */
const Range *ranges_inside(Context *ctx, const Stmt *stmt, const Range *around);

bool place_is_in_range(Context *ctx, const Expr *place, const Range *ranges);

typedef struct {
    Access access;
    Stmt *stmt;
    const Range *ranges;
} Touch;
typedef VEC(Touch) Touches;

/* The accesses to one tensor. */
typedef struct {
    Tensor *tensor;
    Touches touches;
    bool written;
} Traffic;
typedef VEC(Traffic) Traffics;

/* For each tensor that the block touches and does not create. Conditions are taken to hold. */
Traffics traffic_in(Context *ctx, Block block, const Range *around);
Touches touches_of(Context *ctx, Stmt *stmt, const Tensor *tensor, const Range *around);

/* The reducer of a store that is not fresh, if the touch is its write; else OP_NONE. */
Op touch_reducer(const Touch *touch);

/* Both have the same values for the variables of `shared`, which is where their ranges join. */
bool touches_meet(Context *ctx, const Touch *a, const Touch *b, const Range *shared);

/* The same for two different iterations of the ranges from `inside` out to `around`, which is left out. */
bool touches_meet_across(Context *ctx, const Touch *a, const Touch *b, const Range *inside,
                         const Range *around);

/* Whether one iteration may write what another touches, other than by the same reducer. */
bool iterations_conflict(Context *ctx, Touches touches, const Range *inside, const Range *around);

#endif
