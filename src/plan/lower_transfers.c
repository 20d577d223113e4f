/* lower-transfers: each transfer of whole tensors gets the offsets and the count of its call. An uneven one
 * becomes a call for the shares, and what its remainder needs. */
#include "plan/passes.h"
#include "plan/transfers.h"

const Tensor *exchange_larger(const Exchange *exchange) {
    return exchange->kind == COLLECTIVE_ALLGATHER ? exchange->output : exchange->input;
}

const Expr *exchange_share(const Module *module, const Exchange *exchange) {
    if (exchange->uneven || exchange->kind == COLLECTIVE_ALLTOALL)
        return share_rows(module, exchange_larger(exchange)->shape[0]);
    const Tensor *smaller = exchange->kind == COLLECTIVE_ALLGATHER ? exchange->input : exchange->output;
    return smaller->rank ? smaller->shape[0] : expr_index(module->ctx, 1);
}

static const Expr *elements_of_rows(Context *ctx, const Tensor *tensor, const Expr *rows) {
    for (int at = 1; at < tensor->rank; at++) rows = expr_mul(ctx, rows, tensor->shape[at]);
    return rows;
}

Stmt *transfer_of_rows(Context *ctx, const Stmt *whole, RowRange rows, const Expr *share, Stream stream) {
    Exchange exchange = whole->transfer.exchange;
    const bool strided = exchange.kind != COLLECTIVE_ALLREDUCE && share != rows.count;
    const Window window = {elements_of_rows(ctx, exchange.output, rows.to),
                           elements_of_rows(ctx, exchange.input, rows.from),
                           elements_of_rows(ctx, exchange.input, rows.count),
                           strided ? elements_of_rows(ctx, exchange.input, share) : expr_index(ctx, 0)};
    exchange.uneven = false;
    exchange.remainder = NULL;
    return stmt_transfer(ctx, whole->pos, exchange, window, stream);
}

static const Expr *shifted(Context *ctx, Tensor *tensor, Axes axes, const Expr *rows) {
    const Expr *row = axes.at[0].var;
    return expr_replace(ctx, tensor_at(ctx, tensor, axes), row, expr_add(ctx, rows, row));
}

Stmt *transfer_of_remainder(Function *fn, const Stmt *whole, RowRange rows, Stream stream) {
    Context *ctx = fn->module->ctx;
    const Exchange *exchange = &whole->transfer.exchange;
    if (exchange->kind == COLLECTIVE_REDUCESCATTER) {
        Stmt *sum = transfer_of_rows(ctx, whole, rows, rows.count, stream);
        sum->transfer.exchange.kind = COLLECTIVE_ALLREDUCE;
        sum->transfer.exchange.algorithm = exchange->remainder;
        return sum;
    }
    const Axes axes = tensor_axes(fn, exchange->input);
    axes.at[0].extent = rows.count;
    return nest_of(ctx, whole->pos, axes, shifted(ctx, exchange->output, axes, rows.to), OP_NONE,
                   shifted(ctx, exchange->input, axes, rows.from));
}

static void lower_transfer(Function *fn, Stmt *stmt, Block *out) {
    const Module *module = fn->module;
    Context *ctx = module->ctx;
    if (!is_whole_transfer(stmt)) {
        PUSH(ctx, *out, stmt);
        return;
    }
    const Exchange *exchange = &stmt->transfer.exchange;
    const Expr *zero = expr_index(ctx, 0), *share = exchange_share(module, exchange);
    PUSH(ctx, *out, transfer_of_rows(ctx, stmt, (RowRange){zero, zero, share}, share, stmt->transfer.stream));
    if (!exchange->uneven) return;
    const Expr *shared = expr_times(ctx, share, module->ranks);
    const Expr *rest = expr_sub(ctx, held_rows(module, exchange_larger(exchange)->shape[0]), share);
    const bool gathers = exchange->kind == COLLECTIVE_ALLGATHER;
    const RowRange rows = {gathers ? shared : share, gathers ? share : shared, rest};
    if (!expr_equals(rest, 0)) PUSH(ctx, *out, transfer_of_remainder(fn, stmt, rows, STREAM_MAIN));
}

static void lower_transfers(Function *fn) {
    if (fn->module->ranks) block_replace(fn, &fn->body, lower_transfer);
}

const Pass pass_lower_transfers = {.name = "lower-transfers",
                                   .summary = "give each collective call its offsets and its count",
                                   .level = LEVEL_PLAN,
                                   .spoils = ALL_ANALYSES,
                                   .on_function = lower_transfers};
