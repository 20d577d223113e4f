/* Index expressions as sums of terms, and what follows from that form: strides, bounds, and whether a
 * subscript reaches each element once. */
#ifndef PLAIT_IR_LINEAR_H
#define PLAIT_IR_LINEAR_H

#include "ir/expr.h"

/* A variable that runs from 0 up to, and without, its extent. */
typedef struct {
    const Expr *var, *extent;
} Axis;
typedef VEC(Axis) Axes;

int axes_find(Axes axes, const Expr *var); /* its position, or -1 */

/* An atom is a variable, a product of atoms, or any operation but a sum. */
typedef struct {
    const Expr *atom;
    int64_t factor;
} Term;

typedef struct {
    VEC(Term) terms;
    int64_t constant;
} Linear;

Linear linear_of(Context *ctx, const Expr *index);
const Expr *linear_expr(Context *ctx, Linear linear);

/* The s for which the index is s * var + rest, with var in neither; NULL if there is none. */
const Expr *index_stride(Context *ctx, const Expr *index, const Expr *var);

/* A bound, inclusive, on the index over the axes, in terms of the other variables; NULL if none is
 * known. An index variable is taken not to be negative; a number that may be is held in an i64 variable, and
 * cast where it is used. The bound is exact for affine indices. */
typedef enum { BOUND_LOWER, BOUND_UPPER } BoundSide;
const Expr *index_bound(Context *ctx, const Expr *index, Axes axes, BoundSide side);

/* Proofs, wherever no axis is empty. False means "not shown". */
bool index_not_negative(Context *ctx, const Expr *index, Axes axes);
bool index_within(Context *ctx, const Expr *index, const Expr *extent, Axes axes);

/* Removes the divisions, remainders, minima, maxima and comparisons that the axes' ranges decide. */
const Expr *expr_simplify_within(Context *ctx, const Expr *expr, Axes axes);

/* Whether two iterations that differ in `var` always address different elements of a load's tensor. */
bool place_separates(Context *ctx, const Expr *place, Axes axes, const Expr *var);

/* Whether the axes in a load's subscripts address each element of its tensor exactly once. */
bool place_covers_tensor(Context *ctx, const Expr *place, Axes axes);

#endif
