/* Arithmetic on integers of any type as index arithmetic, which has a normal form and proofs.
 *
 * Two things are assumed of the integers that reach a subscript, an extent or a comparison with a counter or
 * a size. Signed arithmetic of 32 bits or more does not overflow, which C++ leaves undefined. And a modest
 * sum of sizes and counters fits the type of 32 bits or more that it is converted to, if its sign does.
 * Narrower and unsigned arithmetic wraps as ever, and so does arithmetic on data under a quotient or a
 * remainder. */
#ifndef PLAIT_PLAN_FLOW_WIDEN_H
#define PLAIT_PLAN_FLOW_WIDEN_H

#include "ir/linear.h"

typedef struct {
    Context *ctx;
    Table fitting; /* conversions that are known to change no value, to the index that each converts */
} Widener;

/* The integer as an index. What cannot be taken apart stays under a cast. */
const Expr *widened(Widener *widener, const Expr *integer);

/* The same with nothing assumed: only the conversions that change no value are dropped. */
const Expr *index_exactly(Context *ctx, const Expr *integer);

/* Whether it orders two scalar integers as it would their indices, and none is too large to compute with. */
bool compares_integers(const Expr *expr);

/* A cast to index, or a comparison with a counter or a size, in index arithmetic; anything else as it is. */
const Expr *with_index_arithmetic(Widener *widener, const Expr *expr);

#endif
