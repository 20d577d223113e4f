/* split-ranges: cuts a nest where a condition on one of its long axes changes, as in padding and
 * concatenation. In each piece the conditions and the clamps on subscripts are decided, so that what would
 * have been gathered lane by lane is loaded as whole vectors. */
#include "plan/nest.h"
#include "plan/passes.h"

enum { MAX_CUTS = 8 };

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

/* For operands that differ by the variable and a constant: the first iteration on the other side. */
static void find_cuts(Context *ctx, const Expr *expr, Axis axis, Cuts *cuts) {
    for (int at = 0; at < expr->count; at++) find_cuts(ctx, expr->args[at], axis, cuts);
    const bool orders = expr->op == OP_LT || expr->op == OP_LE || expr->op == OP_MIN || expr->op == OP_MAX;
    if (!orders || expr->args[0]->type != TYPE_INDEX) return;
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

static Stmt *piece(Context *ctx, const Stmt *nest, int position, int64_t begin, int64_t end) {
    const Expr *var = nest->map.axes.at[position].var;
    Stmt *part = stmt_map(ctx, nest->pos, nest->map.axes, (Block){0});
    part->map.level = nest->map.level;
    part->map.axes.at[position].extent = expr_index(ctx, end - begin);
    EACH (store, nest->body) {
        Stmt *copy = NEW(ctx, Stmt);
        *copy = **store;
        const Expr **exprs[] = {&copy->store.place, &copy->store.value};
        for (int at = 0; at < COUNT_OF(exprs); at++)
            *exprs[at] = expr_simplify_within(
                ctx, expr_replace(ctx, *exprs[at], var, expr_plus(ctx, var, begin)), part->map.axes);
        copy->store.fresh &= begin == 0 || !store_reduces(*store, var);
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

static void split_nest(Function *fn, Stmt *nest, Block *out) {
    Context *ctx = fn->module->ctx;
    for (int position = is_nest(nest) ? nest->map.axes.count - 1 : -1; position >= 0; position--) {
        const Axis axis = nest->map.axes.at[position];
        if (!expr_is_const(axis.extent) || !extent_is_long(axis.extent) || !can_cut(ctx, nest, axis.var))
            continue;
        Cuts cuts = {0};
        EACH (store, nest->body) {
            find_cuts(ctx, (*store)->store.place, axis, &cuts);
            find_cuts(ctx, (*store)->store.value, axis, &cuts);
        }
        if (!cuts.count || cuts.count > MAX_CUTS) continue;
        for (int at = 0; at <= cuts.count; at++)
            PUSH(ctx, *out,
                 piece(ctx, nest, position, at ? cuts.at[at - 1] : 0,
                       at < cuts.count ? cuts.at[at] : axis.extent->value.integer));
        return;
    }
    PUSH(ctx, *out, nest);
}

static void split_ranges(Function *fn) {
    block_replace(fn, &fn->body, split_nest);
}

const Pass pass_split_ranges = {.name = "split-ranges",
                                .summary = "cut maps where conditions on a long axis change",
                                .level = LEVEL_PLAN,
                                .spoils = ALL_ANALYSES,
                                .on_function = split_ranges};
