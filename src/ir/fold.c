/* Constant folding, and the identities that give the same bits for every input. So x * 0 and x + 0 stay
 * as they are for floats: the first is NaN for an infinite x, and the second changes a negative zero. */
#include "ir/fold.h"

#include <math.h>

static bool is_zero_with_sign(const Expr *expr, bool negative) {
    return expr_equals(expr, 0) &&
           (!dtype_is_float(expr->type) || (bool)signbit(expr->value.real) == negative);
}

/* Dividing by a power of two is exactly multiplying by its inverse. */
static bool has_exact_inverse(const Expr *expr) {
    int exponent = 0;
    return expr_is_const(expr) && fabs(frexp(expr->value.real, &exponent)) == 0.5 && exponent > -100 &&
           exponent < 100;
}

static const Expr *fold_add(Context *ctx, const Expr *a, const Expr *b) {
    if (is_zero_with_sign(b, true)) return a;
    if (is_zero_with_sign(a, true)) return b;
    if (b->op == OP_NEG) return expr_sub(ctx, a, b->args[0]);
    return a->op == OP_NEG ? expr_sub(ctx, b, a->args[0]) : NULL;
}

static const Expr *fold_scaling(Context *ctx, const Expr *value, const Expr *factor) {
    if (expr_equals(factor, 1)) return value;
    if (expr_equals(factor, -1)) return expr_unary(ctx, OP_NEG, value);
    return expr_equals(factor, 0) && !dtype_is_float(factor->type) ? factor : NULL;
}

static const Expr *fold_logic(Op op, const Expr *value, const Expr *other) {
    if (value->type != TYPE_BOOL || !expr_is_const(other)) return NULL;
    return other->value.integer == (op == OP_AND) ? value : other;
}

static const Expr *fold_power(Context *ctx, const Expr *base, const Expr *exponent) {
    if (expr_equals(exponent, 1)) return base;
    if (expr_equals(exponent, 2)) return expr_mul(ctx, base, base);
    if (expr_equals(exponent, -1)) return expr_binary(ctx, OP_DIV, expr_number(ctx, base->type, 1), base);
    return NULL;
}

static const Expr *first_of(const Expr *a, const Expr *b) {
    return a ? a : b;
}

static const Expr *fold_identity(Context *ctx, Op op, const Expr *a, const Expr *b) {
    switch (op) {
    case OP_NEG:
    case OP_NOT: return a->op == op ? a->args[0] : NULL;
    case OP_ADD: return fold_add(ctx, a, b);
    case OP_SUB:
        return is_zero_with_sign(b, false) ? a : b->op == OP_NEG ? expr_add(ctx, a, b->args[0]) : NULL;
    case OP_MUL: return first_of(fold_scaling(ctx, a, b), fold_scaling(ctx, b, a));
    case OP_DIV:
        return has_exact_inverse(b) ? expr_mul(ctx, a, expr_number(ctx, b->type, 1 / b->value.real)) : NULL;
    case OP_POW: return fold_power(ctx, a, b);
    case OP_MIN:
    case OP_MAX: return a == b ? a : NULL;
    case OP_AND:
    case OP_OR: return a == b ? a : first_of(fold_logic(op, a, b), fold_logic(op, b, a));
    default: return NULL;
    }
}

static const Expr *fold_constants(Context *ctx, Op op, DType type, const Expr *const *args) {
    Scalar operands[3] = {{0}};
    for (int at = 0; at < op_info(op)->operands; at++) {
        if (!expr_is_const(args[at])) return NULL;
        operands[at] = args[at]->value;
    }
    return expr_const(ctx, op_info(op)->class == CLASS_COMPARE ? TYPE_BOOL : type,
                      op_evaluate(op, type, operands));
}

const Expr *fold(Context *ctx, Op op, DType type, const Expr *const *args) {
    if (op == OP_SELECT) {
        if (expr_is_const(args[0])) return args[0]->value.integer ? args[1] : args[2];
        return args[1] == args[2] ? args[1] : NULL;
    }
    if (op == OP_DETACH)
        return !args[0]->loads || !dtype_is_float(type) || args[0]->op == op ? args[0] : NULL;
    if (op_info(op)->class == CLASS_ACROSS) return args[0]->lanes == 1 ? args[0] : NULL;
    const Expr *folded = type == TYPE_INDEX ? fold_index(ctx, op, args) : NULL;
    if (!folded) folded = fold_constants(ctx, op, type, args);
    return folded ? folded : fold_identity(ctx, op, args[0], args[1]);
}
