/* unroll-short: empty nests and axes of extent 1 go, and reductions of a few terms are written out. That
 * makes them pointwise, and so candidates for inlining. */
#include "plan/passes.h"
#include "plan/unroll.h"

enum { MAX_TERMS = 8, MAX_UNROLLED_SIZE = 400 };

int64_t nest_size(const Stmt *nest) {
    int64_t size = 0;
    EACH (store, nest->body) size += (*store)->store.value->size;
    return size;
}

static Stmt *store_at(Context *ctx, const Stmt *store, const Expr *var, int64_t iteration) {
    Stmt *instance = NEW(ctx, Stmt);
    *instance = *store;
    instance->store.place = expr_replace(ctx, store->store.place, var, expr_index(ctx, iteration));
    instance->store.value = expr_replace(ctx, store->store.value, var, expr_index(ctx, iteration));
    return instance;
}

void unroll_axis(const Module *module, Stmt *nest, int at) {
    Context *ctx = module->ctx;
    const Axis axis = nest->map.axes.at[at];
    Block body = {0};
    EACH (store, nest->body) {
        Stmt *first = store_at(ctx, *store, axis.var, 0);
        PUSH(ctx, body, first);
        for (int64_t iteration = 1; iteration < axis.extent->value.integer; iteration++) {
            Stmt *next = store_at(ctx, *store, axis.var, iteration);
            if (store_reduces(*store, axis.var))
                first->store.value =
                    accumulated(module, first->store.reducer, first->store.value, next->store.value);
            else
                PUSH(ctx, body, next);
        }
    }
    nest->body = body;
    nest_remove_axis(nest, at);
}

static void unroll_reduction(const Module *module, Stmt *nest) {
    Stmt *store = nest->body.at[0];
    if (store->store.fresh && expr_reads(store->store.value, nest_result(nest))) return;
    double terms = 1;
    EACH (axis, nest->map.axes) {
        if (!store_reduces(store, axis->var)) {
            if (!place_separates(module->ctx, store->store.place, nest->map.axes, axis->var)) return;
        } else if (expr_integer_or(axis->extent, 0) > 0) {
            terms *= extent_estimate(axis->extent);
        } else {
            return;
        }
    }
    if (terms > MAX_TERMS || (terms > 1 && terms * (double)nest_size(nest) > MAX_UNROLLED_SIZE)) return;
    for (int at = nest->map.axes.count - 1; at >= 0; at--)
        if (store_reduces(store, nest->map.axes.at[at].var)) unroll_axis(module, nest, at);
    store = nest->body.at[0];
    if (store->store.fresh) store->store.fresh = false, store->store.reducer = OP_NONE;
}

static bool is_empty(const Stmt *nest) {
    EACH (axis, nest->map.axes)
        if (expr_integer_or(axis->extent, 1) < 1) return true;
    return false;
}

/* All that is left of a nest without iterations is the resetting of its fresh stores. */
static void keep_resets(Context *ctx, const Stmt *nest, Block *out) {
    EACH (store, nest->body) {
        Stmt *reset = (*store)->store.fresh ? nest_resetting(ctx, *store, nest->map.axes) : NULL;
        if (reset && !is_empty(reset)) PUSH(ctx, *out, reset);
    }
}

static void unroll_nest(Function *fn, Stmt *nest, Block *out) {
    const Module *module = fn->module;
    if (is_nest(nest) && is_empty(nest)) {
        keep_resets(module->ctx, nest, out);
        return;
    }
    PUSH(module->ctx, *out, nest);
    if (!is_nest(nest)) return;
    for (int at = nest->map.axes.count - 1; at >= 0; at--)
        if (expr_equals(nest->map.axes.at[at].extent, 1)) unroll_axis(module, nest, at);
    if (nest->body.count == 1 && nest->body.at[0]->store.reducer != OP_NONE) unroll_reduction(module, nest);
}

static void unroll_short(Function *fn) {
    block_replace(fn, &fn->body, unroll_nest);
}

const Pass pass_unroll_short = {.name = "unroll-short",
                                .summary = "write out reductions of a few terms",
                                .level = LEVEL_PLAN,
                                .spoils = ALL_ANALYSES,
                                .on_function = unroll_short};
