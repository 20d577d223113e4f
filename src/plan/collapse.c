/* Collapsing neighbouring axes of a nest. */
#include "plan/collapse.h"

static bool used_outside_subscripts(const Expr *expr, const Expr *var) {
    if (expr->op == OP_LOAD) return false;
    for (int at = 0; at < expr->count; at++)
        if (used_outside_subscripts(expr->args[at], var)) return true;
    return expr == var;
}

static bool walked_as_one(Context *ctx, Stmt *nest, Axis outer, Axis inner) {
    EACH (store, nest->body) {
        const Expr *value = (*store)->store.value;
        if (used_outside_subscripts(value, outer.var) || used_outside_subscripts(value, inner.var))
            return false;
    }
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (access, accesses) {
        const Expr *offset = place_offset(ctx, access->place);
        const Expr *long_step = index_stride(ctx, offset, outer.var),
                   *step = index_stride(ctx, offset, inner.var);
        if (!long_step || !step || long_step != expr_mul(ctx, step, inner.extent)) return false;
        if (!expr_is_const(step) && (expr_is_const(inner.extent) || expr_contains(step, outer.var)))
            return false;
    }
    return true;
}

static const Expr *without_outer(Context *ctx, const Expr *expr, void *data) {
    const Axis *pair = data;
    if (expr->op != OP_LOAD || !(expr_contains(expr, pair[0].var) || expr_contains(expr, pair[1].var)))
        return expr;
    const Expr *offset = expr_replace(ctx, place_offset(ctx, expr), pair[0].var, expr_index(ctx, 0));
    return expr_load(ctx, expr->tensor, &offset, 1);
}

/* A factor goes inside a minimum, where extent_limit() looks for it. */
static const Expr *scaled_extent(Context *ctx, const Expr *extent, int64_t factor) {
    if (extent->op != OP_MIN) return expr_times(ctx, extent, factor);
    return expr_binary(ctx, OP_MIN, expr_times(ctx, extent->args[0], factor),
                       expr_times(ctx, extent->args[1], factor));
}

/* The place of a sum keeps its subscripts, from which later steps see that its elements are apart. */
static bool keeps_sums_apart(const Stmt *nest, const Axis *pair) {
    EACH (store, nest->body)
        if ((*store)->store.reducer != OP_NONE &&
            !(store_reduces(*store, pair[0].var) && store_reduces(*store, pair[1].var)))
            return false;
    return true;
}

static void collapse_unknown_axes(Context *ctx, Stmt *nest) {
    for (int at = nest->map.axes.count - 2; at >= 0; at--) {
        Axis *pair = &nest->map.axes.at[at];
        if (extent_limit(pair[1].extent) != UNLIMITED || !keeps_sums_apart(nest, pair) ||
            !walked_as_one(ctx, nest, pair[0], pair[1]))
            continue;
        block_rewrite(nest->body, &(Rewrite){.ctx = ctx, .rule = without_outer, .data = pair});
        pair[1].extent = expr_mul(ctx, pair[0].extent, pair[1].extent);
        nest_remove_axis(nest, at);
    }
}

void collapse_short_axes(Context *ctx, Stmt *nest) {
    collapse_unknown_axes(ctx, nest);
    Axes *axes = &nest->map.axes;
    while (axes->count >= 2 && expr_integer_or(LAST(*axes).extent, 0) > 0 &&
           !extent_is_long(LAST(*axes).extent)) {
        Axis *pair = &axes->at[axes->count - 2];
        if (!walked_as_one(ctx, nest, pair[0], pair[1])) return;
        block_rewrite(nest->body, &(Rewrite){.ctx = ctx, .rule = without_outer, .data = pair});
        pair[0] = (Axis){pair[1].var, scaled_extent(ctx, pair[0].extent, pair[1].extent->value.integer)};
        if (--axes->count == 1) nest->map.level = MAP_ANY; /* its rows are no longer an axis */
    }
}
