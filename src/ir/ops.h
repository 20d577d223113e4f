/* The table of scalar operations, and what each computes. Every other list of operations derives from it.
 *
 * Integers wrap; dividing one by zero gives 0; floordiv and mod round towards minus infinity; a shift
 * count is taken modulo the width. min and max give NaN if either operand is NaN. */
#ifndef PLAIT_IR_OPS_H
#define PLAIT_IR_OPS_H

#include "base/dtype.h"

/* How the builder types an operation. Narrow floats are widened to f32 first in every class. */
typedef enum {
    CLASS_SPECIAL,    /* has its own constructor or rule */
    CLASS_ARITHMETIC, /* operands meet in their common type; bool counts as i32 */
    CLASS_ORDERED,    /* the same, but bool stays bool */
    CLASS_REAL,       /* the same, but integers become f32 */
    CLASS_BITS,       /* integers or bools */
    CLASS_SHIFT,      /* integers */
    CLASS_COMPARE,    /* common type in, bool out */
    CLASS_ACROSS      /* a vector in, a scalar out */
} OpClass;

/* X(tag, name, operands, class, cost in simple instructions) */
#define OPS(X) \
    X(NONE, "none", 0, CLASS_SPECIAL, 0) \
    X(CONST, "const", 0, CLASS_SPECIAL, 0) \
    X(VAR, "var", 0, CLASS_SPECIAL, 0) \
    X(LANE, "lane", 0, CLASS_SPECIAL, 0) /* the number of the lane, an index */ \
    X(LOAD, "load", 0, CLASS_SPECIAL, 0) /* one operand for each subscript */ \
    X(CAST, "cast", 1, CLASS_SPECIAL, 1) \
    X(DETACH, "detach", 1, CLASS_SPECIAL, 0) /* its operand, with no gradient */ \
    X(SELECT, "select", 3, CLASS_SPECIAL, 1) /* both values may be evaluated */ \
    X(NEG, "neg", 1, CLASS_ARITHMETIC, 1) \
    X(ABS, "abs", 1, CLASS_ARITHMETIC, 1) \
    X(ADD, "add", 2, CLASS_ARITHMETIC, 1) \
    X(SUB, "sub", 2, CLASS_ARITHMETIC, 1) \
    X(MUL, "mul", 2, CLASS_ARITHMETIC, 1) \
    X(FLOORDIV, "floordiv", 2, CLASS_ARITHMETIC, 8) \
    X(MOD, "mod", 2, CLASS_ARITHMETIC, 8) \
    X(MIN, "min", 2, CLASS_ORDERED, 2) \
    X(MAX, "max", 2, CLASS_ORDERED, 2) \
    X(DIV, "div", 2, CLASS_REAL, 8) \
    X(FMA, "fma", 3, CLASS_REAL, 1) /* a * b + c, rounded once */ \
    X(SQRT, "sqrt", 1, CLASS_REAL, 10) \
    X(EXP, "exp", 1, CLASS_REAL, 16) \
    X(EXPM1, "expm1", 1, CLASS_REAL, 20) \
    X(LOG, "log", 1, CLASS_REAL, 24) \
    X(LOG1P, "log1p", 1, CLASS_REAL, 36) \
    X(TANH, "tanh", 1, CLASS_REAL, 28) \
    X(SIGMOID, "sigmoid", 1, CLASS_REAL, 26) \
    X(ERF, "erf", 1, CLASS_REAL, 30) \
    X(SIN, "sin", 1, CLASS_REAL, 30) \
    X(COS, "cos", 1, CLASS_REAL, 30) \
    X(TAN, "tan", 1, CLASS_REAL, 40) \
    X(ATAN2, "atan2", 2, CLASS_REAL, 48) \
    X(COPYSIGN, "copysign", 2, CLASS_REAL, 2) \
    X(POW, "pow", 2, CLASS_REAL, 100) \
    X(FLOOR, "floor", 1, CLASS_REAL, 4) \
    X(CEIL, "ceil", 1, CLASS_REAL, 4) \
    X(ROUND, "round", 1, CLASS_REAL, 4) /* ties to even */ \
    X(TRUNC, "trunc", 1, CLASS_REAL, 4) \
    X(NOT, "not", 1, CLASS_BITS, 1) \
    X(AND, "and", 2, CLASS_BITS, 1) \
    X(OR, "or", 2, CLASS_BITS, 1) \
    X(XOR, "xor", 2, CLASS_BITS, 1) \
    X(SHL, "shl", 2, CLASS_SHIFT, 1) \
    X(SHR, "shr", 2, CLASS_SHIFT, 1) \
    X(EQ, "eq", 2, CLASS_COMPARE, 1) \
    X(NE, "ne", 2, CLASS_COMPARE, 1) \
    X(LT, "lt", 2, CLASS_COMPARE, 1) \
    X(LE, "le", 2, CLASS_COMPARE, 1) \
    X(LANE_ADD, "lane_add", 1, CLASS_ACROSS, 6) \
    X(LANE_MUL, "lane_mul", 1, CLASS_ACROSS, 6) \
    X(LANE_MIN, "lane_min", 1, CLASS_ACROSS, 6) \
    X(LANE_MAX, "lane_max", 1, CLASS_ACROSS, 6) \
    /* dot_pairs(a, b, c): lane l is c[l] + a[2l] * b[2l] + a[2l + 1] * b[2l + 1]; a and b are bf16 \
     * with twice the lanes of the f32 c. */ \
    X(DOT_PAIRS, "dot_pairs", 3, CLASS_SPECIAL, 1)

#define OP_TAG(tag, name, operands, class, cost) OP_##tag,
typedef enum { OPS(OP_TAG) OP_COUNT } Op;
#undef OP_TAG

typedef struct {
    const char *name;
    int operands;
    OpClass class;
    int cost;
} OpInfo;

const OpInfo *op_info(Op op);
Op op_named(const char *name); /* OP_NONE if there is none */

/* The reducers are add, mul, min and max. */
bool op_is_reducer(Op op);
Scalar op_identity(Op reducer, DType type);
Op op_across_lanes(Op reducer);   /* add to lane_add */
Op op_of_across(Op across_lanes); /* lane_add to add */

/* Computes an operation of any class but SPECIAL and ACROSS on operands of the given type. */
Scalar op_evaluate(Op op, DType operand_type, const Scalar *operands);

#endif
