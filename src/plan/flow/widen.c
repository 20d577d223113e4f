/* Taking integer arithmetic apart. */
#include "plan/flow/widen.h"

#include <math.h>

/* Larger numbers are a sign of hashing, which means to wrap, and might overflow the normal form. */
static const double LARGEST_CONSTANT = 0x1p40, LARGEST_FACTOR = 0x1p20;

static bool is_integral(DType type) {
    return dtype_is_integer(type) || type == TYPE_BOOL;
}

static bool keeps_index(const Expr *cast) {
    const DType from = cast->args[0]->type, to = cast->type;
    if (!is_integral(from) || to == TYPE_BOOL) return false;
    if (from == TYPE_BOOL || dtype_bytes(to) == 8) return true;
    return dtype_bytes(to) > dtype_bytes(from) && (dtype_is_signed(to) || dtype_is_unsigned(from));
}

const Expr *index_exactly(Context *ctx, const Expr *integer) {
    while (integer->op == OP_CAST && keeps_index(integer)) integer = integer->args[0];
    return expr_cast(ctx, TYPE_INDEX, integer);
}

/* A bound on the numbers in the expression once it is multiplied out. */
static double magnitude(const Expr *expr) {
    if (expr->op == OP_CONST) return dtype_is_float(expr->type) ? 1 : fabs((double)expr->value.integer);
    if (expr->op == OP_LOAD || !expr->count) return 1;
    double total = expr->op == OP_MUL;
    for (int at = 0; at < expr->count; at++)
        total = expr->op == OP_MUL ? total * fmax(1, magnitude(expr->args[at]))
                                   : total + magnitude(expr->args[at]);
    return total;
}

static bool has_data(const Expr *index) {
    for (int at = 0; at < index->count; at++)
        if (has_data(index->args[at])) return true;
    return index->op == OP_LOAD || (index->op == OP_VAR && index->type != TYPE_INDEX);
}

static bool has_index_variable(const Expr *index) {
    for (int at = 0; at < index->count && index->op != OP_CAST; at++)
        if (has_index_variable(index->args[at])) return true;
    return index->op == OP_VAR && index->type == TYPE_INDEX;
}

static const Expr *widened_cast(Widener *widener, const Expr *cast) {
    const Expr *from = cast->args[0];
    if (keeps_index(cast)) return widened(widener, from);
    if (!is_integral(from->type) || dtype_bytes(cast->type) < 4 || has_data(from)) return NULL;
    const Expr *index = widened(widener, from);
    if (magnitude(index) > LARGEST_FACTOR) return NULL;
    return dtype_is_signed(cast->type) || index_not_negative(widener->ctx, index, (Axes){0}) ? index : NULL;
}

static const Expr *widened_dividend(Widener *widener, const Expr *operand) {
    const bool may_wrap = dtype_bytes(operand->type) < 8 && has_data(operand);
    return may_wrap ? index_exactly(widener->ctx, operand) : widened(widener, operand);
}

static const Expr *widened_operation(Widener *widener, const Expr *expr) {
    Context *ctx = widener->ctx;
    const Expr *const *args = expr->args;
    switch (expr->op) {
    case OP_NEG: return expr_unary(ctx, OP_NEG, widened(widener, args[0]));
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_MIN:
    case OP_MAX: return expr_binary(ctx, expr->op, widened(widener, args[0]), widened(widener, args[1]));
    case OP_FLOORDIV:
    case OP_MOD:
        return expr_binary(ctx, expr->op, widened_dividend(widener, args[0]),
                           widened_dividend(widener, args[1]));
    case OP_ABS: {
        const Expr *operand = widened(widener, args[0]);
        return expr_binary(ctx, OP_MAX, operand, expr_unary(ctx, OP_NEG, operand));
    }
    case OP_SELECT: return expr_select(ctx, args[0], widened(widener, args[1]), widened(widener, args[2]));
    default: return NULL;
    }
}

const Expr *widened(Widener *widener, const Expr *integer) {
    const Expr *index = NULL;
    if (integer->op == OP_CAST) {
        index = table_get(&widener->fitting, integer);
        if (!index) index = widened_cast(widener, integer);
    } else if (integer->type != TYPE_INDEX && dtype_is_signed(integer->type) &&
               dtype_bytes(integer->type) >= 4 && magnitude(integer) <= LARGEST_CONSTANT) {
        index = widened_operation(widener, integer);
    }
    return index ? index : expr_cast(widener->ctx, TYPE_INDEX, integer);
}

bool compares_integers(const Expr *expr) {
    if (op_info(expr->op)->class != CLASS_COMPARE || expr->lanes > 1) return false;
    const DType type = expr->args[0]->type;
    return dtype_is_integer(type) && type != TYPE_U64 && magnitude(expr) <= LARGEST_CONSTANT;
}

const Expr *with_index_arithmetic(Widener *widener, const Expr *expr) {
    if (expr->op == OP_CAST && expr->type == TYPE_INDEX && dtype_is_integer(expr->args[0]->type))
        return widened(widener, expr->args[0]);
    if (expr->loads || !compares_integers(expr) || expr->args[0]->type == TYPE_INDEX) return expr;
    const Expr *a = widened(widener, expr->args[0]), *b = widened(widener, expr->args[1]);
    return has_index_variable(a) || has_index_variable(b) ? expr_binary(widener->ctx, expr->op, a, b) : expr;
}
