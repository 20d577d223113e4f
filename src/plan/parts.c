/* The parallel factor of a kernel: as many workers as there are threads, while each has enough to do. Where
 * the work in a row depends on run-time sizes, the kernel counts it when it starts. */
#include <math.h>

#include "base/text.h"
#include "plan/metadata.h"
#include "plan/rows.h"

enum {
    TILES_PER_PARTIAL = 512, /* a longer chain of additions would lose accuracy */
    GUESSED_EXTENT = 64,     /* for one that changes while the kernel runs */
    MOST_WORKERS = 1024,
};

/* Half as many wide elements fit a vector. */
static double weighed_work(Context *ctx, Stmt *nest) {
    return nest_work(ctx, nest) * (dtype_bytes(nest_result(nest)->type) > dtype_bytes(TYPE_F32) ? 2 : 1);
}

static const Expr *loop_length(Context *ctx, const Stmt *loop) {
    return expr_sub(ctx, loop->loop.end, loop->loop.begin);
}

static double estimated_work(Context *ctx, Block stmts) {
    double work = 0;
    EACH (stmt, stmts)
        work += is_nest(*stmt)
                    ? weighed_work(ctx, *stmt)
                    : estimated_work(ctx, (*stmt)->body) * extent_estimate(loop_length(ctx, *stmt));
    return work;
}

static bool is_unknown(const Expr *extent) {
    return extent_limit(extent) == UNLIMITED && !counts_workers(extent);
}

static bool has_loop_of_unknown_length(Context *ctx, Block stmts) {
    EACH (stmt, stmts)
        if (!is_nest(*stmt) &&
            (is_unknown(loop_length(ctx, *stmt)) || has_loop_of_unknown_length(ctx, (*stmt)->body)))
            return true;
    return false;
}

static bool work_in_a_row_is_known(Context *ctx, const RowGroup *group) {
    EACH (member, group->members) {
        int unknown = 0;
        EACH (axis, member->nest->map.axes) unknown += is_unknown(axis->extent);
        for (int at = 0; at < group->depth; at++) unknown -= is_unknown(group->extents[at]);
        if (unknown) return false;
    }
    return !has_loop_of_unknown_length(ctx, group->stmts);
}

typedef struct {
    double known;
    const Expr *counted;
} Product;

static Product times_extent(Context *ctx, Product product, const Expr *extent, Exprs outside) {
    if (!is_unknown(extent))
        product.known *= extent_estimate(extent);
    else if (is_made_of(ctx, extent, outside))
        product.counted = expr_mul(ctx, product.counted, extent_not_negative(ctx, extent, (Axes){0}));
    else
        product.known *= GUESSED_EXTENT;
    return product;
}

static const Expr *counted_work(Context *ctx, Block stmts, Product repeats, Exprs outside) {
    const Expr *total = expr_index(ctx, 0);
    EACH (each, stmts) {
        Stmt *stmt = *each;
        if (!is_nest(stmt)) {
            const Product inner = times_extent(ctx, repeats, loop_length(ctx, stmt), outside);
            total = expr_add(ctx, total, counted_work(ctx, stmt->body, inner, outside));
            continue;
        }
        Product work = {repeats.known * weighed_work(ctx, stmt) / axes_estimate(stmt->map.axes),
                        repeats.counted};
        EACH (axis, stmt->map.axes) work = times_extent(ctx, work, axis->extent, outside);
        const double factor = fmin(round(work.known), (double)MOST_WORKERS * WORK_PER_WORKER);
        total = expr_add(ctx, total, expr_times(ctx, work.counted, (int64_t)factor));
    }
    return total;
}

static bool threads_are_asked_for(const RowGroup *group) {
    EACH (member, group->members)
        if (member->nest->map.executor != ON_ANY) return true;
    return false;
}

bool row_group_needs_tiles(Context *ctx, const RowGroup *group, int64_t tile_rows) {
    return group->depth && (threads_are_asked_for(group) || rows_estimate(group) > (double)tile_rows ||
                            estimated_work(ctx, group->stmts) >= WORK_PER_WORKER);
}

/* Rows that vary within a call count as the most that they can be, where that is known. */
static const Expr *all_rows(const Module *module, const RowGroup *group) {
    Context *ctx = module->ctx;
    const Expr *rows = expr_index(ctx, 1);
    for (int at = 0; at < group->depth; at++) {
        const Expr *extent = group->extents[at];
        if (!is_made_of(ctx, extent, module->sizes) && extent_limit(extent) != UNLIMITED)
            extent = expr_index(ctx, extent_limit(extent));
        rows = expr_mul(ctx, rows, extent_not_negative(ctx, extent, (Axes){0}));
    }
    return rows;
}

/* How many workers would have enough to do, and the rule in words. */
static const Expr *busy_workers(Context *ctx, const RowGroup *group, const Expr *rows, const char **rule) {
    if (threads_are_asked_for(group)) {
        *rule = "as asked";
        return rows;
    }
    if (work_in_a_row_is_known(ctx, group)) {
        const int64_t least =
            (int64_t)ceil(WORK_PER_WORKER * rows_estimate(group) / estimated_work(ctx, group->stmts));
        *rule = format(ctx, "if it gets at least %lld of the rows", (long long)least);
        return expr_binary(ctx, OP_FLOORDIV, rows, expr_index(ctx, least));
    }
    *rule = "if the sizes give it enough work";
    const Expr *work =
        counted_work(ctx, group->stmts, (Product){1, expr_index(ctx, 1)}, free_symbols(ctx, group->stmts));
    return expr_binary(ctx, OP_MIN, expr_binary(ctx, OP_FLOORDIV, work, expr_index(ctx, WORK_PER_WORKER)),
                       rows);
}

static bool sums_narrow_floats_over_rows(Context *ctx, const RowGroup *group) {
    EACH (member, group->members)
        EACH (each, member->nest->body) {
            const Stmt *store = *each;
            const DType type = store->store.place->type;
            if (store->store.reducer == OP_ADD && dtype_is_float(type) && type != TYPE_F64 &&
                store_needs_partials(ctx, *member, store))
                return true;
        }
    return false;
}

const Expr *row_group_parts(const Function *fn, const RowGroup *group, const char *kernel,
                            int64_t tile_rows) {
    const Module *module = fn->module;
    Context *ctx = module->ctx;
    const char *rule = NULL;
    const Expr *rows = all_rows(module, group), *busy = busy_workers(ctx, group, rows, &rule);
    const Expr *one = expr_index(ctx, 1), *workers = one;
    if (module->machine->parallel && expr_integer_or(busy, 2) > 1) {
        workers = expr_binary(ctx, OP_MIN, expr_binary(ctx, OP_MAX, busy, one), module_threads(module));
        remark(fn, TOPIC_SCHEDULE, kernel, NULL, "tiles of %lld rows; a worker for each thread, %s",
               (long long)tile_rows, rule);
    } else {
        remark(fn, TOPIC_SCHEDULE, kernel, NULL, "tiles of %lld rows; one worker", (long long)tile_rows);
    }
    /* More parts than threads size their buffer, so their number must be the same throughout a call. */
    if (!sums_narrow_floats_over_rows(ctx, group) || extent_limit(rows) <= TILES_PER_PARTIAL * tile_rows ||
        !is_made_of(ctx, busy, module->sizes) || !is_made_of(ctx, rows, module->sizes))
        return workers;
    const Expr *rounds =
        expr_binary(ctx, OP_FLOORDIV, rows, expr_times(ctx, workers, TILES_PER_PARTIAL * tile_rows));
    return expr_mul(ctx, workers, expr_plus(ctx, rounds, 1));
}
