/* Finding costly values that a loop does not change. */
#include "plan/invariants.h"

#include "plan/access.h"

typedef struct {
    Context *ctx;
    const Stmt *loop;
    const Uses *uses; /* made when first needed */
    bool found;
} Search;

static bool is_invariant(Search *search, const Expr *expr) {
    if (expr->lanes > 1 || expr == search->loop->loop.var) return false;
    if (expr->op == OP_VAR) {
        EACH (stmt, search->loop->body)
            if (((*stmt)->kind == STMT_LET || (*stmt)->kind == STMT_SET) && (*stmt)->assign.var == expr)
                return false;
    }
    for (int at = 0; at < expr->count; at++)
        if (!is_invariant(search, expr->args[at])) return false;
    if (expr->op != OP_LOAD) return true;
    if (!search->uses) search->uses = uses_in(search->ctx, search->loop->body);
    return !use_of(search->uses, expr->tensor).writes;
}

/* Loads of the others go ahead of any loop. */
static bool loads_a_global_element(const Expr *expr) {
    if (expr->op == OP_LOAD && expr->tensor->rank && expr->tensor->scope == SCOPE_GLOBAL) return true;
    for (int at = 0; at < expr->count && expr->loads; at++)
        if (loads_a_global_element(expr->args[at])) return true;
    return false;
}

static void search_expr(const Expr **expr, void *data) {
    Search *search = data;
    if (search->found || !(*expr)->loads) return;
    search->found = op_info((*expr)->op)->cost >= op_info(OP_DIV)->cost && is_invariant(search, *expr) &&
                    loads_a_global_element(*expr);
    for (int at = 0; at < (*expr)->count; at++) search_expr(&(const Expr *){(*expr)->args[at]}, search);
}

bool loop_repays_a_test(Context *ctx, const Stmt *loop) {
    if (loop->kind != STMT_LOOP || (expr_is_const(loop->loop.begin) && expr_is_const(loop->loop.end)))
        return false;
    Search search = {.ctx = ctx, .loop = loop};
    EACH (stmt, loop->body) {
        if ((*stmt)->body.count) return false;
        stmt_visit_exprs(*stmt, search_expr, &search);
    }
    return search.found;
}
