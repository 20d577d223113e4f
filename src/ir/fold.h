/* What the expression constructors share among themselves. Passes use expr.h. */
#ifndef PLAIT_IR_FOLD_H
#define PLAIT_IR_FOLD_H

#include "ir/expr.h"

/* The operation as given: nothing is converted or folded. */
const Expr *expr_verbatim(Context *ctx, Op op, DType type, const Expr *const *args);

/* A simpler expression for the operation on operands of that type, or NULL. */
const Expr *fold(Context *ctx, Op op, DType type, const Expr *const *args);
const Expr *fold_index(Context *ctx, Op op, const Expr *const *args);

#endif
