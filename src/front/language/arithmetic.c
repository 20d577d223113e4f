/* Operations on values: their shapes, the types in which operands meet, and the size of the formulas. */
#include <math.h>

#include "front/language/elaborator.h"

enum { LARGEST_PRODUCT_POWER = 16, SAFE_FACTOR = 1 << 20 };

DType settled_type(Value value) {
    const DType type = value.expr->type;
    if (!value.weak || type == TYPE_BOOL) return type;
    return dtype_is_float(type) ? TYPE_F32 : TYPE_I64;
}

/* Converting the two sides of a choice spares the program a choice between doubles. */
static const Expr *cast_weak(Context *ctx, DType type, const Expr *expr) {
    if (expr->op != OP_SELECT || expr->type == type || dtype_is_narrow_float(type))
        return expr_cast(ctx, type, expr);
    return expr_select(ctx, expr->args[0], cast_weak(ctx, type, expr->args[1]),
                       cast_weak(ctx, type, expr->args[2]));
}

Value value_convert(Elaborator *el, Value value, DType type) {
    value.expr = (value.weak ? cast_weak : expr_cast)(el->ctx, type, value.expr);
    value.weak = false;
    return value;
}

Value value_settle(Elaborator *el, Value value) {
    return value_convert(el, value, settled_type(value));
}

static bool constant_fits(const Expr *constant, DType type) {
    if (!constant || !expr_is_const(constant)) return false;
    const int64_t number = constant->value.integer;
    return (number >= 0 || dtype_is_signed(type)) &&
           scalar_convert(constant->value, TYPE_I64, type).integer == number;
}

static bool always_fits(Elaborator *el, Value weak, DType type) {
    if (expr_is_const(weak.expr)) return constant_fits(weak.expr, type);
    if (weak.expr->type != TYPE_INDEX) return false;
    const Axes axes = axes_with_counters(el, weak.uses);
    if (type == TYPE_U64) return index_not_negative(el->ctx, weak.expr, axes);
    return constant_fits(index_bound(el->ctx, weak.expr, axes, BOUND_LOWER), type) &&
           constant_fits(index_bound(el->ctx, weak.expr, axes, BOUND_UPPER), type);
}

/* A size or an index of unknown magnitude is trusted to fit 32 bits in arithmetic, but not in a comparison.
 */
static DType type_for_weak(Elaborator *el, Op op, Value weak, DType other) {
    if (dtype_is_float(other) || weak.expr->type == TYPE_BOOL) return other;
    if (dtype_is_float(weak.expr->type)) return TYPE_F32;
    if (other == TYPE_BOOL) other = TYPE_I32;
    if (always_fits(el, weak, other)) return other;
    const bool trusted =
        !expr_is_const(weak.expr) && op_info(op)->class != CLASS_COMPARE && dtype_bytes(other) >= 4;
    return trusted ? other : TYPE_I64;
}

/* An index is at most `factor` times the `degree`-th power of the largest variable. */
typedef struct {
    double factor;
    int degree;
} Growth;

static Growth growth_of(const Expr *index) {
    if (expr_is_const(index)) return (Growth){fabs((double)index->value.integer), 0};
    if (index->op == OP_VAR || index->type != TYPE_INDEX) return (Growth){1, index->op == OP_VAR};
    if (index->op == OP_CAST) return (Growth){INFINITY, 0};
    if (index->op == OP_MOD) return growth_of(index->args[1]);
    Growth whole = {index->op == OP_MUL, 0};
    for (int at = index->op == OP_SELECT; at < index->count; at++) {
        const Growth part = growth_of(index->args[at]);
        if (index->op == OP_MUL)
            whole = (Growth){whole.factor * part.factor, whole.degree + part.degree};
        else
            whole =
                (Growth){whole.factor + part.factor, whole.degree > part.degree ? whole.degree : part.degree};
    }
    return whole;
}

/* Index arithmetic must not overflow, so whatever might is done in i64, which wraps. */
static bool stays_small(Op op, const Expr *a, const Expr *b) {
    const OpClass class = op_info(op)->class;
    if (class == CLASS_BITS || class == CLASS_SHIFT || a->type == TYPE_I64 || b->type == TYPE_I64)
        return false;
    if (op != OP_SELECT && expr_is_const(a) && expr_is_const(b)) return true;
    const Growth x = growth_of(a), y = growth_of(b);
    if (op == OP_MUL) return x.degree + y.degree <= 1 && x.factor * y.factor <= SAFE_FACTOR;
    return x.factor + y.factor <= SAFE_FACTOR;
}

static DType type_for_both_weak(Op op, const Expr *a, const Expr *b) {
    const OpClass class = op_info(op)->class;
    if (class == CLASS_REAL || a->type == TYPE_F64 || b->type == TYPE_F64) return TYPE_F64;
    if (a->type == TYPE_BOOL && b->type == TYPE_BOOL && class != CLASS_ARITHMETIC) return TYPE_BOOL;
    return stays_small(op, a, b) ? TYPE_INDEX : TYPE_I64;
}

static DType operand_type(Elaborator *el, Op op, Value a, Value b) {
    if (a.weak && b.weak) return type_for_both_weak(op, a.expr, b.expr);
    const DType left = dtype_computed(a.expr->type), right = dtype_computed(b.expr->type);
    const DType type = a.weak                              ? type_for_weak(el, op, a, right)
                       : b.weak                            ? type_for_weak(el, op, b, left)
                       : op_info(op)->class == CLASS_SHIFT ? left
                                                           : dtype_common(left, right);
    return el->addressing && dtype_is_integer(type) && type != TYPE_U64 ? TYPE_I64 : type;
}

DType meeting_type(Elaborator *el, Value a, Value b) {
    return operand_type(el, OP_SELECT, a, b);
}

static Shape common_shape(Elaborator *el, const Ast *site, const Value *operands, int count) {
    const Value *widest = operands;
    for (int at = 1; at < count; at++)
        if (operands[at].shape.rank > widest->shape.rank) widest = &operands[at];
    for (const Value *operand = operands; operand < operands + count; operand++) {
        const int rank = operand->shape.rank;
        if (!rank ||
            shapes_equal(operand->shape, (Shape){rank, widest->shape.extents + widest->shape.rank - rank}))
            continue;
        reject(el, site->pos, "mismatched shapes: '%s' is given %s and %s", site->name,
               value_text(el, *(operand < widest ? operand : widest)),
               value_text(el, *(operand < widest ? widest : operand)));
    }
    return widest->shape;
}

/* Moves the largest operands to tensors of their own until the rest make a formula of moderate size. */
static void shrink(Elaborator *el, Value *operands, int count) {
    for (int round = 0; round < count; round++) {
        Value *largest = operands;
        int total = 0;
        for (int at = 0; at < count; at++) {
            total += operands[at].expr->size;
            if (operands[at].expr->size > largest->expr->size) largest = &operands[at];
        }
        if (total < MAX_TREE_SIZE) return;
        const bool weak = largest->weak;
        *largest = value_store(el, part_name(el, "part"),
                               largest->expr->type == TYPE_INDEX ? value_settle(el, *largest) : *largest);
        largest->weak = weak;
    }
}

static void check_operands(Elaborator *el, const Ast *site, Op op, const Value *operands, int count) {
    const Expr *args[3] = {0};
    for (int at = 0; at < count; at++) args[at] = operands[at].expr;
    const char *needs = expr_misuse(op, args);
    if (needs && count == 2)
        reject(el, site->pos, "'%s' needs %s, but is given %s and %s", site->name, needs,
               value_text(el, operands[0]), value_text(el, operands[1]));
    if (needs)
        reject(el, site->pos, "'%s' needs %s, but is given %s", site->name, needs,
               value_text(el, operands[0]));
    if ((op == OP_FLOORDIV || op == OP_MOD) && !dtype_is_float(args[0]->type) &&
        !dtype_is_float(args[1]->type) && operands[1].weak && expr_equals(args[1], 0) && !el->guards.count)
        reject(el, site->pos, "integer division by zero");
}

static Value apply(Elaborator *el, const Ast *site, Op op, Value *operands) {
    const int count = op_info(op)->operands, first = op == OP_SELECT; /* the condition keeps its type */
    check_operands(el, site, op, operands, count);
    Value result = {.shape = common_shape(el, site, operands, count)};
    shrink(el, operands, count);
    const DType type = operand_type(el, op, operands[first], operands[count - 1]);
    const Expr *args[3] = {operands[0].expr, NULL, NULL};
    for (int at = first; at < count; at++) args[at] = value_convert(el, operands[at], type).expr;
    for (int at = 0; at < count; at++) result.uses |= operands[at].uses;
    result.expr = expr_op(el->ctx, op, args);
    result.weak = operands[first].weak && operands[count - 1].weak;
    if (result.weak && result.expr->type == TYPE_I64 && expr_integer_or(result.expr, INT64_MIN) != INT64_MIN)
        result.expr = expr_cast(el->ctx, TYPE_INDEX, result.expr);
    return result;
}

Value apply_unary(Elaborator *el, const Ast *site, Op op, Value a) {
    return apply(el, site, op, (Value[]){a});
}

Value apply_binary(Elaborator *el, const Ast *site, Op op, Value a, Value b) {
    return apply(el, site, op, (Value[]){a, b});
}

Value apply_select(Elaborator *el, const Ast *site, Value condition, Value then, Value otherwise) {
    return apply(el, site, OP_SELECT, (Value[]){condition, then, otherwise});
}

static Value repeated_product(Elaborator *el, const Ast *site, Value base, int times) {
    if (times == 1) return base;
    const Value half = repeated_product(el, site, base, times / 2);
    const Value square = apply_binary(el, site, OP_MUL, half, half);
    return times % 2 ? apply_binary(el, site, OP_MUL, square, base) : square;
}

Value apply_power(Elaborator *el, const Ast *site, Value base, Value exponent) {
    const Expr *constant = expr_cast(el->ctx, TYPE_F64, exponent.expr);
    const double times =
        expr_is_const(constant) && exponent.weak && !exponent.shape.rank ? constant->value.real : NAN;
    const bool integral =
        !dtype_is_float(base.expr->type) && !dtype_is_float(exponent.expr->type) && times >= 0;
    if (times != trunc(times) || fabs(times) > (integral ? 64 : LARGEST_PRODUCT_POWER))
        return apply_binary(el, site, OP_POW, base, exponent);
    const Value one = integral ? weak_integer(el, 1) : weak_real(el, 1);
    base = apply_binary(el, site, OP_MUL, base, one); /* for the type of the result */
    if (times == 0) {
        base.expr = expr_number(el->ctx, base.expr->type, 1);
        return base;
    }
    const Value product = repeated_product(el, site, base, (int)fabs(times));
    return times < 0 ? apply_binary(el, site, OP_DIV, one, product) : product;
}

/* Whether the operation, as index arithmetic, is far from overflow for any tensor that fits in memory. */
static bool is_moderate(Op op, const Expr *a, const Expr *b) {
    const double x = growth_of(a).factor, y = growth_of(b).factor;
    if (op == OP_MUL) return x * y <= 0x1p32;
    if (op == OP_ADD || op == OP_SUB || op == OP_NEG) return x + y <= 0x1p52;
    return (!expr_is_const(a) || x <= 0x1p52) && (!expr_is_const(b) || y <= 0x1p52);
}

const Expr *as_index(Elaborator *el, const Expr *integer) {
    Context *ctx = el->ctx;
    Op op = integer->op;
    const bool narrows = op == OP_MIN || op == OP_MAX || op == OP_MOD || op == OP_FLOORDIV || op == OP_SELECT;
    const bool computes = op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_NEG;
    const bool shifts =
        (op == OP_SHL || op == OP_SHR) && (uint64_t)expr_integer_or(integer->args[1], -1) < 32;
    const Expr *opaque = expr_cast(ctx, TYPE_INDEX, integer);
    if (integer->type != TYPE_I64 || !(narrows || ((computes || shifts) && !integer->loads))) return opaque;
    const Expr *a = as_index(el, integer->args[op == OP_SELECT]);
    const Expr *b = op == OP_NEG ? a : as_index(el, integer->args[integer->count - 1]);
    if (shifts) {
        b = expr_index(ctx, INT64_C(1) << b->value.integer);
        op = op == OP_SHL ? OP_MUL : OP_FLOORDIV;
    }
    if (!is_moderate(op, a, b)) return opaque;
    return op == OP_SELECT ? expr_select(ctx, integer->args[0], a, b) : expr_binary(ctx, op, a, b);
}
