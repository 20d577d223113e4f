/* Finding the batches of a function, by the extents of the tensors that it writes. */
#include "plan/batches.h"

enum { MAX_BATCHES = 64, LEAST_TILED_ROWS = 8 };

/* The position of the first subscript that has an axis in it, if another follows it; else -1. */
static int pair_position(const Stmt *nest, const Access *access) {
    const Expr *place = access->place;
    if (place->count != access->tensor->rank) return -1;
    for (int at = 0; at + 1 < place->count; at++)
        EACH (axis, nest->map.axes)
            if (expr_contains(place->args[at], axis->var)) return at;
    return -1;
}

static Batch *batch_at(Batches batches, const Expr *const *extents) {
    EACH (batch, batches)
        if (batch->outer == extents[0] && batch->inner == extents[1]) return batch;
    return NULL;
}

static bool keeps_pair_together(const Stmt *nest, const Expr *const *subscripts, const Batch *batch) {
    const int outer = axes_find(nest->map.axes, subscripts[0]),
              inner = axes_find(nest->map.axes, subscripts[1]);
    if (outer < 0 || inner < 0 || nest->map.axes.at[outer].extent != batch->outer ||
        nest->map.axes.at[inner].extent != batch->inner)
        return false;
    const Expr *result = LAST(nest->body)->store.place;
    return expr_contains(result, subscripts[0]) == expr_contains(result, subscripts[1]);
}

static void survey_nest(Context *ctx, Batches *batches, Stmt *nest) {
    const Accesses accesses = all_accesses(ctx, nest);
    const Expr *const *first = NULL;
    EACH (access, accesses) {
        const int at = pair_position(nest, access);
        if (at < 0 || access->tensor->role == ROLE_INPUT) continue;
        const Expr *const *extents = access->tensor->shape + at, *const *subscripts =
                                                                     access->place->args + at;
        if (!batch_at(*batches, extents) && batches->count < MAX_BATCHES)
            PUSH(ctx, *batches, (Batch){.outer = extents[0], .inner = extents[1]});
        Batch *batch = batch_at(*batches, extents);
        if (!batch) continue;
        if (!first) first = subscripts;
        batch->has_more_axes |= at + 2 < access->tensor->rank;
        batch->mixed |= !keeps_pair_together(nest, subscripts, batch) ||
                        (subscripts[0] == first[0] && subscripts[1] != first[1]);
    }
}

Batches batches_in(Context *ctx, Block block) {
    Batches batches = {0};
    EACH (stmt, block) {
        const Block nests = is_made_of_nests(*stmt) ? nests_in(ctx, *stmt) : (Block){0};
        EACH (nest, nests) survey_nest(ctx, &batches, *nest);
    }
    return batches;
}

static bool is_worth_tiling(const Batch *batch) {
    const double inner = extent_estimate(batch->inner);
    return extent_is_long(batch->inner) ||
           (inner >= LEAST_TILED_ROWS && inner > extent_estimate(batch->outer));
}

const Expr *batch_inner_extent(Context *ctx, Batches batches, Stmt *stmt, const Expr *outer) {
    Stmt *nest = nests_in(ctx, stmt).at[0];
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (access, accesses) {
        const int at = pair_position(nest, access);
        const Batch *batch = at < 0 ? NULL : batch_at(batches, access->tensor->shape + at);
        if (batch && batch->outer == outer && !batch->mixed && batch->has_more_axes && is_worth_tiling(batch))
            return batch->inner;
    }
    return NULL;
}
