/* Recognising reductions: an element that is combined with a value and stored again, and a fill with the
 * identity before the stores that combine. */
#include "plan/normal/normal.h"

static const Expr *negated(Context *ctx, const Expr *value) {
    if (value->op != OP_MUL) return expr_unary(ctx, OP_NEG, value);
    return expr_mul(ctx, negated(ctx, value->args[0]), value->args[1]); /* it stays a product */
}

/* What the value combines the place with, or NULL if it does something else with it. */
static const Expr *operand_beside(Context *ctx, const Expr *value, const Expr *place, Op reducer) {
    const bool subtracts = value->op == OP_SUB && reducer == OP_ADD;
    if ((value->op != reducer && !subtracts) || value->type != place->type) return NULL;
    const int side = !expr_contains(value->args[0], place);
    const Expr *own = value->args[side], *other = value->args[!side];
    if (expr_contains(other, place) || (subtracts && side)) return NULL;
    if (own == place) return subtracts ? negated(ctx, other) : other;
    const Expr *inner = operand_beside(ctx, own, place, reducer);
    return inner ? expr_binary(ctx, value->op, inner, other) : NULL;
}

/* `place = candidate` if the condition finds that larger or smaller. A NaN never is, so it is passed over. */
static Stmt *as_extreme(Context *ctx, Pos pos, const Expr *place, const Expr *condition,
                        const Expr *candidate) {
    if ((condition->op != OP_LT && condition->op != OP_LE) || expr_contains(candidate, place)) return NULL;
    const int side = condition->args[1] == place;
    if (condition->args[side] != place || condition->args[!side] != candidate) return NULL;
    const Op reducer = side ? OP_MIN : OP_MAX;
    if (dtype_is_float(place->type))
        candidate = expr_select(ctx, expr_binary(ctx, OP_EQ, candidate, candidate), candidate,
                                expr_const(ctx, place->type, op_identity(reducer, place->type)));
    return stmt_store(ctx, pos, place, reducer, candidate);
}

static bool is_widened(const Expr *value, DType type) {
    return value->op == OP_CAST && value->args[0]->type == type;
}

/* The operand in the place's type, for a value that C's promotions compute in a wider one. Wrapping commutes
 * with sums and products, and rounding with minima and maxima; a float sum is rounded anew in any case. */
static const Expr *narrowed_operand(Context *ctx, const Expr *wide, const Expr *place, Op reducer) {
    const DType type = place->type;
    if (type == TYPE_BOOL || dtype_is_float(wide->type) != dtype_is_float(type) ||
        dtype_bytes(wide->type) <= dtype_bytes(type))
        return NULL;
    const Expr *operand = operand_beside(ctx, wide, expr_cast(ctx, wide->type, place), reducer);
    if (!operand || expr_contains(operand, place)) return NULL;
    const bool commutes = dtype_is_float(type)
                              ? reducer != OP_MUL
                              : reducer == OP_ADD || reducer == OP_MUL ||
                                    (is_widened(operand, type) && scalar_lowest(wide->type).integer < 0);
    return commutes ? expr_cast(ctx, type, operand) : NULL;
}

static bool is_plain_store(const Stmt *stmt) {
    return stmt->kind == STMT_STORE && stmt->store.reducer == OP_NONE &&
           dtype_computed(stmt->store.place->type) == stmt->store.place->type;
}

Stmt *as_reduction(Context *ctx, const Stmt *stmt) {
    if (stmt->kind == STMT_IF) {
        const Stmt *store = stmt->body.count == 1 && !stmt->branch.otherwise.count ? stmt->body.at[0] : stmt;
        if (!is_plain_store(store)) return NULL;
        return as_extreme(ctx, store->pos, store->store.place, stmt->branch.condition, store->store.value);
    }
    if (!is_plain_store(stmt)) return NULL;
    const Expr *place = stmt->store.place, *value = stmt->store.value;
    if (value->op == OP_SELECT && value->args[2] == place)
        return as_extreme(ctx, stmt->pos, place, value->args[0], value->args[1]);
    const Expr *combined = value->op == OP_CAST ? value->args[0] : value;
    const Op reducer = combined->op == OP_SUB ? OP_ADD : combined->op;
    if (!op_is_reducer(reducer)) return NULL;
    const Expr *operand =
        (combined == value ? operand_beside : narrowed_operand)(ctx, combined, place, reducer);
    return operand ? stmt_store(ctx, stmt->pos, place, reducer, operand) : NULL;
}

static bool resets_for(Context *ctx, const Stmt *fill, const Stmt *nest) {
    const Stmt *reset = is_single_nest(fill) ? fill->body.at[0] : fill, *store = nest->body.at[0];
    const Expr *place = store->store.place;
    if (reset->kind != STMT_STORE || reset->store.reducer != OP_NONE ||
        reset->store.value != expr_const(ctx, place->type, op_identity(store->store.reducer, place->type)))
        return false;
    const Axes all = reset == fill ? (Axes){0} : fill->map.axes;
    const Axes from = axes_along(ctx, all, reset->store.place), to = axes_along(ctx, nest->map.axes, place);
    if (from.count != all.count || from.count != to.count) return false;
    Rewrite rename = {.ctx = ctx};
    for (int at = 0; at < from.count; at++) {
        if (from.at[at].extent != to.at[at].extent) return false;
        table_put(ctx, &rename.done, from.at[at].var, to.at[at].var);
    }
    return expr_rewrite(&rename, reset->store.place) == place;
}

static bool may_become_fresh(const Stmt *stmt) {
    if (!is_single_nest(stmt)) return false;
    const Stmt *store = stmt->body.at[0];
    const Expr *place = store->store.place;
    for (int at = 0; at < place->count; at++)
        if (place->args[at]->loads) return false;
    return store->store.reducer != OP_NONE && !store->store.fresh &&
           !expr_reads(store->store.value, place->tensor);
}

void form_fresh_reductions(Function *fn, Block *block) {
    Context *ctx = fn->module->ctx;
    bool any = false;
    EACH (stmt, *block) any |= may_become_fresh(*stmt);
    if (!any) return;
    Survey survey = survey_of(ctx, *block);
    for (int at = 0; at < block->count; at++) {
        Stmt *nest = block->at[at];
        if (!may_become_fresh(nest)) continue;
        const Users *users = users_of(&survey, nest_result(nest));
        int fill = -1;
        EACH (writer, users->writers)
            if (*writer < at) fill = *writer;
        if (fill < 0 || any_between(users->readers, fill, at) || label_between(&survey, fill, at) ||
            exit_between(&survey, fill, at) || !resets_for(ctx, block->at[fill], nest))
            continue;
        nest->body.at[0]->store.fresh = true;
        block->at[fill] = NULL;
    }
    *block = survey_remaining(&survey);
}
