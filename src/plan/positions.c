/* Recognising and narrowing the comparisons of positions. */
#include "plan/positions.h"

static const Expr *as_position(const Expr *operand) {
    if (operand->op == OP_CAST && operand->type == TYPE_I64) operand = operand->args[0];
    return operand->type == TYPE_INDEX ? operand : NULL;
}

bool compares_position(Context *ctx, const Expr *expr, const Expr *var) {
    if (op_info(expr->op)->class != CLASS_COMPARE) return false;
    const bool on_right = expr_contains(expr->args[1], var);
    const Expr *position = as_position(expr->args[on_right]);
    return position && !expr_contains(expr->args[!on_right], var) &&
           index_stride(ctx, position, var) == expr_index(ctx, 1);
}

/* The bound may be any number, so it is clamped to just outside the vector before the start is taken from it.
 */
const Expr *with_narrow_positions(Context *ctx, const Expr *expr) {
    const Expr *lane = expr_lane(ctx, expr->lanes);
    if (expr->lanes == 1 || !compares_position(ctx, expr, lane)) return expr;
    const bool on_right = expr_contains(expr->args[1], lane);
    const Expr *start = expr_sub(ctx, as_position(expr->args[on_right]), lane);
    const Expr *bound = expr_cast(ctx, TYPE_INDEX, expr->args[!on_right]);
    if (start->lanes > 1 || bound->lanes > 1) return expr;
    bound = expr_binary(ctx, OP_MAX, bound, expr_plus(ctx, start, -1));
    bound = expr_binary(ctx, OP_MIN, bound, expr_plus(ctx, start, expr->lanes));
    const Expr *operands[2];
    operands[on_right] = expr_cast(ctx, TYPE_I32, lane);
    operands[!on_right] = expr_cast(ctx, TYPE_I32, expr_sub(ctx, bound, start));
    return expr_op(ctx, expr->op, operands);
}
