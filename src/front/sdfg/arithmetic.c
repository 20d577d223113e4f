/* Operators as DaCe's generated C++ computes them: small integers are promoted, unsigned wins over signed,
 * and integers divide towards zero. */
#include <math.h>

#include "front/sdfg/importer.h"

enum { MAX_WRITTEN_OUT_POWER = 64 };

Typed typed(const Expr *expr) {
    return (Typed){expr, expr->type == TYPE_INDEX ? TYPE_I64 : expr->type};
}

static bool is_index(Typed value) {
    return value.expr->type == TYPE_INDEX;
}

const Expr *typed_expr(Context *ctx, Typed value, DType type) {
    const Expr *expr = value.expr;
    if (type == TYPE_BOOL) return typed_truth(ctx, value);
    if (is_index(value) && expr->op == OP_CAST && expr->args[0]->type == TYPE_I64) expr = expr->args[0];
    return expr_cast(ctx, type, expr);
}

Typed typed_as(Context *ctx, Typed value, DType type) {
    const bool holds = type == TYPE_I64 || (type == TYPE_I32 && value.type == TYPE_I32);
    return (Typed){is_index(value) && holds ? value.expr : typed_expr(ctx, value, type), type};
}

const Expr *typed_truth(Context *ctx, Typed value) {
    if (value.expr->type == TYPE_BOOL) return value.expr;
    return expr_binary(ctx, OP_NE, value.expr, expr_number(ctx, value.expr->type, 0));
}

static DType promoted(DType type) {
    return dtype_is_float(type) ? dtype_computed(type) : dtype_bytes(type) < 4 ? TYPE_I32 : type;
}

DType cpp_common_type(DType a, DType b) {
    a = promoted(a);
    b = promoted(b);
    if (dtype_is_float(a) || dtype_is_float(b)) return dtype_common(a, b);
    if (dtype_bytes(a) != dtype_bytes(b)) return dtype_bytes(a) > dtype_bytes(b) ? a : b;
    return dtype_is_unsigned(a) ? a : b;
}

DType cpp_choice_type(DType a, DType b) {
    return a == b ? a : cpp_common_type(a, b);
}

/* Signed arithmetic may not overflow, so it can be done on indices. A hash's large factors would. */
static bool is_small_index(const Site *site, Typed value) {
    const int64_t constant = expr_integer_or(value.expr, 0);
    return is_index(value) &&
           (site->reading >= AS_SYMBOLIC || (constant >= INT32_MIN && constant <= INT32_MAX));
}

static void meet(Site *site, Typed *a, Typed *b, DType type) {
    if (!dtype_is_signed(type) || !is_small_index(site, *a) || !is_small_index(site, *b)) {
        a->expr = typed_expr(site->ctx, *a, type);
        b->expr = typed_expr(site->ctx, *b, type);
    }
    a->type = b->type = type;
}

static const Expr *is_negative(Context *ctx, const Expr *value) {
    return expr_binary(ctx, OP_LT, value, expr_number(ctx, value->type, 0));
}

static bool never_negative(const Site *site, const Expr *value) {
    if (dtype_is_unsigned(value->type)) return true;
    if (value->type == TYPE_INDEX) return index_not_negative(site->ctx, value, site->axes);
    if (value->op == OP_CAST && !dtype_is_float(value->args[0]->type) &&
        !dtype_is_signed(value->args[0]->type))
        return dtype_bytes(value->args[0]->type) < dtype_bytes(value->type);
    return expr_integer_or(value, -1) >= 0;
}

/* C's quotient or remainder of integers, from those that round down. */
static const Expr *truncated(Site *site, Op op, const Expr *a, const Expr *b) {
    Context *ctx = site->ctx;
    const Expr *floored = expr_binary(ctx, op, a, b);
    const bool a_counts = never_negative(site, a), b_counts = never_negative(site, b);
    if (site->reading >= AS_SYMBOLIC || (a_counts && b_counts)) return floored;
    const Expr *signs_differ =
        b_counts ? is_negative(ctx, a) : expr_binary(ctx, OP_XOR, is_negative(ctx, a), is_negative(ctx, b));
    const Expr *inexact = typed_truth(ctx, typed(expr_binary(ctx, OP_MOD, a, b)));
    const Expr *moved =
        op == OP_MOD ? expr_sub(ctx, floored, b) : expr_add(ctx, floored, expr_number(ctx, a->type, 1));
    return expr_select(ctx, expr_binary(ctx, OP_AND, signs_differ, inexact), moved, floored);
}

/* fmod(), which is exact, as the floored remainder of two numbers of one sign is. */
static const Expr *real_remainder(Context *ctx, const Expr *a, const Expr *b) {
    const Expr *size = expr_binary(ctx, OP_MOD, expr_unary(ctx, OP_ABS, a), expr_unary(ctx, OP_ABS, b));
    return expr_binary(ctx, OP_COPYSIGN, size, a);
}

Typed typed_floored(Site *site, Op op, Typed a, Typed b) {
    Context *ctx = site->ctx;
    meet(site, &a, &b, cpp_common_type(a.type, b.type));
    if (!dtype_is_float(a.type)) return (Typed){expr_binary(ctx, op, a.expr, b.expr), a.type};
    const Expr *quotient = expr_unary(ctx, OP_FLOOR, expr_binary(ctx, OP_DIV, a.expr, b.expr));
    return typed(op == OP_FLOORDIV ? quotient : expr_sub(ctx, a.expr, expr_mul(ctx, quotient, b.expr)));
}

static Typed divided(Site *site, AstKind kind, Typed a, Typed b) {
    Context *ctx = site->ctx;
    meet(site, &a, &b, cpp_common_type(a.type, b.type));
    const bool real = dtype_is_float(a.type);
    if (kind == AST_FLOOR_DIVIDE && (real || site->importer->sdfg->floors))
        return typed_floored(site, OP_FLOORDIV, a, b);
    if (!real)
        return (Typed){truncated(site, kind == AST_REMAINDER ? OP_MOD : OP_FLOORDIV, a.expr, b.expr), a.type};
    return typed(kind == AST_REMAINDER ? real_remainder(ctx, a.expr, b.expr)
                                       : expr_binary(ctx, OP_DIV, a.expr, b.expr));
}

static Typed bitwise(Site *site, Op op, Typed a, Typed b) {
    Context *ctx = site->ctx;
    const bool shifts = op == OP_SHL || op == OP_SHR;
    if (dtype_is_float(a.type) || dtype_is_float(b.type))
        REFUSE(site, "bits of real numbers cannot be combined or shifted");
    const DType type = shifts ? promoted(a.type) : cpp_common_type(a.type, b.type);
    if (!shifts && a.type == TYPE_BOOL && b.type == TYPE_BOOL)
        return typed(expr_binary(ctx, op, a.expr, b.expr));
    return typed(expr_binary(ctx, op, typed_expr(ctx, a, type), typed_expr(ctx, b, type)));
}

Typed typed_unary(Site *site, AstKind kind, Typed a) {
    Context *ctx = site->ctx;
    if (kind == AST_NOT) return typed(expr_unary(ctx, OP_NOT, typed_truth(ctx, a)));
    if (kind == AST_INVERT && dtype_is_float(a.type))
        REFUSE(site, "the bits of a real number cannot be inverted");
    a = typed_as(ctx, a, promoted(a.type));
    if (kind == AST_INVERT) return typed(expr_unary(ctx, OP_NOT, typed_expr(ctx, a, a.type)));
    return (Typed){expr_unary(ctx, OP_NEG, a.expr), a.type};
}

Typed typed_binary(Site *site, AstKind kind, Typed a, Typed b) {
    static const Op ops[] = {
        [AST_ADD] = OP_ADD,    [AST_SUBTRACT] = OP_SUB, [AST_MULTIPLY] = OP_MUL,   [AST_BIT_AND] = OP_AND,
        [AST_BIT_OR] = OP_OR,  [AST_BIT_XOR] = OP_XOR,  [AST_SHIFT_LEFT] = OP_SHL, [AST_SHIFT_RIGHT] = OP_SHR,
        [AST_EQUAL] = OP_EQ,   [AST_UNEQUAL] = OP_NE,   [AST_LESS] = OP_LT,        [AST_AT_MOST] = OP_LE,
        [AST_GREATER] = OP_LT, [AST_AT_LEAST] = OP_LE};
    if (kind >= AST_DIVIDE && kind <= AST_REMAINDER) return divided(site, kind, a, b);
    if (kind >= AST_BIT_AND && kind <= AST_SHIFT_RIGHT) return bitwise(site, ops[kind], a, b);
    meet(site, &a, &b, cpp_common_type(a.type, b.type));
    const bool swaps = kind == AST_GREATER || kind == AST_AT_LEAST;
    const Expr *result = expr_binary(site->ctx, ops[kind], swaps ? b.expr : a.expr, swaps ? a.expr : b.expr);
    return (Typed){result, kind >= AST_EQUAL ? TYPE_BOOL : a.type};
}

Typed typed_select(Site *site, const Expr *condition, Typed then, Typed otherwise) {
    meet(site, &then, &otherwise, cpp_choice_type(then.type, otherwise.type));
    const Expr *chosen = expr_select(site->ctx, condition, then.expr, otherwise.expr);
    return (Typed){is_index(then) ? chosen : expr_cast(site->ctx, then.type, chosen), then.type};
}

/* Beside a NaN, DaCe's min and max give their second operand. */
Typed typed_extreme(Site *site, Op op, Typed a, Typed b) {
    meet(site, &a, &b, cpp_choice_type(a.type, b.type));
    if (!dtype_is_float(a.type)) return (Typed){expr_binary(site->ctx, op, a.expr, b.expr), a.type};
    return typed_select(site, typed_binary(site, op == OP_MIN ? AST_LESS : AST_GREATER, a, b).expr, a, b);
}

static Typed whole_power(Site *site, Typed base, int exponent) {
    const Typed one = {expr_index(site->ctx, 1), TYPE_I32};
    if (!exponent) return one;
    if (exponent < 0)
        return typed_as(site->ctx, divided(site, AST_DIVIDE, one, whole_power(site, base, -exponent)),
                        base.type);
    if (exponent > 2 && !is_index(base) && base.expr->size > MAX_WRITTEN_OUT_POWER)
        base = site_hold(site, "base", base);
    if (exponent > 2 && is_index(base) && (base.expr->size > 1 || exponent > 8))
        base.expr = typed_expr(site->ctx, base, base.type); /* multiplied out, it could be huge */
    Typed power = base;
    for (int factors = 1; factors < exponent; factors++)
        power = typed_as(site->ctx, typed_binary(site, AST_MULTIPLY, power, base), base.type);
    return power;
}

Typed typed_power(Site *site, Typed base, Typed exponent, bool literal) {
    Context *ctx = site->ctx;
    const double number = literal ? typed_expr(ctx, exponent, TYPE_F64)->value.real : NAN;
    if (fabs(number) <= MAX_WRITTEN_OUT_POWER && number == floor(number))
        return whole_power(site, base, (int)number);
    const DType real =
        promoted(base.type) == TYPE_F32 && (fabs(number) == 0.5 || promoted(exponent.type) == TYPE_F32)
            ? TYPE_F32
            : TYPE_F64;
    const Expr *x = typed_expr(ctx, base, real);
    if (number == 0.5) return typed(expr_unary(ctx, OP_SQRT, x));
    if (number == -0.5)
        return typed(expr_binary(ctx, OP_DIV, expr_number(ctx, real, 1), expr_unary(ctx, OP_SQRT, x)));
    const Expr *power = expr_binary(ctx, OP_POW, x, typed_expr(ctx, exponent, real));
    const bool stays_whole = base.type == exponent.type && (base.type == TYPE_I32 || base.type == TYPE_U32);
    if (!stays_whole) return typed(power);
    const Expr *whole = expr_cast(ctx, base.type, expr_cast(ctx, TYPE_I64, expr_unary(ctx, OP_ROUND, power)));
    return typed(expr_select(ctx, is_negative(ctx, exponent.expr), expr_number(ctx, base.type, 0), whole));
}
