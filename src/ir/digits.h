/* Dividing index expressions whose parts are known: the arithmetic of reshapes. */
#ifndef PLAIT_IR_DIGITS_H
#define PLAIT_IR_DIGITS_H

#include "ir/linear.h"

/* The q for which the index is q * divisor whatever the variables are; NULL if none is found. */
const Expr *index_exact_quotient(Context *ctx, const Expr *index, const Expr *divisor);

/* The index as high * divisor + low, where the ranges of the axes show that low is a remainder. Both are NULL
 * if they do not. */
typedef struct {
    const Expr *high, *low;
} TwoDigits;
TwoDigits index_digits(Context *ctx, const Expr *index, const Expr *divisor, Axes axes);

/* high * base + low, without the division and the remainder if these took one number apart. The base must be
 * positive wherever the result is used. */
const Expr *index_of_digits(Context *ctx, TwoDigits digits, const Expr *base);

#endif
