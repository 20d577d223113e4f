/* Constants, casts and operations in C: an operator where C's means the same, else a helper, else libm. */
#include <math.h>

#include "target/cfamily/printer.h"

Code tight(const char *text) {
    return (Code){text, BINDS_TIGHTLY};
}

static const char *bound(Context *ctx, Code code, Binding at_least) {
    return code.binding >= at_least ? code.text : format(ctx, "(%s)", code.text);
}

static Code real_constant(Context *ctx, DType type, double value) {
    const char *sign = signbit(value) ? "-" : "";
    const Binding binding = *sign ? BINDS_AS_PREFIX : BINDS_TIGHTLY;
    if (isfinite(value))
        return (Code){
            format(ctx, "%s%s", format_real(ctx, value, type == TYPE_F32), type == TYPE_F32 ? "f" : ""),
            binding};
    return (Code){
        format(ctx, "%s%s%s", sign, type == TYPE_F32 ? "" : "(double)", isnan(value) ? "NAN" : "INFINITY"),
        BINDS_AS_PREFIX};
}

Code constant_code(Unit *unit, DType type, Scalar value) {
    Context *ctx = unit->ctx;
    if (dtype_is_narrow_float(type)) {
        uint16_t bits = 0;
        scalar_store(&bits, 0, type, value);
        return tight(format(ctx, "0x%04x", bits));
    }
    if (dtype_is_float(type)) return real_constant(ctx, type, value.real);
    if (type == TYPE_BOOL) return tight(value.integer ? "true" : "false");
    if (dtype_is_unsigned(type)) return tight(format(ctx, "%lluu", (unsigned long long)value.integer));
    if (value.integer == INT64_MIN) return tight("INT64_MIN");
    return (Code){format(ctx, "%lld", (long long)value.integer),
                  value.integer < 0 ? BINDS_AS_PREFIX : BINDS_TIGHTLY};
}

static Code call(Context *ctx, const char *function, const Code *operands, int count) {
    Text text = {.ctx = ctx};
    for (int at = 0; at < count; at++) text_printf(&text, "%s%s", at ? ", " : "", operands[at].text);
    return tight(format(ctx, "%s(%s)", function, text_string(&text)));
}

Code cast_code(Unit *unit, Shape shape, DType from, Code operand) {
    Context *ctx = unit->ctx;
    if (from == shape.type) return operand;
    const char *helper = find_helper(unit, "cast", shape, from);
    if (!helper && shape.lanes > 1) helper = lane_by_lane(unit, OP_CAST, shape, from);
    if (helper) return call(ctx, helper, &operand, 1);
    return (Code){format(ctx, "(%s)%s", c_type(unit, shape), bound(ctx, operand, BINDS_AS_PREFIX)),
                  BINDS_AS_PREFIX};
}

static const struct {
    const char *symbol;
    Binding binding;
} operators[OP_COUNT] = {
    [OP_ADD] = {"+", BINDS_AS_SUM},     [OP_SUB] = {"-", BINDS_AS_SUM},    [OP_MUL] = {"*", BINDS_AS_PRODUCT},
    [OP_DIV] = {"/", BINDS_AS_PRODUCT}, [OP_NEG] = {"-", BINDS_AS_PREFIX}, [OP_NOT] = {"~", BINDS_AS_PREFIX},
    [OP_AND] = {"&", BINDS_LOOSELY},    [OP_OR] = {"|", BINDS_LOOSELY},    [OP_XOR] = {"^", BINDS_LOOSELY},
    [OP_EQ] = {"==", BINDS_LOOSELY},    [OP_NE] = {"!=", BINDS_LOOSELY},   [OP_LT] = {"<", BINDS_LOOSELY},
    [OP_LE] = {"<=", BINDS_LOOSELY},
};

/* C's integers promote and may not overflow, and its vector comparisons give masks as wide as their
 * operands; those cases have helpers. */
static bool has_operator(Op op, Shape shape) {
    if (!operators[op].symbol) return false;
    if (op_info(op)->class == CLASS_BITS) return shape.lanes > 1;
    if (op_info(op)->class == CLASS_COMPARE && shape.lanes > 1) return shape.type == TYPE_F32;
    return dtype_is_float(shape.type) || shape.type == TYPE_INDEX;
}

static Code operator_code(Context *ctx, Op op, const Code *operands) {
    const char *symbol = operators[op].symbol;
    const Binding binding = operators[op].binding;
    if (binding == BINDS_AS_PREFIX)
        return (Code){format(ctx, "%s%s", symbol, bound(ctx, operands[0], BINDS_TIGHTLY)), binding};
    const Binding right = op_info(op)->class == CLASS_BITS ? BINDS_AS_PREFIX : binding + 1;
    const char *left = bound(ctx, operands[0], binding == BINDS_LOOSELY ? right : binding);
    return (Code){format(ctx, "%s %s %s", left, symbol, bound(ctx, operands[1], right)), binding};
}

static const char *libm_name(Context *ctx, Op op, DType type) {
    const char *name = op == OP_ABS ? "fabs" : op == OP_ROUND ? "nearbyint" : op_info(op)->name;
    if (!dtype_is_float(type) || op == OP_SIGMOID || op == OP_FLOORDIV || op == OP_DETACH)
        fail(ctx, STATUS_INPUT, NOWHERE, "%s on %s cannot be printed before lower-tasklets has run", name,
             dtype_name(type));
    return format(ctx, "%s%s", name, type == TYPE_F32 ? "f" : "");
}

Code operation_code(Unit *unit, Op op, Shape shape, const Code *operands) {
    if (has_operator(op, shape)) return operator_code(unit->ctx, op, operands);
    const char *function = find_helper(unit, op_info(op)->name, shape, TYPE_AUTO);
    if (!function && (op == OP_DOT_PAIRS || op_info(op)->class == CLASS_ACROSS))
        fail(unit->ctx, STATUS_INPUT, NOWHERE, "machine '%s' has no %s of %d lanes",
             unit->module->machine->name, op_info(op)->name, shape.lanes);
    if (!function)
        function =
            shape.lanes > 1 ? lane_by_lane(unit, op, shape, TYPE_AUTO) : libm_name(unit->ctx, op, shape.type);
    return call(unit->ctx, function, operands, op_info(op)->operands);
}
