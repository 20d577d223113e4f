/* The meaning of each scalar operation, shared by constant folding and the interpreter. */
#include "ir/ops.h"

#include <math.h>
#include <string.h>

#define OP_ROW(tag, name, operands, class, cost) {name, operands, class, cost},
static const OpInfo ops[OP_COUNT] = {OPS(OP_ROW)};

static const struct {
    Op reducer, across_lanes;
} reducers[] = {{OP_ADD, OP_LANE_ADD}, {OP_MUL, OP_LANE_MUL}, {OP_MIN, OP_LANE_MIN}, {OP_MAX, OP_LANE_MAX}};

enum { REDUCER_COUNT = sizeof reducers / sizeof reducers[0] };

const OpInfo *op_info(Op op) {
    return &ops[op];
}

Op op_named(const char *name) {
    for (Op op = 0; op < OP_COUNT; op++)
        if (!strcmp(ops[op].name, name)) return op;
    return OP_NONE;
}

Op op_across_lanes(Op reducer) {
    for (int at = 0; at < REDUCER_COUNT; at++)
        if (reducers[at].reducer == reducer) return reducers[at].across_lanes;
    return OP_NONE;
}

Op op_of_across(Op across_lanes) {
    for (int at = 0; at < REDUCER_COUNT; at++)
        if (reducers[at].across_lanes == across_lanes) return reducers[at].reducer;
    return OP_NONE;
}

bool op_is_reducer(Op op) {
    return op_across_lanes(op) != OP_NONE;
}

Scalar op_identity(Op reducer, DType type) {
    if (reducer == OP_MIN) return scalar_highest(type);
    if (reducer == OP_MAX) return scalar_lowest(type);
    return scalar_convert((Scalar){.integer = reducer == OP_MUL}, TYPE_I64, type);
}

static double floored_remainder(double a, double b) {
    double remainder = fmod(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

static double evaluate_real(Op op, DType type, double a, double b, double c) {
    switch (op) {
    case OP_NEG: return -a;
    case OP_ABS: return fabs(a);
    case OP_ADD: return a + b;
    case OP_SUB: return a - b;
    case OP_MUL: return a * b;
    case OP_DIV: return a / b;
    case OP_FLOORDIV: return floor(type == TYPE_F64 ? a / b : (float)(a / b));
    case OP_MOD: return floored_remainder(a, b);
    case OP_MIN: return a < b || isnan(a) ? a : b;
    case OP_MAX: return a > b || isnan(a) ? a : b;
    case OP_FMA: return type == TYPE_F64 ? fma(a, b, c) : fmaf((float)a, (float)b, (float)c);
    case OP_SQRT: return sqrt(a);
    case OP_EXP: return exp(a);
    case OP_EXPM1: return expm1(a);
    case OP_LOG: return log(a);
    case OP_LOG1P: return log1p(a);
    case OP_TANH: return tanh(a);
    case OP_SIGMOID: return 1 / (1 + exp(-a));
    case OP_ERF: return erf(a);
    case OP_SIN: return sin(a);
    case OP_COS: return cos(a);
    case OP_TAN: return tan(a);
    case OP_ATAN2: return atan2(a, b);
    case OP_COPYSIGN: return copysign(a, b);
    case OP_POW: return pow(a, b);
    case OP_FLOOR: return floor(a);
    case OP_CEIL: return ceil(a);
    case OP_ROUND: return nearbyint(a);
    case OP_TRUNC: return trunc(a);
    default: return NAN;
    }
}

static uint64_t divide(Op op, DType type, int64_t a, int64_t b) {
    if (b == 0) return 0;
    if (!dtype_is_signed(type)) return op == OP_MOD ? (uint64_t)a % (uint64_t)b : (uint64_t)a / (uint64_t)b;
    if (b == -1) return op == OP_MOD ? 0 : -(uint64_t)a; /* the lowest integer would trap */
    bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    return (uint64_t)(op == OP_MOD ? a % b + (rounded_up ? b : 0) : a / b - rounded_up);
}

static bool integer_less(DType type, int64_t a, int64_t b) {
    return dtype_is_signed(type) ? a < b : (uint64_t)a < (uint64_t)b;
}

static uint64_t evaluate_integer(Op op, DType type, int64_t a, int64_t b) {
    const uint64_t x = (uint64_t)a, y = (uint64_t)b;
    const unsigned shift = y & (8u * (unsigned)dtype_bytes(type) - 1);
    switch (op) {
    case OP_NEG: return -x;
    case OP_ABS: return integer_less(type, a, 0) ? -x : x;
    case OP_ADD: return x + y;
    case OP_SUB: return x - y;
    case OP_MUL: return x * y;
    case OP_FLOORDIV:
    case OP_MOD: return divide(op, type, a, b);
    case OP_MIN: return integer_less(type, a, b) ? x : y;
    case OP_MAX: return integer_less(type, a, b) ? y : x;
    case OP_NOT: return type == TYPE_BOOL ? !x : ~x;
    case OP_AND: return x & y;
    case OP_OR: return x | y;
    case OP_XOR: return x ^ y;
    case OP_SHL: return x << shift;
    case OP_SHR: return dtype_is_signed(type) ? (uint64_t)(a >> shift) : x >> shift;
    default: return 0;
    }
}

static bool compare(Op op, DType type, Scalar a, Scalar b) {
    bool equal = dtype_is_float(type) ? a.real == b.real : a.integer == b.integer;
    bool less = dtype_is_float(type) ? a.real < b.real : integer_less(type, a.integer, b.integer);
    return op == OP_EQ ? equal : op == OP_NE ? !equal : op == OP_LT ? less : less || equal;
}

Scalar op_evaluate(Op op, DType operand_type, const Scalar *operands) {
    const int count = ops[op].operands;
    const Scalar a = operands[0], b = count > 1 ? operands[1] : a, c = count > 2 ? operands[2] : a;
    if (ops[op].class == CLASS_COMPARE) return (Scalar){.integer = compare(op, operand_type, a, b)};
    if (dtype_is_float(operand_type)) {
        double real = evaluate_real(op, operand_type, a.real, b.real, c.real);
        return (Scalar){.real = operand_type == TYPE_F64 ? real : (float)real};
    }
    Scalar bits = {.integer = (int64_t)evaluate_integer(op, operand_type, a.integer, b.integer)};
    return scalar_convert(bits, TYPE_I64, operand_type);
}
