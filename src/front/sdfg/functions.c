/* The functions that tasklets call. Those that the plan lacks are formulas, in the language of tasklets. */
#include <string.h>

#include "front/sdfg/routine.h"

typedef enum {
    OF_REALS,   /* integers become f64 */
    OF_DOUBLES, /* computed in f64, and then rounded as a real */
    OF_FIRST,   /* in the real type of the first operand */
    OF_ANY,     /* in the operands' own type */
    OF_INTEGERS
} Operands;

/* Of `x`, and `y` if they have two operands. Each sets `r`, and `s` if it has two results. */
typedef struct {
    const char *name;
    int operands;
    Operands kind;
    const char *code;
} Formula;

/* clang-format off */
static const Formula formulas[] = {
    {"asin", 1, OF_REALS, "r = atan2(x, sqrt((1 - x) * (1 + x)))"},
    {"acos", 1, OF_REALS, "r = atan2(sqrt((1 - x) * (1 + x)), x)"},
    {"atan", 1, OF_REALS, "r = atan2(x, 1.0)"},
    {"sinh", 1, OF_REALS, "a = abs(x); t = expm1(a); h = exp(0.5 * a)\n"
                          "r = copysign(0.5 * (t + t / (t + 1)) if a < 20 else 0.5 * h * h, x)"},
    {"cosh", 1, OF_REALS, "a = abs(x); t = exp(a); h = exp(0.5 * a)\n"
                          "r = 0.5 * (t + 1 / t) if a < 20 else 0.5 * h * h"},
    {"asinh", 1, OF_REALS, "a = abs(x)\n"
                           "r = copysign(log1p(a + a * a / (1 + sqrt(1 + a * a))) if a < 1e9 else log(a) + 0.6931471805599453, x)"},
    {"acosh", 1, OF_REALS, "t = x - 1\n"
                           "r = log1p(t + sqrt(t) * sqrt(t + 2)) if x < 1e9 else log(x) + 0.6931471805599453"},
    {"atanh", 1, OF_REALS, "a = abs(x); r = copysign(0.5 * log1p(2 * a / (1 - a)), x)"},
    {"exp2", 1, OF_REALS, "r = pow(2.0, x)"},
    /* Exact at the powers of the base, which programs count on when they round. */
    {"log2", 1, OF_REALS, "t = log(x) * 1.4426950408889634; n = rint(t); r = n if pow(2.0, n) == x else t"},
    {"log10", 1, OF_REALS, "t = log(x) * 0.4342944819032518; n = rint(t); r = n if pow(10.0, n) == x else t"},
    {"cbrt", 1, OF_DOUBLES, "a = abs(x); t = pow(a, 0.3333333333333333)\n"
                            "r = copysign(t + (a / (t * t) - t) / 3, x) if 0 < a < inf else x"},
    {"hypot", 2, OF_REALS, "a = abs(x); b = abs(y); h = a if a > b else b; q = (b if a > b else a) / h\n"
                           "r = inf if a == inf or b == inf else a + b if h == 0 else h * sqrt(1 + q * q)"},
    {"erfc", 1, OF_DOUBLES, "t = x\nfor k in range(60, 0, -1): t = x + 0.5 * k / t\n"
                            "r = 1 - erf(x) if x < 2 else exp(-x * x) / (1.772453850905516 * t)"},
    {"round", 1, OF_REALS, "t = trunc(x); r = t + copysign(1.0, x) if abs(x - t) >= 0.5 else t"},
    {"iround", 1, OF_REALS, "r = int32(round(x))"},
    {"ifloor", 1, OF_REALS, "r = int32(floor(x))"},
    {"deg2rad", 1, OF_DOUBLES, "r = x * pi / 180"},
    {"rad2deg", 1, OF_DOUBLES, "r = x * 180 / pi"},
    {"isnan", 1, OF_REALS, "r = x != x"},
    {"isinf", 1, OF_REALS, "r = abs(x) == inf"},
    {"isfinite", 1, OF_REALS, "r = abs(x) < inf"},
    {"signbit", 1, OF_REALS, "r = copysign(1.0, x) < 0"},
    {"fmin", 2, OF_REALS, "r = x if x < y or y != y else y"},
    {"fmax", 2, OF_REALS, "r = x if x > y or y != y else y"},
    {"fmod", 2, OF_REALS, "r = x % y"},
    {"fabs", 1, OF_REALS, "r = abs(x)"},
    {"ldexp", 2, OF_DOUBLES, "n = min(max(y, -2200.0), 2200.0); t = trunc(n / 3)\n"
                             "r = x * pow(2.0, n - 2 * t) * pow(2.0, t) * pow(2.0, t)"},
    {"np_frexp", 1, OF_DOUBLES, "a = abs(x); n = floor(log(a) * 1.4426950408889634) + 1; m = ldexp(a, -n)\n"
                                "n = (n + 1 if m >= 1 else n - 1 if m < 0.5 else n) if 0 < a < inf else 0.0\n"
                                "r = ldexp(x, -n); s = int32(n)"},
        /* Just over half a unit in the last place is added, on a scale where that cannot underflow. */
    {"nextafter", 2, OF_FIRST, "single = 1.0 + 1e-10 == 1.0; a = abs(x); d = 1.0 if y > x else -1.0\n"
                               "k = 1152921504606846976.0 if a < 1 else 1.0\n"
                               "t = (x * k + d * (a * k) * (5.960465188081798e-08 if single else 1.1102230246251568e-16)) / k\n"
                               "if a < (2.350988701644575e-38 if single else 4.450147717014403e-308):\n"
                               "  t = x + d * (1.401298464324817e-45 if single else 5e-324)\n"
                               "if a == inf: t = -d * (3.4028234663852886e38 if single else 1.7976931348623157e308)\n"
                               "r = y if x == y or y != y else t"},
    {"frexp", 1, OF_REALS, "m, r = np_frexp(x)"},
    {"np_modf", 1, OF_REALS, "s = trunc(x); r = copysign(0.0 if isinf(x) else x - s, x); r, s = s, r"},
    {"heaviside", 2, OF_ANY, "r = 0 if x < 0 else 1 if x > 0 else y"},
    {"heaviside", 1, OF_ANY, "r = 1 if x > 0 else 0"},
    {"sign", 1, OF_ANY, "r = (0 < x) - (x < 0)"},
    {"reciprocal", 1, OF_ANY, "r = 1 / x"},
    {"conj", 1, OF_ANY, "r = x"},
    {"imag", 1, OF_ANY, "r = 0"},
    {"py_divmod", 2, OF_ANY, "r = py_floor(x, y); s = py_mod(x, y)"},
    {"cpp_divmod", 2, OF_ANY, "s = x % y; r = (x - s) / y"},
    {"Mod_float", 2, OF_REALS, "r = x - trunc(x / y) * y"},
    {"np_float_pow", 2, OF_REALS, "r = pow(float64(x), float64(y))"},
    {"int_ceil", 2, OF_INTEGERS, "r = int_floor(x + y - 1, y)"},
    {"gcd", 2, OF_INTEGERS, "r = abs(x); y = abs(y)\nwhile y != 0: r, y = y, r % y"},
    {"lcm", 2, OF_INTEGERS, "r = abs(x) / max(gcd(x, y), 1) * abs(y)"},
    {"ipow", 2, OF_ANY, "r = x\nfor k in range(1, y): r = r * x"},
};

static const char *const synonyms[][2] = {
    {"Min", "min"}, {"Max", "max"}, {"Abs", "abs"}, {"ceiling", "ceil"}, {"ROUND", "round"},
    {"nearbyint", "rint"}, {"sgn", "sign"}, {"sign_numpy_2", "sign"}, {"radians", "deg2rad"},
    {"degrees", "rad2deg"}, {"real", "conj"}, {"PyMod", "py_mod"}, {"FtnModulo", "py_mod"},
    {"Modulo", "py_mod"}, {"Modulo_float", "py_mod"}, {"int_floor_ni", "py_floor"}, {"arcsin", "asin"},
    {"arccos", "acos"}, {"arctan", "atan"}, {"arctan2", "atan2"}, {"arcsinh", "asinh"}, {"arccosh", "acosh"},
    {"arctanh", "atanh"}, {"minimum", "min"}, {"maximum", "max"},
};
/* clang-format on */

static DType operand_type(const Typed *operands, int count, bool real) {
    DType type = operands[0].type;
    for (int at = 1; at < count; at++) type = cpp_choice_type(type, operands[at].type);
    if (!real) return type;
    for (int at = 0; at < count; at++)
        if (!dtype_is_float(operands[at].type)) return TYPE_F64;
    return dtype_computed(type);
}

static Typed apply_formula(Site *site, const Formula *formula, const Typed *operands, Typed *second) {
    Context *ctx = site->ctx;
    const bool real = formula->kind <= OF_FIRST;
    const DType type = operand_type(operands, formula->kind == OF_FIRST ? 1 : formula->operands, real);
    const DType computed = formula->kind == OF_DOUBLES ? TYPE_F64 : type;
    Site inner = routine_open(site);
    inner.literal_type = dtype_is_float(computed) ? dtype_computed(computed) : TYPE_F64;
    inner.routine->is_formula = true;
    if (formula->kind == OF_INTEGERS && dtype_is_float(type))
        REFUSE(site, "%s() takes integers", formula->name);
    for (int at = 0; at < formula->operands; at++)
        routine_define(&inner, intern(ctx, at ? "y" : "x"), typed_as(ctx, operands[at], computed));
    routine_run_text(&inner, formula->code);
    if (routine_knows(&inner, intern(ctx, "s")) != (second != NULL))
        REFUSE(site, "%s() has %s", formula->name, second ? "one result" : "two results");
    if (second) *second = routine_value(&inner, intern(ctx, "s"));
    const Typed result = routine_value(&inner, intern(ctx, "r"));
    return formula->kind == OF_DOUBLES || formula->kind == OF_ANY ? typed_as(ctx, result, type) : result;
}

/* The plan's real functions have C's names and meanings, but for its rounding, which is to even. */
static Op real_operation(const char *name, int operands) {
    const Op op = !strcmp(name, "rint") ? OP_ROUND : strcmp(name, "round") != 0 ? op_named(name) : OP_NONE;
    const bool fits = op_info(op)->class == CLASS_REAL && op != OP_DIV && op != OP_SIGMOID && op != OP_POW;
    return fits && op_info(op)->operands == operands ? op : OP_NONE;
}

static bool apply_operator(Site *site, const char *name, const Typed *operands, int count, Typed *result) {
    const bool is_min = !strcmp(name, "min"), floors = site->importer->sdfg->floors;
    const Typed a = operands[0], b = operands[count > 1];
    if (is_min || !strcmp(name, "max")) {
        *result = operands[count - 1];
        for (int at = count - 2; at >= 0; at--) {
            if (result->expr->size > MAX_AST_DEPTH) *result = site_hold(site, name, *result);
            *result = typed_extreme(site, is_min ? OP_MIN : OP_MAX, operands[at], *result);
        }
    } else if (count == 1 && !strcmp(name, "abs")) {
        const Typed wide = typed_as(site->ctx, a, cpp_common_type(a.type, a.type));
        *result = (Typed){expr_unary(site->ctx, OP_ABS, wide.expr), wide.type};
    } else if (count == 2 && !strcmp(name, "pow")) {
        *result = typed_power(site, a, b, false);
    } else if (count == 2 && (!strcmp(name, "py_floor") || !strcmp(name, "py_mod"))) {
        *result = typed_floored(site, strcmp(name, "py_mod") ? OP_FLOORDIV : OP_MOD, a, b);
    } else if (count == 2 && !strcmp(name, "Mod")) {
        *result = floors ? typed_floored(site, OP_MOD, a, b) : typed_binary(site, AST_REMAINDER, a, b);
    } else {
        return false;
    }
    return true;
}

Typed call_value(Site *site, const Ast *call, Typed *second) {
    Context *ctx = site->ctx;
    const char *name = call->name;
    const int count = call->args.count;
    for (int at = 0; at < COUNT_OF(synonyms); at++)
        if (!strcmp(synonyms[at][0], name)) name = synonyms[at][1];
    Typed *operands = NEW_ARRAY(ctx, Typed, count), result = {0};
    for (int at = 0; at < count; at++) operands[at] = value_of(site, call->args.at[at]);
    if (count && !second && apply_operator(site, name, operands, count, &result)) return result;
    const Op op = second ? OP_NONE : real_operation(name, count);
    if (op != OP_NONE) {
        const Expr *args[3] = {0};
        for (int at = 0; at < count; at++)
            args[at] = typed_expr(ctx, operands[at], operand_type(operands, count, true));
        return typed(expr_op(ctx, op, args));
    }
    for (int at = 0; at < COUNT_OF(formulas); at++)
        if (formulas[at].operands == count && !strcmp(formulas[at].name, name))
            return apply_formula(site, &formulas[at], operands, second);
    REFUSE(site, "the function %s() with %d argument%s is not supported", call->name, count,
           count == 1 ? "" : "s");
}
