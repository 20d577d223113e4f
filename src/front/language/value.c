/* Values, and the tensors and nodes that hold them. */
#include <string.h>

#include "front/language/elaborator.h"
#include "ir/ir_text.h"

Value weak_integer(Elaborator *el, int64_t number) {
    return weak_value(expr_index(el->ctx, number));
}

Value weak_real(Elaborator *el, double number) {
    return weak_value(expr_number(el->ctx, TYPE_F64, number));
}

bool shapes_equal(Shape a, Shape b) {
    for (int at = 0; at < a.rank && at < b.rank; at++)
        if (a.extents[at] != b.extents[at]) return false;
    return a.rank == b.rank;
}

const char *type_text(Elaborator *el, DType type, Shape shape) {
    Text text = {.ctx = el->ctx};
    text_put(&text, dtype_name(type));
    for (int at = 0; at < shape.rank; at++)
        text_printf(&text, "%s%s", at ? ", " : "[", expr_text(el->ctx, shape.extents[at]));
    text_put(&text, shape.rank ? "]" : "");
    return text_string(&text);
}

const char *value_text(Elaborator *el, Value value) {
    return type_text(el, settled_type(value), value.shape);
}

Value open_axis(Elaborator *el, const char *hint, const Expr *extent) {
    if (el->open.count == MAX_OPEN_AXES)
        reject(el, el->pos, "more than %d indices are in use at once", MAX_OPEN_AXES);
    const Expr *var = function_axis_var(el->fn, hint);
    for (int number = 2; axes_find(el->open, var) >= 0; number++)
        var = function_axis_var(el->fn, format(el->ctx, "%s%d", hint, number));
    PUSH(el->ctx, el->open, (Axis){var, extent});
    return (Value){.expr = var, .uses = axes_from(el, el->open.count - 1), .weak = true};
}

AxisSet axes_from(const Elaborator *el, int first) {
    return (1u << el->open.count) - (1u << first);
}

Axes axes_in(Elaborator *el, AxisSet set) {
    Axes axes = {0};
    for (int at = 0; at < el->open.count; at++)
        if (set >> at & 1) PUSH(el->ctx, axes, el->open.at[at]);
    return axes;
}

Axes axes_with_counters(Elaborator *el, AxisSet set) {
    Axes axes = axes_in(el, set);
    EACH (counter, el->counters) PUSH(el->ctx, axes, *counter);
    return axes;
}

bool is_made_of_sizes(const Elaborator *el, const Expr *expr) {
    EACH (axis, el->open)
        if (expr_contains(expr, axis->var)) return false;
    EACH (counter, el->counters)
        if (expr_contains(expr, counter->var)) return false;
    return !expr->loads;
}

void emit_node(Elaborator *el, Node *node) {
    if (++el->node_count > MAX_NODES)
        reject(el, node->pos,
               "the program is too large: with its calls inlined, it has more than %d operations", MAX_NODES);
    PUSH(el->ctx, el->region->nodes, node);
}

/* Empty and run-time axes count as 1, so that strides stay small too. */
void check_element_count(Elaborator *el, const char *name, Shape shape) {
    double elements = 1;
    for (int at = 0; at < shape.rank; at++)
        if (expr_integer_or(shape.extents[at], 0) > 0) elements *= (double)shape.extents[at]->value.integer;
    if (elements >= (double)(INT64_C(1) << ELEMENT_BITS))
        reject(el, el->pos, "'%s' is too large: it spans %.3g elements, and the limit is 2^%d", name,
               elements, ELEMENT_BITS);
}

Tensor *new_temporary(Elaborator *el, const char *hint, DType type, AxisSet outer, Shape shape) {
    const Expr *extents[MAX_OPEN_AXES + MAX_USER_RANK];
    const Axes axes = axes_in(el, outer);
    int rank = 0;
    EACH (axis, axes) extents[rank++] = axis->extent;
    for (int at = 0; at < shape.rank; at++) extents[rank++] = shape.extents[at];
    check_element_count(el, hint, (Shape){rank, extents});
    return tensor_new(el->fn, hint, ROLE_TEMPORARY, type, extents, rank, el->pos);
}

Value value_of_tensor(Elaborator *el, Tensor *tensor, AxisSet outer) {
    const Axes prefix = axes_in(el, outer);
    const Expr *subscripts[MAX_RANK];
    for (int at = 0; at < tensor->rank; at++)
        subscripts[at] = at < prefix.count ? prefix.at[at].var : el->placeholders[tensor->rank - 1 - at];
    return (Value){.expr = expr_load(el->ctx, tensor, subscripts, tensor->rank),
                   .shape = {tensor->rank - prefix.count, tensor->shape + prefix.count},
                   .uses = outer};
}

Value value_at(Elaborator *el, Value value, const Value *subscripts, int count) {
    if (!count) return value;
    Rewrite rewrite = {.ctx = el->ctx};
    for (int at = 0; at < count; at++) {
        table_put(el->ctx, &rewrite.done, el->placeholders[value.shape.rank - 1 - at], subscripts[at].expr);
        value.uses |= subscripts[at].uses;
    }
    value.expr = expr_rewrite(&rewrite, value.expr);
    value.shape = (Shape){value.shape.rank - count, value.shape.extents + count};
    return value;
}

static bool is_whole_tensor(const Expr *element, Axes axes) {
    if (element->op != OP_LOAD || element->count != axes.count) return false;
    for (int at = 0; at < axes.count; at++)
        if (element->args[at] != axes.at[at].var || element->tensor->shape[at] != axes.at[at].extent)
            return false;
    return true;
}

static void define(Elaborator *el, Tensor *tensor, Axes axes, Op reducer, const Expr *element) {
    emit_node(el, node_compute(el->ctx, el->pos, axes, tensor_at(el->ctx, tensor, axes), reducer, element));
}

Value collect_axes(Elaborator *el, const char *hint, Value element, int first) {
    const AxisSet own = axes_from(el, first), outer = element.uses & ~own;
    const Axes axes = axes_in(el, outer | own);
    if (is_whole_tensor(element.expr, axes)) return value_of_tensor(el, element.expr->tensor, outer);
    Tensor *tensor = new_temporary(el, hint, element.expr->type, outer | own, (Shape){0});
    define(el, tensor, axes, OP_NONE, element.expr);
    return value_of_tensor(el, tensor, outer);
}

Value reduce_axes(Elaborator *el, const char *hint, Op reducer, Value element, int first) {
    const AxisSet own = axes_from(el, first), outer = element.uses & ~own;
    Tensor *tensor = new_temporary(el, hint, element.expr->type, outer, (Shape){0});
    define(el, tensor, axes_in(el, outer | own), reducer, element.expr);
    return value_of_tensor(el, tensor, outer);
}

/* Opens an axis for each of the value's, and gives the element there. */
static Value open_value(Elaborator *el, Value value) {
    static const char *const hints[MAX_USER_RANK] = {"i", "j", "k", "l", "m", "p", "q", "r"};
    Value subscripts[MAX_USER_RANK];
    for (int at = 0; at < value.shape.rank; at++)
        subscripts[at] = open_axis(el, hints[at], value.shape.extents[at]);
    return value_at(el, value, subscripts, value.shape.rank);
}

Value value_store(Elaborator *el, const char *hint, Value value) {
    const int first = el->open.count;
    const Value stored = collect_axes(el, hint, open_value(el, value), first);
    el->open.count = first;
    return stored;
}

void value_store_in(Elaborator *el, Tensor *tensor, Value value) {
    const int first = el->open.count;
    const Value element = open_value(el, value);
    define(el, tensor, axes_in(el, element.uses), OP_NONE, element.expr);
    el->open.count = first;
}

/* A slice of a tensor, perhaps widened. */
static bool is_view(const Expr *expr) {
    if (expr->op == OP_CAST && dtype_common(expr->type, expr->args[0]->type) == expr->type &&
        !dtype_is_narrow_float(expr->type))
        return is_view(expr->args[0]);
    for (int at = 0; at < expr->count; at++)
        if (expr->args[at]->loads) return false;
    return expr->op == OP_LOAD;
}

/* A scalar function that is applied element by element becomes part of its caller's formula. */
Value value_to_keep(Elaborator *el, const char *hint, Value value) {
    if (value.expr->size > MAX_TREE_SIZE) return value_store(el, hint, value_settle(el, value));
    if (!value.shape.rank && !value.expr->loads) return value;
    value = value_settle(el, value);
    if (is_view(value.expr) || (!value.shape.rank && value.uses && el->frame->all_scalar)) return value;
    return value_store(el, hint, value);
}

const char *part_name(Elaborator *el, const char *part) {
    if (!el->statement || !el->statement->targets.count) return part;
    return format(el->ctx, "%s_%s", target_name(el->statement->targets.at[0]), part);
}
