/* Cutting a transfer of whole tensors into calls on some of their rows. */
#ifndef PLAIT_PLAN_TRANSFERS_H
#define PLAIT_PLAN_TRANSFERS_H

#include "plan/nest.h"

static inline bool is_whole_transfer(const Stmt *stmt) {
    return stmt->kind == STMT_TRANSFER && !stmt->transfer.window.count;
}

/* The tensor that has a share for each rank, if only one does. */
const Tensor *exchange_larger(const Exchange *exchange);
const Expr *exchange_share(const Module *module, const Exchange *exchange); /* its rows */

/* `count` rows, from these rows of the output and the input. */
typedef struct {
    const Expr *to, *from, *count;
} RowRange;

/* The call for those rows of each share, which are `share` rows apart. */
Stmt *transfer_of_rows(Context *ctx, const Stmt *whole, RowRange rows, const Expr *share, Stream stream);

/* What an uneven transfer does with its remainder: an all-reduce, or a nest that copies. */
Stmt *transfer_of_remainder(Function *fn, const Stmt *whole, RowRange rows, Stream stream);

#endif
