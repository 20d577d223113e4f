/* Size inference: bare names first, then extents with one unknown, and then a check of everything. */
#include "driver/sizes.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "driver/tensor.h"
#include "ir/interpret.h"
#include "ir/ir_text.h"

enum { NONE_UNKNOWN = -1, SEVERAL_UNKNOWN = -2 };

/* The search for a size stops here, well before products of such values could overflow unnoticed. */
#define SEARCH_LIMIT ((int64_t)1 << 48)

const SettledSize *settled_size(SettledSizes settled, const char *name) {
    EACH (size, settled)
        if (!strcmp(size->name, name)) return size;
    return NULL;
}

Sizes sizes_new(Context *ctx, const Module *module, SettledSizes settled) {
    const int count = module->sizes.count;
    return (Sizes){module, NEW_ARRAY(ctx, int64_t, count), NEW_ARRAY(ctx, const char *, count), settled};
}

/* The number of the only unknown size in the extent, or one of the two values above. */
static int unknown_in(const Sizes *sizes, const Expr *extent) {
    if (extent->op == OP_VAR) {
        const int number = exprs_find(sizes->module->sizes, extent);
        return number >= 0 && !sizes->origins[number] ? number : NONE_UNKNOWN;
    }
    int unknown = NONE_UNKNOWN;
    for (int at = 0; at < extent->count; at++) {
        const int inner = unknown_in(sizes, extent->args[at]);
        if (inner != NONE_UNKNOWN)
            unknown = unknown == NONE_UNKNOWN || unknown == inner ? inner : SEVERAL_UNKNOWN;
    }
    return unknown;
}

static int64_t evaluate(Context *ctx, const Sizes *sizes, const Expr *extent) {
    if (expr_is_const(extent)) return extent->value.integer;
    return interpret_size(ctx, sizes->module, extent, sizes->values, 1);
}

static const char *wanted_text(Context *ctx, const Sizes *sizes, const Tensor *wanted) {
    Text text = {.ctx = ctx};
    for (int axis = 0; axis < wanted->rank; axis++) {
        const Expr *extent = wanted->shape[axis];
        if (axis) text_put(&text, ", ");
        if (unknown_in(sizes, extent) == NONE_UNKNOWN)
            text_printf(&text, "%" PRId64, evaluate(ctx, sizes, extent));
        else
            text_put(&text, expr_text(ctx, extent));
    }
    return format(ctx, "[%s]", text_string(&text));
}

/* ", as n = 4 from 'x' and C = 8 from a define", for the sizes in a declared extent. */
static const char *origins_text(Context *ctx, const Sizes *sizes, const Expr *extent) {
    Text text = {.ctx = ctx};
    Exprs names = {0};
    expr_collect(ctx, extent, OP_VAR, &names);
    EACH (name, names) {
        const char *before = text.length ? " and" : ", as";
        const SettledSize *settled = settled_size(sizes->settled, (*name)->name);
        int number = sizes->module->sizes.count - 1;
        while (number >= 0 && strcmp(sizes->module->sizes.at[number]->name, (*name)->name) != 0) number--;
        const char *origin = number < 0 ? NULL : sizes->origins[number];
        if (settled && (number < 0 || origin == settled->reason))
            text_printf(&text, "%s %s = %" PRId64 " %s", before, (*name)->name, settled->value,
                        settled->reason);
        else if (origin)
            text_printf(&text, "%s %s = %" PRId64 " %s", before, (*name)->name, sizes->values[number],
                        origin == (*name)->name ? "is given" : format(ctx, "from '%s'", origin));
    }
    return text_string(&text);
}

static _Noreturn void fail_shape(Context *ctx, const Shape *shape, const char *why) {
    fail(ctx, STATUS_INPUT, shape->declared->pos, "'%s' has shape %s, but %s", shape->wanted->name,
         shape_text(ctx, shape->found->shape, shape->found->rank), why);
}

static void check_rank(Context *ctx, const Shape *shape) {
    const int rank = shape->wanted->rank;
    if (shape->found->rank == rank) return;
    fail_shape(ctx, shape,
               format(ctx, "%s has %d %s", tensor_type_text(ctx, shape->declared), rank,
                      rank == 1 ? "axis" : "axes"));
}

static void check_extents(Context *ctx, const Sizes *sizes, const Shape *shape) {
    for (int axis = 0; axis < shape->wanted->rank; axis++) {
        const Expr *extent = shape->wanted->shape[axis];
        if (unknown_in(sizes, extent) != NONE_UNKNOWN) continue;
        if (evaluate(ctx, sizes, extent) == shape->found->shape[axis]) continue;
        fail_shape(ctx, shape,
                   format(ctx, "%s wants %s%s", tensor_type_text(ctx, shape->declared),
                          wanted_text(ctx, sizes, shape->wanted),
                          origins_text(ctx, sizes, shape->declared->shape[axis])));
    }
}

typedef struct {
    Context *ctx;
    Sizes *sizes;
    int unknown;
    const Expr *extent;
    int64_t found;
} Equation;

static int64_t extent_with(const Equation *equation, int64_t value) {
    equation->sizes->values[equation->unknown] = value;
    return evaluate(equation->ctx, equation->sizes, equation->extent);
}

static int side_of(const Equation *equation, int64_t value) {
    const int64_t extent = extent_with(equation, value);
    return (extent > equation->found) - (extent < equation->found);
}

/* The least solution, or -1, for an extent that only rises or only falls. */
static int64_t bisect(const Equation *equation) {
    const int start = side_of(equation, 0);
    if (!start) return 0;
    int64_t low = 0, high = 1;
    for (; side_of(equation, high) == start; low = high, high *= 2) {
        const int64_t reached = extent_with(equation, high);
        if (high > SEARCH_LIMIT || reached > SEARCH_LIMIT || reached < -SEARCH_LIMIT) return -1;
    }
    while (high - low > 1) {
        const int64_t middle = low + (high - low) / 2;
        *(side_of(equation, middle) == start ? &low : &high) = middle;
    }
    return side_of(equation, high) ? -1 : high;
}

/* False if the axis does not single out a value, as with n // 2, or n * C where C is 0. */
static bool solve_axis(Context *ctx, Sizes *sizes, const Shape *shape, int axis) {
    const Expr *extent = shape->wanted->shape[axis];
    const Equation equation = {ctx, sizes, unknown_in(sizes, extent), extent, shape->found->shape[axis]};
    if (equation.unknown < 0) return false;
    const int64_t value = bisect(&equation);
    if (value < 0)
        fail_shape(ctx, shape,
                   format(ctx, "it is declared %s, and no value of %s makes %s equal %" PRId64 "%s",
                          tensor_type_text(ctx, shape->declared),
                          sizes->module->sizes.at[equation.unknown]->name,
                          expr_text(ctx, shape->declared->shape[axis]), equation.found,
                          origins_text(ctx, sizes, shape->declared->shape[axis])));
    if (!side_of(&equation, value + 1)) return false;
    sizes->values[equation.unknown] = value;
    sizes->origins[equation.unknown] = shape->wanted->name;
    return true;
}

bool sizes_know(const Sizes *sizes, const Expr *extent) {
    return unknown_in(sizes, extent) == NONE_UNKNOWN;
}

bool sizes_solve(Context *ctx, Sizes *sizes, const Expr *extent, int64_t found, const char *origin) {
    const Equation equation = {ctx, sizes, unknown_in(sizes, extent), extent, found};
    if (equation.unknown < 0) return false;
    const int64_t value = extent->op == OP_VAR ? found : bisect(&equation);
    if (value < 0 || (extent->op != OP_VAR && !side_of(&equation, value + 1))) return false;
    sizes->values[equation.unknown] = value;
    sizes->origins[equation.unknown] = origin;
    return true;
}

static void read_bare_names(Sizes *sizes, const Shape *shape) {
    for (int axis = 0; axis < shape->wanted->rank; axis++) {
        const Expr *extent = shape->wanted->shape[axis];
        const int number = extent->op == OP_VAR ? unknown_in(sizes, extent) : NONE_UNKNOWN;
        if (number < 0) continue;
        sizes->values[number] = shape->found->shape[axis];
        sizes->origins[number] = shape->wanted->name;
    }
}

static int first_unknown(const Sizes *sizes) {
    for (int number = 0; number < sizes->module->sizes.count; number++)
        if (!sizes->origins[number]) return number;
    return NONE_UNKNOWN;
}

void sizes_infer(Context *ctx, Sizes *sizes, const Shape *shapes, int count) {
    for (int at = 0; at < count; at++) {
        check_rank(ctx, &shapes[at]);
        read_bare_names(sizes, &shapes[at]);
    }
    for (bool progress = true; progress && first_unknown(sizes) >= 0;) {
        progress = false;
        for (int at = 0; at < count; at++)
            for (int axis = 0; axis < shapes[at].wanted->rank; axis++)
                progress |= solve_axis(ctx, sizes, &shapes[at], axis);
    }
    for (int at = 0; at < count; at++) check_extents(ctx, sizes, &shapes[at]);
}

void sizes_require(Context *ctx, const Sizes *sizes) {
    const int number = first_unknown(sizes);
    if (number < 0) return;
    const char *name = sizes->module->sizes.at[number]->name;
    fail(ctx, STATUS_USAGE, sizes->module->functions.at[0]->pos,
         "no array determines the size '%s': define it, as in -D %s=8", name, name);
}

void shape_at(Context *ctx, const Module *module, const Tensor *tensor, const int64_t *sizes,
              int64_t *shape) {
    bool negative = false;
    for (int axis = 0; axis < tensor->rank; axis++) {
        shape[axis] = interpret_size(ctx, module, tensor->shape[axis], sizes, 1);
        negative |= shape[axis] < 0;
    }
    if (negative)
        fail(ctx, STATUS_INPUT, tensor->pos, "at these sizes '%s', %s, would have the negative shape %s",
             tensor->name, tensor_type_text(ctx, tensor), shape_text(ctx, shape, tensor->rank));
}

Table inner_sizes(Context *ctx, const Function *fn) {
    Table inner = {0};
    EACH (argument, fn->arguments) {
        if ((*argument)->saved) continue;
        Exprs names = {0};
        for (int axis = 1; axis < (*argument)->rank; axis++)
            expr_collect(ctx, (*argument)->shape[axis], OP_VAR, &names);
        EACH (name, names) table_add(ctx, &inner, *name);
    }
    return inner;
}
