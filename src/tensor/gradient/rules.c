/* The derivative of each scalar operation. Where an operand has no effect, a rule narrows the mask
 * and does not multiply by zero, since the gradient that arrives there may be infinite. */
#include <math.h>

#include "tensor/gradient/gradient.h"

const Expr *adjoint_masked(Context *ctx, Adjoint adjoint) {
    return expr_select(ctx, adjoint.mask, adjoint.value, expr_number(ctx, adjoint.value->type, 0));
}

static Adjoint times(Context *ctx, Adjoint adjoint, const Expr *factor) {
    return (Adjoint){adjoint.mask, expr_mul(ctx, adjoint.value, factor)};
}

static Adjoint over(Context *ctx, Adjoint adjoint, const Expr *divisor) {
    return (Adjoint){adjoint.mask, expr_binary(ctx, OP_DIV, adjoint.value, divisor)};
}

static Adjoint negated(Context *ctx, Adjoint adjoint) {
    return (Adjoint){adjoint.mask, expr_unary(ctx, OP_NEG, adjoint.value)};
}

static Adjoint only_if(Context *ctx, Adjoint adjoint, const Expr *condition) {
    return (Adjoint){expr_binary(ctx, OP_AND, adjoint.mask, condition), adjoint.value};
}

static Adjoint unless(Context *ctx, Adjoint adjoint, const Expr *condition) {
    return only_if(ctx, adjoint, expr_unary(ctx, OP_NOT, condition));
}

static const Expr *square(Context *ctx, const Expr *a) {
    return expr_mul(ctx, a, a);
}

static Adjoint through_unary(Context *ctx, Op op, const Expr *a, const Expr *result, Adjoint adjoint) {
    const Expr *zero = expr_number(ctx, a->type, 0), *one = expr_number(ctx, a->type, 1);
    switch (op) {
    case OP_CAST: return (Adjoint){adjoint.mask, expr_cast(ctx, dtype_computed(a->type), adjoint.value)};
    case OP_NEG: return negated(ctx, adjoint);
    case OP_ABS:
        adjoint = only_if(ctx, adjoint, expr_binary(ctx, OP_NE, a, zero));
        return times(ctx, adjoint,
                     expr_select(ctx, expr_binary(ctx, OP_LT, a, zero), expr_unary(ctx, OP_NEG, one), one));
    case OP_SQRT: return over(ctx, times(ctx, adjoint, expr_number(ctx, a->type, 0.5)), result);
    case OP_EXP: return times(ctx, adjoint, result);
    case OP_EXPM1: return times(ctx, adjoint, expr_unary(ctx, OP_EXP, a));
    case OP_LOG: return over(ctx, adjoint, a);
    case OP_LOG1P: return over(ctx, adjoint, expr_add(ctx, a, one));
    case OP_TANH: return times(ctx, adjoint, expr_sub(ctx, one, square(ctx, result)));
    case OP_SIGMOID: return times(ctx, adjoint, expr_mul(ctx, result, expr_sub(ctx, one, result)));
    case OP_ERF:
        adjoint = times(ctx, adjoint, expr_number(ctx, a->type, M_2_SQRTPI));
        return times(ctx, adjoint, expr_unary(ctx, OP_EXP, expr_unary(ctx, OP_NEG, square(ctx, a))));
    case OP_SIN: return times(ctx, adjoint, expr_unary(ctx, OP_COS, a));
    case OP_COS: return negated(ctx, times(ctx, adjoint, expr_unary(ctx, OP_SIN, a)));
    case OP_TAN: return times(ctx, adjoint, expr_add(ctx, one, square(ctx, result)));
    default: fail_bug(ctx, "%s has no derivative", op_info(op)->name);
    }
}

/* At a tie each operand gets half. */
static Adjoint through_extreme(Context *ctx, Op op, const Expr *own, const Expr *other, Adjoint adjoint) {
    const Expr *chosen =
        op == OP_MIN ? expr_binary(ctx, OP_LE, own, other) : expr_binary(ctx, OP_LE, other, own);
    const Expr *share = expr_select(ctx, expr_binary(ctx, OP_EQ, own, other),
                                    expr_number(ctx, own->type, 0.5), expr_number(ctx, own->type, 1));
    return times(ctx, only_if(ctx, adjoint, chosen), share);
}

/* At base 0 the formulas give infinity or NaN for exponents at which the power itself is finite. */
static Adjoint through_power(Context *ctx, const Expr *power, const Expr *result, int operand,
                             Adjoint adjoint) {
    const Expr *base = power->args[0], *exponent = power->args[1];
    const Expr *zero = expr_number(ctx, base->type, 0), *one = expr_number(ctx, base->type, 1);
    const Expr *at_zero = expr_binary(ctx, OP_AND, expr_binary(ctx, OP_EQ, base, zero),
                                      expr_binary(ctx, OP_LE, zero, exponent));
    if (operand == 1)
        return times(ctx, times(ctx, unless(ctx, adjoint, at_zero), result), expr_unary(ctx, OP_LOG, base));
    adjoint = unless(ctx, adjoint, expr_binary(ctx, OP_AND, at_zero, expr_binary(ctx, OP_LT, exponent, one)));
    return times(ctx, times(ctx, adjoint, exponent),
                 expr_binary(ctx, OP_POW, base, expr_sub(ctx, exponent, one)));
}

Adjoint operand_adjoint(Context *ctx, const Expr *expr, const Expr *result, int operand, Adjoint adjoint) {
    if (expr->count == 1) return through_unary(ctx, expr->op, expr->args[0], result, adjoint);
    const Expr *a = expr->args[0], *b = expr->args[1], *other = operand ? a : b;
    switch (expr->op) {
    case OP_SELECT: return operand == 1 ? only_if(ctx, adjoint, a) : unless(ctx, adjoint, a);
    case OP_ADD: return adjoint;
    case OP_SUB: return operand ? negated(ctx, adjoint) : adjoint;
    case OP_MUL:
    case OP_FMA: return operand == 2 ? adjoint : times(ctx, adjoint, other);
    case OP_DIV: return over(ctx, operand ? negated(ctx, times(ctx, adjoint, result)) : adjoint, b);
    case OP_MOD:
        return operand ? negated(ctx, times(ctx, adjoint, expr_binary(ctx, OP_FLOORDIV, a, b))) : adjoint;
    case OP_MIN:
    case OP_MAX: return through_extreme(ctx, expr->op, expr->args[operand], other, adjoint);
    case OP_POW: return through_power(ctx, expr, result, operand, adjoint);
    case OP_COPYSIGN:
        if (operand) return only_if(ctx, adjoint, expr_number(ctx, TYPE_BOOL, 0));
        return times(ctx, through_unary(ctx, OP_ABS, a, result, adjoint),
                     expr_binary(ctx, OP_COPYSIGN, expr_number(ctx, b->type, 1), b));
    case OP_ATAN2:
        adjoint = over(ctx, times(ctx, adjoint, other), expr_add(ctx, square(ctx, a), square(ctx, b)));
        return operand ? negated(ctx, adjoint) : adjoint;
    default: fail_bug(ctx, "%s has no derivative", op_info(expr->op)->name);
    }
}
