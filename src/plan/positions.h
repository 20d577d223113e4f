/* Comparisons of a position along an axis with a bound, as in masks and one-hot rows. Positions have 64 bits,
 * but the numbers of the lanes of one vector need few, so these comparisons do not make a vector shorter. */
#ifndef PLAIT_PLAN_POSITIONS_H
#define PLAIT_PLAN_POSITIONS_H

#include "ir/linear.h"

/* Whether one operand of a comparison is `var` plus something free of it, and the other is free of it. */
bool compares_position(Context *ctx, const Expr *expr, const Expr *var);

/* Such a comparison of vectors, on lanes of 32 bits; any other expression as it is. */
const Expr *with_narrow_positions(Context *ctx, const Expr *expr);

#endif
