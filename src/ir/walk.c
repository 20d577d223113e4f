/* Searching and rewriting expressions (declared in expr.h). */
#include "base/array.h"
#include "ir/expr.h"

bool expr_contains(const Expr *expr, const Expr *part) {
    if (expr->size <= part->size) return expr == part;
    for (int at = 0; at < expr->count; at++)
        if (expr_contains(expr->args[at], part)) return true;
    return false;
}

bool expr_reads(const Expr *expr, const Tensor *tensor) {
    if (!expr->loads) return false;
    if (expr->op == OP_LOAD && expr->tensor == tensor) return true;
    for (int at = 0; at < expr->count; at++)
        if (expr_reads(expr->args[at], tensor)) return true;
    return false;
}

int exprs_find(Exprs list, const Expr *expr) {
    for (int at = 0; at < list.count; at++)
        if (list.at[at] == expr) return at;
    return -1;
}

void expr_collect(Context *ctx, const Expr *expr, Op op, Exprs *found) {
    if (op == OP_LOAD && !expr->loads) return;
    for (int at = 0; at < expr->count; at++) expr_collect(ctx, expr->args[at], op, found);
    if (expr->op == op && exprs_find(*found, expr) < 0) PUSH(ctx, *found, expr);
}

const Expr *expr_rewrite(Rewrite *rewrite, const Expr *expr) {
    const Expr *result = table_get(&rewrite->done, expr);
    if (result) return result;
    const Expr *args[MAX_RANK];
    bool changed = false;
    for (int at = 0; at < expr->count; at++) {
        args[at] = expr_rewrite(rewrite, expr->args[at]);
        changed |= args[at] != expr->args[at];
    }
    result = changed ? expr_rebuild(rewrite->ctx, expr, args) : expr;
    if (rewrite->rule) result = rewrite->rule(rewrite->ctx, result, rewrite->data);
    if (expr->count) table_put(rewrite->ctx, &rewrite->done, expr, result);
    return result;
}

const Expr *expr_replace(Context *ctx, const Expr *expr, const Expr *from, const Expr *to) {
    if (expr == from) return to;
    if (expr->size <= from->size) return expr;
    const Expr *args[MAX_RANK];
    bool changed = false;
    for (int at = 0; at < expr->count; at++) {
        args[at] = expr_replace(ctx, expr->args[at], from, to);
        changed |= args[at] != expr->args[at];
    }
    return changed ? expr_rebuild(ctx, expr, args) : expr;
}

int expr_cost(const Expr *expr) {
    if (expr->op == OP_LOAD) return 0;
    int cost = op_info(expr->op)->cost;
    for (int at = 0; at < expr->count; at++) cost += expr_cost(expr->args[at]);
    return cost;
}
