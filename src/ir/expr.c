/* Interning and typing of expressions. Folding is in fold.c, and the normal form of indices in linear.c. */
#include "ir/expr.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "ir/fold.h"
#include "ir/function.h"

enum { SATURATED_SIZE = 1 << 24, MAX_OPERANDS = 3 };

typedef struct {
    const Expr *head;
    const Expr *const *args;
} Key;

static bool same_payload(const Expr *a, const Expr *b) {
    switch (a->op) {
    case OP_CONST: return a->value.integer == b->value.integer;
    case OP_VAR: return a->name == b->name;
    case OP_LOAD: return a->tensor == b->tensor;
    default: return true;
    }
}

static bool expr_matches(const void *object, const void *key) {
    const Expr *expr = object, *head = ((const Key *)key)->head;
    if (expr->op != head->op || expr->type != head->type || expr->lanes != head->lanes ||
        expr->count != head->count || !same_payload(expr, head))
        return false;
    for (int at = 0; at < expr->count; at++)
        if (expr->args[at] != ((const Key *)key)->args[at]) return false;
    return true;
}

static const void *expr_make(Context *ctx, const void *data) {
    const Key *key = data;
    Expr *expr = allocate(ctx, 1, sizeof(Expr) + (size_t)key->head->count * sizeof(Expr *));
    *expr = *key->head;
    expr->size = 1;
    expr->loads = expr->op == OP_LOAD;
    for (int at = 0; at < expr->count; at++) {
        expr->args[at] = key->args[at];
        expr->size += key->args[at]->size;
        expr->loads |= key->args[at]->loads;
    }
    if (expr->size > SATURATED_SIZE) expr->size = SATURATED_SIZE;
    return expr;
}

static const Expr *expr_intern(Context *ctx, Expr *head, uint64_t payload_hash, const Expr *const *args) {
    static const InternKind expressions = {expr_matches, expr_make};
    uint64_t hash =
        hash_mix(hash_mix(head->op, (uint64_t)head->type << 8 | (uint64_t)head->lanes), payload_hash);
    for (int at = 0; at < head->count; at++) hash = hash_mix(hash, args[at]->hash);
    head->hash = hash;
    return context_intern(ctx, &expressions, hash, &(Key){head, args});
}

/* The bound holds for the whole table; stating it shows that the callers' arrays are long enough. */
static int operand_count(const OpInfo *info) {
    return info->operands < MAX_OPERANDS ? info->operands : MAX_OPERANDS;
}

static int widest_lanes(const Expr *const *args, int count) {
    int lanes = 1;
    for (int at = 0; at < count; at++)
        if (args[at]->lanes > lanes) lanes = args[at]->lanes;
    return lanes;
}

const Expr *expr_verbatim(Context *ctx, Op op, DType type, const Expr *const *args) {
    const OpInfo *info = op_info(op);
    const int count = operand_count(info);
    int lanes = info->class == CLASS_ACROSS ? 1
                : op == OP_DOT_PAIRS        ? args[2]->lanes
                                            : widest_lanes(args, count);
    return expr_intern(ctx, &(Expr){.op = op, .type = type, .lanes = lanes, .count = count}, 0, args);
}

const Expr *expr_const(Context *ctx, DType type, Scalar value) {
    if (dtype_is_float(type) && isnan(value.real)) value.real = NAN; /* one NaN, whatever its bits */
    Expr head = {.op = OP_CONST, .type = type, .lanes = 1, .value = value};
    return expr_intern(ctx, &head, (uint64_t)value.integer, NULL);
}

const Expr *expr_index(Context *ctx, int64_t value) {
    return expr_const(ctx, TYPE_INDEX, (Scalar){.integer = value});
}

const Expr *expr_number(Context *ctx, DType type, double value) {
    return expr_const(ctx, type, scalar_convert((Scalar){.real = value}, TYPE_F64, type));
}

const Expr *expr_var(Context *ctx, const char *name, DType type, int lanes) {
    Expr head = {.op = OP_VAR, .type = type, .lanes = lanes, .name = intern(ctx, name)};
    return expr_intern(ctx, &head, hash_bytes(name, strlen(name)), NULL);
}

const Expr *expr_index_var(Context *ctx, const char *name) {
    return expr_var(ctx, name, TYPE_INDEX, 1);
}

const Expr *expr_lane(Context *ctx, int lanes) {
    if (lanes == 1) return expr_index(ctx, 0);
    return expr_intern(ctx, &(Expr){.op = OP_LANE, .type = TYPE_INDEX, .lanes = lanes}, 0, NULL);
}

const Expr *expr_load(Context *ctx, Tensor *tensor, const Expr *const *subscripts, int count) {
    Expr head = {.op = OP_LOAD, .type = tensor->type, .tensor = tensor, .count = count};
    head.lanes = widest_lanes(subscripts, count);
    return expr_intern(ctx, &head, hash_bytes(tensor->name, strlen(tensor->name)), subscripts);
}

/* Whether every value of one type survives a trip through the other. */
static bool holds_exactly(DType wide, DType narrow) {
    if (narrow == TYPE_AUTO || wide == TYPE_AUTO) return false;
    if (dtype_is_float(narrow)) return dtype_is_float(wide) && dtype_bytes(wide) > dtype_bytes(narrow);
    if (dtype_is_float(wide)) return false;
    return narrow == TYPE_BOOL || (dtype_bytes(wide) >= dtype_bytes(narrow) && wide != TYPE_BOOL);
}

const Expr *expr_cast(Context *ctx, DType type, const Expr *value) {
    if (value->type == type) return value;
    if (value->op == OP_CONST) return expr_const(ctx, type, scalar_convert(value->value, value->type, type));
    if (value->op == OP_CAST && value->args[0]->type == type && holds_exactly(value->type, type))
        return value->args[0];
    /* Targets then convert narrow floats to and from f32 alone. */
    bool narrow = dtype_is_narrow_float(type) || dtype_is_narrow_float(value->type);
    if (narrow && type != TYPE_F32 && value->type != TYPE_F32 && value->type != TYPE_AUTO)
        return expr_cast(ctx, type, expr_cast(ctx, TYPE_F32, value));
    return expr_verbatim(ctx, OP_CAST, type, &value);
}

static bool any_auto(const Expr *const *args, int count) {
    for (int at = 0; at < count; at++)
        if (args[at]->type == TYPE_AUTO) return true;
    return false;
}

static const char *dot_misuse(const Expr *const *args) {
    bool fits = args[0]->type == TYPE_BF16 && args[1]->type == TYPE_BF16 && args[2]->type == TYPE_F32 &&
                args[0]->lanes == 2 * args[2]->lanes && args[1]->lanes == args[0]->lanes;
    return fits ? NULL : "two bf16 vectors and an f32 vector of half their lanes";
}

const char *expr_misuse(Op op, const Expr *const *args) {
    const OpInfo *info = op_info(op);
    const int count = operand_count(info);
    if (op == OP_DOT_PAIRS) return dot_misuse(args);
    const int lanes = widest_lanes(args, count);
    for (int at = 0; at < count; at++)
        if (args[at]->lanes != 1 && args[at]->lanes != lanes) return "vectors of one width";
    if (any_auto(args, count)) return NULL;
    if (op == OP_SELECT) return args[0]->type == TYPE_BOOL ? NULL : "a bool condition";
    for (int at = 0; at < count; at++) {
        if (info->class == CLASS_BITS && dtype_is_float(args[at]->type)) return "integers or bools";
        if (info->class == CLASS_SHIFT && !dtype_is_integer(args[at]->type)) return "integers";
    }
    return NULL;
}

static DType operand_type(Op op, const Expr *const *args, int first, int count) {
    DType type = args[first]->type;
    for (int at = first + 1; at < count; at++) type = dtype_common(type, args[at]->type);
    type = dtype_computed(type);
    if (op_info(op)->class == CLASS_REAL && !dtype_is_float(type)) return TYPE_F32;
    return op_info(op)->class == CLASS_ARITHMETIC && type == TYPE_BOOL ? TYPE_I32 : type;
}

const Expr *expr_op(Context *ctx, Op op, const Expr *const *args) {
    const OpInfo *info = op_info(op);
    const int count = operand_count(info);
    const char *needs = expr_misuse(op, args);
    if (needs) fail_bug(ctx, "%s needs %s", info->name, needs);
    if (any_auto(args, count)) return expr_verbatim(ctx, op, TYPE_AUTO, args);
    if (op == OP_DOT_PAIRS) return expr_verbatim(ctx, op, TYPE_F32, args);

    const int first = op == OP_SELECT; /* the condition keeps its type */
    const DType type = operand_type(op, args, first, count);
    const Expr *converted[MAX_OPERANDS] = {args[0], NULL, NULL};
    for (int at = first; at < count; at++) converted[at] = expr_cast(ctx, type, args[at]);
    const Expr *folded = fold(ctx, op, type, converted);
    return folded ? folded
                  : expr_verbatim(ctx, op, info->class == CLASS_COMPARE ? TYPE_BOOL : type, converted);
}

const Expr *expr_unary(Context *ctx, Op op, const Expr *a) {
    return expr_op(ctx, op, (const Expr *[]){a, a, a});
}

const Expr *expr_binary(Context *ctx, Op op, const Expr *a, const Expr *b) {
    return expr_op(ctx, op, (const Expr *[]){a, b, b});
}

const Expr *expr_select(Context *ctx, const Expr *condition, const Expr *then, const Expr *otherwise) {
    return expr_op(ctx, OP_SELECT, (const Expr *[]){condition, then, otherwise});
}

const Expr *expr_add(Context *ctx, const Expr *a, const Expr *b) {
    return expr_binary(ctx, OP_ADD, a, b);
}

const Expr *expr_sub(Context *ctx, const Expr *a, const Expr *b) {
    return expr_binary(ctx, OP_SUB, a, b);
}

const Expr *expr_mul(Context *ctx, const Expr *a, const Expr *b) {
    return expr_binary(ctx, OP_MUL, a, b);
}

const Expr *expr_plus(Context *ctx, const Expr *a, int64_t amount) {
    return expr_add(ctx, a, expr_index(ctx, amount));
}

const Expr *expr_times(Context *ctx, const Expr *a, int64_t factor) {
    return expr_mul(ctx, a, expr_index(ctx, factor));
}

const Expr *expr_ceil_div(Context *ctx, const Expr *a, const Expr *divisor) {
    return expr_binary(ctx, OP_FLOORDIV, expr_plus(ctx, expr_add(ctx, a, divisor), -1), divisor);
}

const Expr *expr_rebuild(Context *ctx, const Expr *expr, const Expr *const *args) {
    if (expr->op == OP_LOAD) return expr_load(ctx, expr->tensor, args, expr->count);
    if (expr->op == OP_CAST) return expr_cast(ctx, expr->type, args[0]);
    return expr->count ? expr_op(ctx, expr->op, args) : expr;
}

bool expr_equals(const Expr *expr, double number) {
    if (expr->op != OP_CONST) return false;
    return scalar_convert(expr->value, expr->type, TYPE_F64).real == number;
}
