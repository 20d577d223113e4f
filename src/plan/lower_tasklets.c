/* lower-tasklets: rewrites the operations that no target has in terms of those that all have. */
#include "ir/plan.h"
#include "plan/passes.h"
#include "plan/positions.h"

static const Expr *lowered(Context *ctx, const Expr *expr, void *data) {
    (void)data;
    if (expr->op == OP_DETACH) return expr->args[0];
    if (expr->op == OP_SIGMOID) {
        const Expr *one = expr_number(ctx, expr->type, 1);
        const Expr *decay = expr_unary(ctx, OP_EXP, expr_unary(ctx, OP_NEG, expr->args[0]));
        return expr_binary(ctx, OP_DIV, one, expr_add(ctx, one, decay));
    }
    if (expr->op == OP_FLOORDIV && dtype_is_float(expr->type))
        return expr_unary(ctx, OP_FLOOR, expr_binary(ctx, OP_DIV, expr->args[0], expr->args[1]));
    /* Targets keep bool vectors as masks, which have only the operations of logic. */
    if (op_info(expr->op)->class == CLASS_ACROSS && expr->type == TYPE_BOOL)
        return expr_cast(ctx, TYPE_BOOL, expr_unary(ctx, expr->op, expr_cast(ctx, TYPE_I32, expr->args[0])));
    if (expr->count != 2 || expr->op == OP_LOAD || expr->args[0]->type != TYPE_BOOL)
        return with_narrow_positions(ctx, expr);
    if (expr->op == OP_MIN || expr->op == OP_MAX)
        return expr_binary(ctx, expr->op == OP_MIN ? OP_AND : OP_OR, expr->args[0], expr->args[1]);
    if (op_info(expr->op)->class != CLASS_COMPARE) return expr;
    return expr_binary(ctx, expr->op, expr_cast(ctx, TYPE_I32, expr->args[0]), expr->args[1]);
}

static void lower_tasklets(Function *fn) {
    block_rewrite(fn->body, &(Rewrite){.ctx = fn->module->ctx, .rule = lowered});
}

const Pass pass_lower_tasklets = {.name = "lower-tasklets",
                                  .summary = "expand the operations that targets lack",
                                  .level = LEVEL_PLAN,
                                  .on_function = lower_tasklets};
