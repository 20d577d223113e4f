/* A nest can often update a tensor in place once it has a copy of the row, the column or the element that all
 * its iterations read. That is far less than the whole temporary that it would need otherwise. */
#include "base/text.h"
#include "plan/normal/normal.h"

enum { LEAST_SAVING = 8 };

static bool can_be_taken(Context *ctx, const Expr *load, const Stmt *snapshot, const Stmt *nest,
                         const Range *around) {
    for (int at = 0; at < load->count; at++)
        if (load->args[at]->loads) return false;
    /* It is taken even if the nest has no iterations. */
    return axes_estimate(snapshot->map.axes) * LEAST_SAVING <= axes_estimate(nest->map.axes) &&
           place_is_in_range(ctx, load, ranges_inside(ctx, snapshot, around));
}

static const Expr *take(Function *fn, const Expr *load, Stmt *snapshot, Block *before) {
    Context *ctx = fn->module->ctx;
    Exprs shape = {0};
    EACH (axis, snapshot->map.axes) PUSH(ctx, shape, axis->extent);
    Tensor *copy = tensor_new(fn, format(ctx, "%s_old", load->tensor->name), ROLE_TEMPORARY, load->type,
                              shape.at, shape.count, snapshot->pos);
    const Expr *place = tensor_at(ctx, copy, snapshot->map.axes);
    snapshot->body = block_of(ctx, stmt_store(ctx, snapshot->pos, place, OP_NONE, load));
    PUSH(ctx, *before, stmt_create(ctx, copy));
    PUSH(ctx, *before, shape.count ? snapshot : snapshot->body.at[0]);
    return place;
}

bool read_from_snapshots(Function *fn, Stmt *nest, const Range *around, Block *before) {
    Context *ctx = fn->module->ctx;
    const Range *inside = ranges_inside(ctx, nest, around);
    const Touches touches = touches_of(ctx, nest->body.at[0], nest_result(nest), inside);
    Rewrite rewrite = {.ctx = ctx};
    for (int at = 0; at < touches.count - 1; at++) { /* the last is the store */
        const Expr *load = touches.at[at].access.place;
        if (!touches_meet_across(ctx, &LAST(touches), &touches.at[at], inside, around)) continue;
        Stmt *snapshot = stmt_map(ctx, nest->pos, axes_along(ctx, nest->map.axes, load), (Block){0});
        snapshot->map.executor = nest->map.executor == ON_ONE_THREAD ? ON_ONE_THREAD : ON_ANY;
        if (snapshot->map.axes.count > MAX_RANK || !can_be_taken(ctx, load, snapshot, nest, around))
            return false;
        table_put(ctx, &rewrite.done, load, take(fn, load, snapshot, before));
    }
    Stmt *store = nest->body.at[0];
    store->store.value = expr_rewrite(&rewrite, store->store.value);
    return true;
}
