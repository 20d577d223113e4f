/* Small questions that several steps ask (declared in normal.h). */
#include "plan/normal/normal.h"

static void find_vectors(const Expr **expr, void *found) {
    *(bool *)found |= (*expr)->lanes > 1 || (*expr)->type == TYPE_AUTO;
}

static void find_schedule(Stmt *stmt, void *found) {
    const uint32_t late = KIND(STMT_KERNEL) | KIND(STMT_MASKED) | KIND(STMT_SET) | KIND(STMT_PREFETCH) |
                          KIND(STMT_ALLOCATE) | KIND(STMT_TRANSFER) | KIND(STMT_RECORD) | KIND(STMT_WAIT);
    *(bool *)found |= (KIND(stmt->kind) & late) || (stmt->kind == STMT_MAP && stmt->map.level != MAP_ANY) ||
                      (stmt->kind == STMT_STORE && stmt->store.place->tensor->scope != SCOPE_GLOBAL) ||
                      (stmt->kind == STMT_LET && stmt->assign.var->lanes > 1);
    stmt_visit_exprs(stmt, find_vectors, found);
}

static bool is_like_a_graph(Block block) {
    EACH (stmt, block) {
        const bool plain = (*stmt)->kind == STMT_LOOP ? is_like_a_graph((*stmt)->body)
                                                      : is_single_nest(*stmt) || (*stmt)->kind == STMT_CHECK;
        if (!plain) return false;
    }
    return true;
}

bool plan_is_general(const Function *fn) {
    if (!fn->module->interface && is_like_a_graph(fn->body)) return false;
    bool scheduled = false;
    block_visit(fn->body, find_schedule, &scheduled);
    return !scheduled;
}

bool has_one_element(const Tensor *tensor) {
    for (int at = 0; at < tensor->rank; at++)
        if (!expr_equals(tensor->shape[at], 1)) return false;
    return true;
}

bool is_single_nest(const Stmt *stmt) {
    return stmt->body.count == 1 && is_nest(stmt);
}

bool executors_agree(Executor a, Executor b) {
    return (a == ON_ONE_THREAD) == (b == ON_ONE_THREAD);
}

bool addresses_each_element(const Expr *place, Axes axes) {
    if (place->count != place->tensor->rank) return false;
    int variables = 0;
    for (int at = 0; at < place->count; at++) {
        if (expr_equals(place->tensor->shape[at], 1) && expr_is_const(place->args[at])) continue;
        const int axis = axes_find(axes, place->args[at]);
        if (axis < 0 || axes.at[axis].extent != place->tensor->shape[at]) return false;
        variables++;
    }
    EACH (axis, axes)
        if (!expr_contains(place, axis->var)) return false;
    return variables == axes.count;
}

const Expr *at_subscripts(Context *ctx, const Expr *expr, const Expr *place, const Expr *other) {
    Rewrite subscripts = {.ctx = ctx};
    for (int at = 0; at < place->count; at++)
        if (place->args[at]->op == OP_VAR) table_put(ctx, &subscripts.done, place->args[at], other->args[at]);
    return expr_rewrite(&subscripts, expr);
}

void reset_before(Context *ctx, Stmt *map, Block *out) {
    EACH (store, map->body) {
        if ((*store)->kind != STMT_STORE || !(*store)->store.fresh) continue;
        PUSH(ctx, *out, nest_resetting(ctx, *store, map->map.axes));
        LAST(*out)->map.executor = map->map.executor;
        (*store)->store.fresh = false;
    }
}
