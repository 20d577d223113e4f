/* Builds the loop of a pipeline:
 *
 *     loop tile { queue the inbound transfer of the next tile; wait for this one's; work; queue its outbound
 * }
 *
 * The remainder of uneven transfers is a last tile. Where the rows are a run-time size, the last call is
 * never that of a full tile, so that ranks which disagree on the size also disagree on a call, and get an
 * error. */
#include "base/text.h"
#include "plan/pipeline.h"

typedef struct {
    Function *fn;
    const Pipeline *pipeline;
    Pos pos;
    const Expr *height;
    const Expr *shared_tiles, *tiles; /* without and with the remainder */
    bool double_buffered;             /* the inbound transfer's output holds two tiles */
    Table gathered_in_place;          /* an outbound transfer's input, to its exchange */
} Builder;

typedef struct {
    const Expr *number, *first, *rows;
    const Expr *is_shared; /* else it is the remainder */
} Tile;

static const Expr *bind(const Builder *builder, Block *block, const char *hint, const Expr *value) {
    const Expr *var = function_fresh_var(builder->fn, hint, TYPE_INDEX, 1);
    PUSH(builder->fn->module->ctx, *block,
         stmt_assign(builder->fn->module->ctx, STMT_LET, builder->pos, var, value));
    return var;
}

static Stmt *branch(const Builder *builder, const Expr *condition, Block body, Block otherwise) {
    Stmt *stmt = stmt_new(builder->fn->module->ctx, STMT_IF, builder->pos);
    stmt->branch.condition = condition;
    stmt->body = body;
    stmt->branch.otherwise = otherwise;
    return stmt;
}

static bool has_remainder(const Builder *builder) {
    return builder->pipeline->rows != builder->pipeline->share;
}

static Tile tile_at(const Builder *builder, const Expr *number, Block *block) {
    Context *ctx = builder->fn->module->ctx;
    const Expr *share = builder->pipeline->share, *first = expr_mul(ctx, number, builder->height);
    Tile tile = {.number = number, .is_shared = expr_binary(ctx, OP_LT, number, builder->shared_tiles)};
    tile.first = bind(builder, block, "start",
                      has_remainder(builder) ? expr_binary(ctx, OP_MIN, first, share) : first);
    const Expr *end =
        has_remainder(builder) ? expr_select(ctx, tile.is_shared, share, builder->pipeline->rows) : share;
    const Expr *left = bind(builder, block, "left", expr_sub(ctx, end, tile.first));
    tile.rows = expr_binary(ctx, OP_MIN, left, builder->height);
    return tile;
}

static const Expr *parity(const Builder *builder, Tile tile) {
    Context *ctx = builder->fn->module->ctx;
    return expr_binary(ctx, OP_MOD, tile.number, expr_index(ctx, 2));
}

/* Where the tile starts in the inbound transfer's output. */
static const Expr *received_at(const Builder *builder, Tile tile) {
    return builder->double_buffered
               ? expr_mul(builder->fn->module->ctx, parity(builder, tile), builder->height)
               : tile.first;
}

/* Where it starts in a tensor that has the shares of all ranks, for this rank or for the remainder. */
static const Expr *among_shares(const Builder *builder, Tile tile, bool own) {
    const Module *module = builder->fn->module;
    const Expr *owner = own ? module_rank(module) : expr_index(module->ctx, module->ranks - 1);
    return expr_add(module->ctx, expr_mul(module->ctx, owner, builder->pipeline->share), tile.first);
}

static Block receive(const Builder *builder, const Expr *number) {
    Context *ctx = builder->fn->module->ctx;
    const Stmt *whole = builder->pipeline->inbound;
    Block block = {0};
    const Tile tile = tile_at(builder, number, &block);
    RowRange rows = {received_at(builder, tile), tile.first, tile.rows};
    Stmt *transfer = transfer_of_rows(ctx, whole, rows, builder->pipeline->share, STREAM_TRANSFERS);
    if (has_remainder(builder)) {
        rows.from = among_shares(builder, tile, false);
        transfer = branch(builder, tile.is_shared, block_of(ctx, transfer),
                          block_of(ctx, transfer_of_remainder(builder->fn, whole, rows, STREAM_TRANSFERS)));
    }
    PUSH(ctx, block, transfer);
    PUSH(ctx, block, stmt_record(ctx, builder->pos, parity(builder, tile), STREAM_TRANSFERS));
    return block;
}

static Stmt *send(const Builder *builder, const Stmt *whole, Tile tile) {
    Context *ctx = builder->fn->module->ctx;
    const Exchange *exchange = &whole->transfer.exchange;
    const bool in_place = table_get(&builder->gathered_in_place, exchange->input);
    RowRange rows = {tile.first, tile.first, tile.rows};
    if (in_place && exchange->kind == COLLECTIVE_ALLGATHER) rows.from = among_shares(builder, tile, true);
    Stmt *transfer = transfer_of_rows(ctx, whole, rows, builder->pipeline->share, STREAM_TRANSFERS);
    if (in_place) transfer->transfer.exchange.input = exchange->output;
    if (!has_remainder(builder)) return transfer;
    rows.to = among_shares(builder, tile, false);
    return branch(builder, tile.is_shared, block_of(ctx, transfer),
                  in_place ? (Block){0}
                           : block_of(ctx, transfer_of_remainder(builder->fn, whole, rows, STREAM_MAIN)));
}

typedef struct {
    const Builder *builder;
    Tile tile;
    const Expr *row;
    const Expr *received, *held; /* where the tile starts in the inbound output, and among all shares */
} Placing;

static const Expr *place_in_tile(Context *ctx, const Expr *expr, void *data) {
    const Placing *placing = data;
    const Builder *builder = placing->builder;
    if (expr->op != OP_LOAD) return expr;
    const Exchange *sent = table_get(&builder->gathered_in_place, expr->tensor);
    if (!sent &&
        !(builder->double_buffered && expr->tensor == builder->pipeline->inbound->transfer.exchange.output))
        return expr;
    const Expr *subscripts[MAX_RANK];
    const Expr *start = !sent                                ? placing->received
                        : sent->kind == COLLECTIVE_ALLGATHER ? placing->held
                                                             : placing->tile.first;
    for (int at = 0; at < expr->count; at++)
        subscripts[at] = at ? expr->args[at] : expr_add(ctx, start, placing->row);
    return expr_load(ctx, sent ? sent->output : expr->tensor, subscripts, expr->count);
}

/* Whether a row belongs to the remainder is the same throughout a tile, which leaves held_row() affine. */
static void restrict_to_tile(Placing placing, Stmt *nest, const Expr *owner) {
    const Module *module = placing.builder->fn->module;
    Context *ctx = module->ctx;
    const Expr *row = placing.row = row_of(nest);
    Rewrite rewrite = {.ctx = ctx, .rule = place_in_tile, .data = &placing};
    table_put(ctx, &rewrite.done, row, expr_add(ctx, placing.tile.first, row));
    if (has_remainder(placing.builder)) {
        const Expr *in_share = expr_binary(ctx, OP_LT, row, placing.builder->pipeline->share);
        table_put(ctx, &rewrite.done,
                  expr_select(ctx, in_share, module_rank(module), expr_index(ctx, module->ranks - 1)), owner);
    }
    nest->map.axes.at[axes_find(nest->map.axes, row)].extent = placing.tile.rows;
    block_rewrite(nest->body, &rewrite);
}

static Block work_and_send(const Builder *builder, const Expr *number) {
    const Module *module = builder->fn->module;
    Context *ctx = module->ctx;
    const Pipeline *pipeline = builder->pipeline;
    Block block = {0};
    const Tile tile = tile_at(builder, number, &block);
    const Expr *owner = module_rank(module);
    if (has_remainder(builder))
        owner = bind(builder, &block, "owner",
                     expr_select(ctx, tile.is_shared, owner, expr_index(ctx, module->ranks - 1)));
    const Placing placing = {builder, tile,
                             .received = bind(builder, &block, "received", received_at(builder, tile)),
                             .held = expr_add(ctx, expr_mul(ctx, owner, pipeline->share), tile.first)};
    if (pipeline->inbound) PUSH(ctx, block, stmt_wait(ctx, builder->pos, parity(builder, tile)));
    EACH (stmt, pipeline->work) {
        const Block nests = nests_in(ctx, *stmt);
        EACH (nest, nests) restrict_to_tile(placing, *nest, owner);
    }
    block_append(ctx, &block, pipeline->work);
    EACH (transfer, pipeline->outbound) PUSH(ctx, block, send(builder, *transfer, tile));
    return block;
}

static bool serves_only_the_work(const Builder *builder, Stmt *transfer, const Tensor *tensor,
                                 const Uses *everywhere) {
    Context *ctx = builder->fn->module->ctx;
    Block users = block_of(ctx, transfer);
    block_append(ctx, &users, builder->pipeline->work);
    return confined_to(uses_in(ctx, users), everywhere, tensor);
}

static void place_buffers(Builder *builder, const Uses *everywhere) {
    Context *ctx = builder->fn->module->ctx;
    const Pipeline *pipeline = builder->pipeline;
    Tensor *received = pipeline->inbound ? pipeline->inbound->transfer.exchange.output : NULL;
    builder->double_buffered =
        received && serves_only_the_work(builder, pipeline->inbound, received, everywhere);
    if (builder->double_buffered) received->shape[0] = expr_times(ctx, builder->height, 2);
    EACH (transfer, pipeline->outbound) {
        const Exchange *exchange = &(*transfer)->transfer.exchange;
        if (serves_only_the_work(builder, *transfer, exchange->input, everywhere))
            table_put(ctx, &builder->gathered_in_place, exchange->input, exchange);
    }
}

static void explain(const Builder *builder, int64_t tile_rows) {
    const Pipeline *pipeline = builder->pipeline;
    if (pipeline->inbound)
        remark(builder->fn, TOPIC_COLLECTIVE, NULL, pipeline->inbound->transfer.exchange.output,
               "its %s is pipelined in tiles of %lld rows, one ahead of the work%s",
               exchange_name(pipeline->inbound->transfer.exchange.kind), (long long)tile_rows,
               builder->double_buffered ? ", into a buffer of two tiles" : "");
    EACH (transfer, pipeline->outbound) {
        const Exchange *exchange = &(*transfer)->transfer.exchange;
        remark(builder->fn, TOPIC_COLLECTIVE, NULL, exchange->output,
               "its %s is pipelined in tiles of %lld rows, each as soon as it is computed%s",
               exchange_name(exchange->kind), (long long)tile_rows,
               table_get(&builder->gathered_in_place, exchange->input) ? ", in place" : "");
    }
}

void pipeline_emit(Function *fn, const Pipeline *pipeline, int64_t tile_rows, const Uses *everywhere,
                   Block *out) {
    Context *ctx = fn->module->ctx;
    const Pos pos = (pipeline->inbound ? pipeline->inbound : pipeline->outbound.at[0])->pos;
    Builder builder = {.fn = fn, .pipeline = pipeline, .pos = pos, .height = expr_index(ctx, tile_rows)};
    builder.shared_tiles =
        has_remainder(&builder) || expr_is_const(pipeline->share)
            ? expr_ceil_div(ctx, pipeline->share, builder.height)
            : expr_plus(ctx, expr_binary(ctx, OP_FLOORDIV, pipeline->share, builder.height), 1);
    builder.tiles = expr_plus(ctx, builder.shared_tiles, has_remainder(&builder));
    place_buffers(&builder, everywhere);
    explain(&builder, tile_rows);

    const Expr *zero = expr_index(ctx, 0), *tile = function_fresh_var(fn, "tile", TYPE_INDEX, 1);
    Block body = {0};
    if (pipeline->inbound) {
        const Expr *next = expr_plus(ctx, tile, 1);
        block_append(ctx, out, receive(&builder, zero));
        PUSH(ctx, body,
             branch(&builder, expr_binary(ctx, OP_LT, next, builder.tiles), receive(&builder, next),
                    (Block){0}));
    }
    block_append(ctx, &body, work_and_send(&builder, tile));
    PUSH(ctx, *out, stmt_loop(ctx, pos, tile, zero, builder.tiles, 1, body));
    if (!pipeline->outbound.count) return;
    PUSH(ctx, *out, stmt_record(ctx, pos, zero, STREAM_TRANSFERS));
    PUSH(ctx, *out, stmt_wait(ctx, pos, zero));
}
