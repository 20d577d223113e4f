/* The built-in functions and the casts. All work element by element. */
#include <math.h>
#include <string.h>

#include "front/language/elaborator.h"

enum { MAX_ARGUMENTS = 3 };

typedef Value Formula(Elaborator *el, const Ast *call, const Value *x);

static Value formula_select(Elaborator *el, const Ast *call, const Value *x) {
    return apply_select(el, call, x[0], x[1], x[2]);
}

static Value formula_pow(Elaborator *el, const Ast *call, const Value *x) {
    return apply_power(el, call, x[0], x[1]);
}

static Value formula_rsqrt(Elaborator *el, const Ast *call, const Value *x) {
    return apply_binary(el, call, OP_DIV, weak_real(el, 1), apply_unary(el, call, OP_SQRT, x[0]));
}

static Value formula_exp2(Elaborator *el, const Ast *call, const Value *x) {
    return apply_binary(el, call, OP_POW, weak_real(el, 2), x[0]);
}

/* In f64, so that the logarithm of an f32 power of two is exact. */
static Value formula_log2(Elaborator *el, const Ast *call, const Value *x) {
    const Value natural = apply_unary(el, call, OP_LOG, value_convert(el, x[0], TYPE_F64));
    Value binary = value_convert(el, apply_binary(el, call, OP_DIV, natural, weak_real(el, M_LN2)),
                                 meeting_type(el, x[0], weak_real(el, 1)));
    binary.weak = x[0].weak;
    return binary;
}

static Value formula_clamp(Elaborator *el, const Ast *call, const Value *x) {
    return apply_binary(el, call, OP_MIN, apply_binary(el, call, OP_MAX, x[0], x[1]), x[2]);
}

/* A choice rather than a maximum, so that the gradient at zero is zero. NaN stays NaN. */
static Value formula_relu(Elaborator *el, const Ast *call, const Value *x) {
    const Value zero = weak_integer(el, 0);
    return apply_select(el, call, apply_binary(el, call, OP_LE, x[0], zero), zero, x[0]);
}

static Value formula_sign(Elaborator *el, const Ast *call, const Value *x) {
    const Value zero = weak_integer(el, 0);
    Value sign = apply_unary(el, call, OP_DETACH, x[0]); /* zero or NaN, if neither choice below is made */
    if (!dtype_is_unsigned(x[0].expr->type))
        sign = apply_select(el, call, apply_binary(el, call, OP_LT, x[0], zero), weak_integer(el, -1), sign);
    return apply_select(el, call, apply_binary(el, call, OP_LT, zero, x[0]), weak_integer(el, 1), sign);
}

static Value formula_isnan(Elaborator *el, const Ast *call, const Value *x) {
    return apply_binary(el, call, OP_NE, x[0], x[0]);
}

typedef struct {
    const char *name;
    int arguments;
    Op op; /* or, if that is none, */
    Formula *formula;
} Builtin;

static const Builtin builtins[] = {
    {"abs", 1, OP_ABS, NULL},
    {"atan2", 2, OP_ATAN2, NULL},
    {"ceil", 1, OP_CEIL, NULL},
    {"clamp", 3, OP_NONE, formula_clamp},
    {"copysign", 2, OP_COPYSIGN, NULL},
    {"cos", 1, OP_COS, NULL},
    {"detach", 1, OP_DETACH, NULL},
    {"erf", 1, OP_ERF, NULL},
    {"exp", 1, OP_EXP, NULL},
    {"exp2", 1, OP_NONE, formula_exp2},
    {"expm1", 1, OP_EXPM1, NULL},
    {"floor", 1, OP_FLOOR, NULL},
    {"isnan", 1, OP_NONE, formula_isnan},
    {"log", 1, OP_LOG, NULL},
    {"log1p", 1, OP_LOG1P, NULL},
    {"log2", 1, OP_NONE, formula_log2},
    {"max", 2, OP_MAX, NULL},
    {"min", 2, OP_MIN, NULL},
    {"pow", 2, OP_NONE, formula_pow},
    {"relu", 1, OP_NONE, formula_relu},
    {"round", 1, OP_ROUND, NULL},
    {"rsqrt", 1, OP_NONE, formula_rsqrt},
    {"select", 3, OP_NONE, formula_select},
    {"sigmoid", 1, OP_SIGMOID, NULL},
    {"sign", 1, OP_NONE, formula_sign},
    {"sin", 1, OP_SIN, NULL},
    {"sqrt", 1, OP_SQRT, NULL},
    {"tan", 1, OP_TAN, NULL},
    {"tanh", 1, OP_TANH, NULL},
    {"trunc", 1, OP_TRUNC, NULL},
};

static const Builtin *builtin_named(const char *name) {
    for (int at = 0; at < COUNT_OF(builtins); at++)
        if (!strcmp(builtins[at].name, name)) return &builtins[at];
    return NULL;
}

bool is_builtin(const char *name) {
    DType type = TYPE_AUTO;
    return builtin_named(name) || (dtype_named(name, &type) && type < TYPE_INDEX);
}

void suggest_builtins(Suggestion *suggestion) {
    for (int at = 0; at < COUNT_OF(builtins); at++) suggest_name(suggestion, builtins[at].name);
    for (DType type = 0; type < TYPE_INDEX; type++) suggest_name(suggestion, dtype_name(type));
}

static void check_argument_count(Elaborator *el, const Ast *call, int wanted) {
    if (call->parts.count == wanted) return;
    reject(el, call->pos, "'%s' takes %d argument%s, but is given %d%s", call->name, wanted,
           wanted == 1 ? "" : "s", call->parts.count,
           is_reducer(call->name) ? format(el->ctx, "; to reduce, write %s[i](...)", call->name) : "");
}

static Value evaluate_cast(Elaborator *el, const Ast *call) {
    DType type = TYPE_AUTO;
    dtype_named(call->name, &type);
    check_argument_count(el, call, 1);
    const bool addressing = el->addressing;
    el->addressing = false;
    const Value value = evaluate_tree(el, call->parts.at[0]);
    el->addressing = addressing;
    return value_convert(el,
                         value.expr->size < MAX_TREE_SIZE
                             ? value
                             : value_store(el, part_name(el, "part"), value_settle(el, value)),
                         type);
}

static bool is_rounding(Op op) {
    return op == OP_FLOOR || op == OP_CEIL || op == OP_ROUND || op == OP_TRUNC;
}

Value evaluate_builtin(Elaborator *el, const Ast *call) {
    const Builtin *builtin = builtin_named(call->name);
    if (!builtin) return evaluate_cast(el, call);
    check_argument_count(el, call, builtin->arguments);
    Value x[MAX_ARGUMENTS] = {evaluate_tree(el, call->parts.at[0])};
    for (int at = 1; at < builtin->arguments; at++)
        x[at] = builtin->formula == formula_select ? evaluate_guarded(el, call->parts.at[at], x[0], at == 1)
                                                   : evaluate_tree(el, call->parts.at[at]);
    if (builtin->formula) return builtin->formula(el, call, x);
    if (is_rounding(builtin->op) && !dtype_is_float(settled_type(x[0]))) return x[0];
    return builtin->arguments == 1 ? apply_unary(el, call, builtin->op, x[0])
                                   : apply_binary(el, call, builtin->op, x[0], x[1]);
}
