/* split-ranges: cuts a nest where a condition on one of its long axes changes, as in padding and
 * concatenation. In each piece the conditions and the clamps on subscripts are decided, so that what would
 * have been gathered lane by lane is loaded as whole vectors. */
#include "plan/passes.h"
#include "plan/unroll.h"

enum {
    MAX_CUTS = 64,
    FEW_CUTS = 8,          /* any more must not multiply the code, */
    MAX_TOTAL_SIZE = 4000, /* which is then held to this many nodes */
    MAX_JOINED_STORES = 4
};

typedef struct {
    int64_t at[MAX_CUTS + 1]; /* rising */
    int count;
} Cuts;

static bool has_cut(const Cuts *cuts, int64_t cut) {
    for (int at = 0; at < cuts->count; at++)
        if (cuts->at[at] == cut) return true;
    return false;
}

static void add_cut(Cuts *cuts, int64_t cut, int64_t extent) {
    if (cut <= 0 || cut >= extent || cuts->count > MAX_CUTS || has_cut(cuts, cut)) return;
    int at = cuts->count++;
    for (; at > 0 && cuts->at[at - 1] > cut; at--) cuts->at[at] = cuts->at[at - 1];
    cuts->at[at] = cut;
}

/* Conditions are looked for first, since most clamps change where one of those does. */
static bool orders_indices(const Expr *expr, bool clamps) {
    const bool orders =
        clamps ? expr->op == OP_MIN || expr->op == OP_MAX : expr->op == OP_LT || expr->op == OP_LE;
    return orders && expr->args[0]->type == TYPE_INDEX;
}

/* For operands that differ by the variable and a constant: the first iteration on the other side. */
static void find_cuts(Context *ctx, const Expr *expr, Axis axis, bool clamps, Cuts *cuts) {
    for (int at = 0; at < expr->count; at++) find_cuts(ctx, expr->args[at], axis, clamps, cuts);
    if (!orders_indices(expr, clamps)) return;
    const Linear gap = linear_of(ctx, expr_sub(ctx, expr->args[0], expr->args[1]));
    if (gap.terms.count != 1 || gap.terms.at[0].atom != axis.var) return;
    const int64_t factor = gap.terms.at[0].factor, extent = axis.extent->value.integer;
    if ((factor != 1 && factor != -1) || gap.constant < -extent || gap.constant > extent) return;
    const int64_t equal_at = -factor * gap.constant;
    if (expr->op == OP_LT || expr->op == OP_LE)
        add_cut(cuts, equal_at + ((expr->op == OP_LE) == (factor > 0)), extent);
    else if (!has_cut(cuts, equal_at) &&
             !has_cut(cuts, equal_at + 1)) /* where they are equal, either side will do */
        add_cut(cuts, equal_at + (2 * equal_at >= extent), extent);
}

static Stmt *piece(Context *ctx, const Stmt *nest, int position, const Expr *begin, const Expr *end) {
    const Expr *var = nest->map.axes.at[position].var;
    Stmt *part = stmt_map(ctx, nest->pos, nest->map.axes, (Block){0});
    part->map.level = nest->map.level;
    part->map.axes.at[position].extent = expr_sub(ctx, end, begin);
    EACH (store, nest->body) {
        Stmt *copy = NEW(ctx, Stmt);
        *copy = **store;
        const Expr **exprs[] = {&copy->store.place, &copy->store.value};
        for (int at = 0; at < COUNT_OF(exprs); at++)
            *exprs[at] = expr_simplify_within(
                ctx, expr_replace(ctx, *exprs[at], var, expr_add(ctx, var, begin)), part->map.axes);
        copy->store.fresh &= expr_equals(begin, 0) || !store_reduces(*store, var);
        PUSH(ctx, part->body, copy);
    }
    return part;
}

/* A piece must not reset what an earlier one has added to. */
static bool can_cut(Context *ctx, const Stmt *nest, const Expr *var) {
    EACH (store, nest->body)
        if ((*store)->store.fresh && !store_reduces(*store, var) &&
            !place_separates(ctx, (*store)->store.place, nest->map.axes, var))
            return false;
    return true;
}

static bool split_at_constants(Context *ctx, const Stmt *nest, int position, Block *out) {
    const Axis axis = nest->map.axes.at[position];
    Cuts cuts = {0};
    for (int clamps = 0; clamps < 2; clamps++)
        EACH (store, nest->body) {
            find_cuts(ctx, (*store)->store.place, axis, clamps, &cuts);
            find_cuts(ctx, (*store)->store.value, axis, clamps, &cuts);
        }
    if (!cuts.count || cuts.count > MAX_CUTS) return false;
    int64_t size = 0;
    for (int at = 0; at <= cuts.count; at++) {
        PUSH(ctx, *out,
             piece(ctx, nest, position, expr_index(ctx, at ? cuts.at[at - 1] : 0),
                   at < cuts.count ? expr_index(ctx, cuts.at[at]) : axis.extent));
        size += nest_size(LAST(*out));
    }
    return cuts.count <= FEW_CUTS || size <= MAX_TOTAL_SIZE;
}

/* ---- Axes whose length is a run-time size. The order of their cuts is unknown, so pieces are cut again.
 * ---- */

/* Where the first condition changes, or with `clamps` the first minimum or maximum; NULL if there is none. */
static const Expr *find_cut(const Module *module, const Expr *expr, const Expr *var, bool clamps) {
    Context *ctx = module->ctx;
    if (!expr_contains(expr, var)) return NULL;
    if (orders_indices(expr, clamps)) {
        const Expr *gap = expr_sub(ctx, expr->args[0], expr->args[1]), *stride = index_stride(ctx, gap, var);
        const int64_t factor = stride ? expr_integer_or(stride, 0) : 0;
        const Expr *equal_at =
            factor == 1 || factor == -1 ? expr_sub(ctx, var, expr_times(ctx, gap, factor)) : NULL;
        if (equal_at && !equal_at->loads && is_made_of(ctx, equal_at, module->sizes))
            return expr_plus(ctx, equal_at,
                             clamps ? expr->op == OP_MIN : (expr->op == OP_LE) == (factor > 0));
    }
    const Expr *cut = NULL;
    for (int at = 0; at < expr->count && !cut; at++) cut = find_cut(module, expr->args[at], var, clamps);
    return cut;
}

static const Expr *next_cut(const Module *module, const Stmt *nest, const Expr *var) {
    for (int clamps = 0; clamps < 2; clamps++)
        EACH (store, nest->body) {
            const Expr *cut = find_cut(module, (*store)->store.value, var, clamps);
            if (cut) return cut;
        }
    return NULL;
}

static const Expr *not_below_zero(Context *ctx, const Expr *size) {
    return index_not_negative(ctx, size, (Axes){0}) ? size
                                                    : expr_binary(ctx, OP_MAX, size, expr_index(ctx, 0));
}

/* A piece that may be empty keeps its negative extent until the end, since more can be proved from that. */
static void split_at_sizes(const Module *module, Stmt *nest, int position, int *cuts_left, Block *out) {
    Context *ctx = module->ctx;
    Axis *axis = &nest->map.axes.at[position];
    const Expr *cut = *cuts_left ? next_cut(module, nest, axis->var) : NULL;
    if (!cut) {
        axis->extent = not_below_zero(ctx, axis->extent);
        PUSH(ctx, *out, nest);
        return;
    }
    --*cuts_left;
    Stmt *before = piece(ctx, nest, position, expr_index(ctx, 0),
                         expr_simplify_within(ctx, expr_binary(ctx, OP_MIN, cut, axis->extent), (Axes){0}));
    Stmt *after = piece(ctx, nest, position, not_below_zero(ctx, cut), axis->extent);
    EACH (store, after->body) (*store)->store.fresh &= !store_reduces(*store, axis->var);
    split_at_sizes(module, before, position, cuts_left, out);
    split_at_sizes(module, after, position, cuts_left, out);
}

/* ---- The pass ---- */

static bool split_axis(const Module *module, Stmt *nest, int position, Block *pieces) {
    const Axis axis = nest->map.axes.at[position];
    if (!extent_is_long(axis.extent) || !can_cut(module->ctx, nest, axis.var)) return false;
    if (expr_is_const(axis.extent)) return split_at_constants(module->ctx, nest, position, pieces);
    if (!is_made_of(module->ctx, axis.extent, module->sizes) || !next_cut(module, nest, axis.var))
        return false;
    split_at_sizes(module, nest, position, &(int){FEW_CUTS}, pieces);
    return true;
}

/* Pieces were iterations of one map, so those of one length may go side by side, and share their loads. */
static bool may_join(const Stmt *joined, const Stmt *next, int position) {
    EACH (store, next->body)
        if ((*store)->store.reducer != OP_NONE) return false;
    return joined->map.axes.at[position].extent == next->map.axes.at[position].extent &&
           joined->body.count + next->body.count <= MAX_JOINED_STORES;
}

static void split_nest(Function *fn, Stmt *nest, Block *out) {
    Context *ctx = fn->module->ctx;
    for (int position = is_nest(nest) ? nest->map.axes.count - 1 : -1; position >= 0; position--) {
        Block pieces = {0};
        if (!split_axis(fn->module, nest, position, &pieces)) continue;
        EACH (each, pieces) {
            if (each > pieces.at && may_join(LAST(*out), *each, position))
                block_append(ctx, &LAST(*out)->body, (*each)->body);
            else
                PUSH(ctx, *out, *each);
        }
        return;
    }
    PUSH(ctx, *out, nest);
}

static void count_stores(Stmt *stmt, void *count) {
    *(int *)count += stmt->kind == STMT_STORE;
}

/* A piece may have the iterations of the nest that computes its values, and can then take them in registers.
 */
static void split_ranges(Function *fn) {
    int before = 0, after = 0;
    block_visit(fn->body, count_stores, &before);
    block_replace(fn, &fn->body, split_nest);
    block_visit(fn->body, count_stores, &after);
    if (after > before) pass_merge_maps.on_function(fn);
}

const Pass pass_split_ranges = {.name = "split-ranges",
                                .summary = "cut maps where conditions on a long axis change",
                                .level = LEVEL_PLAN,
                                .spoils = ALL_ANALYSES,
                                .on_function = split_ranges};
